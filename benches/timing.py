"""Interleaved best-of-n timing."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable, Mapping

SAMPLE_SECONDS = 0.002
SECONDS_EACH = 0.3
FEWEST_SAMPLES = 5
MOST_SAMPLES = 40


def best_times(
    calls: Mapping[str, Callable[[], object]], one_thread: bool = True
) -> dict[str, float]:
    """The least time of each call, in seconds.

    The calls take turns, so that a slow spell of the machine hits them all.
    """
    timers = {name: timeit.Timer(call) for name, call in calls.items()}
    first = {name: timer.timeit(1) for name, timer in timers.items()}
    loops = {name: max(1, int(SAMPLE_SECONDS / seconds)) for name, seconds in first.items()}
    samples: dict[str, list[float]] = {name: [] for name in calls}
    cpu_seconds = dict.fromkeys(calls, 0.0)
    for turn in range(MOST_SAMPLES):
        for name, timer in timers.items():
            if turn < FEWEST_SAMPLES or sum(samples[name]) < SECONDS_EACH:
                before = time.process_time()
                samples[name].append(timer.timeit(loops[name]))
                cpu_seconds[name] += time.process_time() - before
    for name in calls:
        # The allowance is for coarse CPU clocks.
        if one_thread and cpu_seconds[name] > 1.25 * sum(samples[name]) + 0.05:
            raise RuntimeError(f"{name} ran on more than one thread; limit it in machine.py")
    return {name: min(samples[name]) / loops[name] for name in calls}
