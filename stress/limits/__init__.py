"""What the two tables of cases share."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benches.machine import with_peak_growth

Make = Callable[[int], partial]
"""It makes an input of the size given, and returns the call on it."""


def measured(call: Callable[[], Any]) -> tuple[Any, float, int]:
    """The result, the CPU seconds and the peak growth in bytes."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the call could reuse freed memory unseen.
    start = time.process_time()
    result, growth = with_peak_growth(call)
    return result, time.process_time() - start, growth


def for_size(
    function: Callable[..., Any], arguments: Callable[[int], tuple], **options: Any
) -> Make:
    return lambda size: partial(function, *arguments(size), **options)
