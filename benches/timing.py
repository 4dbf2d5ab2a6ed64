"""Interleaved best-of-n timing."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

MOST_SAMPLES = 40
Name = TypeVar("Name")


class Effort(NamedTuple):
    """How long to time one call for."""

    sample_seconds: float = 0.002
    """A shorter call is looped for this long."""
    seconds: float = 0.2
    samples: int = 5
    most_seconds: float = 0.8
    """Past this, two samples are enough: a long call averages the noise out by itself."""

    def wants_more(self, samples: list[float]) -> bool:
        spent = sum(samples)
        too_few = len(samples) < (
            self.samples if spent < self.most_seconds else min(self.samples, 2)
        )
        return too_few or spent < self.seconds


THOROUGH = Effort()
ONCE = Effort(seconds=0, samples=1)


def best_times(
    calls: Mapping[Name, Callable[[], object]], one_thread: bool = True, effort: Effort = THOROUGH
) -> dict[Name, float]:
    """The least time of each call, in seconds.

    The calls take turns, so that a slow spell of the machine hits them all.
    """
    timers = {name: timeit.Timer(call) for name, call in calls.items()}
    samples: dict[Name, list[float]] = {name: [] for name in calls}
    best = dict.fromkeys(calls, float("inf"))
    cpu_seconds = dict.fromkeys(calls, 0.0)
    for _ in range(MOST_SAMPLES):
        for name, timer in timers.items():
            if effort.wants_more(samples[name]):
                loops = max(1, int(effort.sample_seconds / best[name]))
                before = time.process_time()
                samples[name].append(timer.timeit(loops))
                cpu_seconds[name] += time.process_time() - before
                best[name] = min(best[name], samples[name][-1] / loops)
    for name in calls:
        # The allowance is for coarse CPU clocks.
        if one_thread and cpu_seconds[name] > 1.25 * sum(samples[name]) + 0.05:
            raise RuntimeError(f"{name} ran on more than one thread; limit it in machine.py")
    return best
