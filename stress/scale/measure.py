"""The time and the extra memory of a call."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benches.machine import with_peak_growth


def with_extra_memory(call: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the megabytes that the call took at its peak beyond that."""
    result, growth = with_peak_growth(call)
    parts = [result] if isinstance(result, np.ndarray) else result
    return result, max(growth - sum(part.nbytes for part in parts), 0) / 1e6


def least_times(small: Callable[[], Any], large: Callable[[], Any]) -> tuple[float, float]:
    """In CPU time, which other work on the machine disturbs least. The two take turns."""
    rounds, start = [], time.process_time()
    while len(rounds) < 2 or (len(rounds) < 20 and time.process_time() - start < 4):
        rounds.append((_seconds(small), _seconds(large)))
    return min(small for small, _ in rounds), min(large for _, large in rounds)


def _seconds(call: Callable[[], Any]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start
