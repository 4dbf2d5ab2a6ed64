"""Eight threads make one call at once, while another changes the thread count."""

from __future__ import annotations

import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import minrisk as mr

from ..calls import CALLS, bits, prepared
from ..inputs import Size

CALLERS = 8
T = TypeVar("T")

# Large enough to release the GIL and to start workers, and little more.
THREADED = {
    "flat: masked_argmin": Size(100, 100, 210),
    "flat: pruned": Size(10, 50, 200),
    "flat: loss per row": Size(100, 200, 20),
    "flat": Size(100, 250, 24),
    "chain: top_k": Size(12, 40, 16),
    "chain: per step": Size(12, 40, 16),
    "chain: guarded": Size(80, 100, 16),
    "chain: sample": Size(12, 40, 16),
    "chain: pair_marginals": Size(40, 50, 16),
    "chain": Size(100, 150, 17),
    "spans": Size(60, 100, 17),
    "allocate": Size(50, 100, 4),
    "sets": Size(20, 20, 320),
    "trees": Size(60, 36, 2),
    "candidates": Size(8, 20, 30),
    "automata": Size(100, 200, 3),
}


def threaded_size(name: str) -> Size:
    return next(size for start, size in THREADED.items() if name.startswith(start))


def cases(quick: bool) -> list[str]:
    return list(CALLS)


def run(case: str, quick: bool) -> str:
    inputs, repeats = prepared(case, threaded_size(case)), 1 if quick else 5
    mr.set_num_threads(1)
    expected = bits(CALLS[case](inputs))
    counts = itertools.cycle([2, 1, 5, 3])

    def agrees() -> bool:
        return all(bits(CALLS[case](inputs)) == expected for _ in range(repeats))

    with meanwhile(lambda: mr.set_num_threads(next(counts))):
        assert all(at_once(agrees)), "a result differs from that of one thread"
    return f"{CALLERS * repeats} identical results"


def at_once(work: Callable[[], T]) -> list[T]:
    barrier = threading.Barrier(CALLERS)
    with ThreadPoolExecutor(CALLERS, initializer=barrier.wait) as pool:
        return list(pool.map(lambda _: work(), range(CALLERS)))


@contextmanager
def meanwhile(step: Callable[[], object]) -> Iterator[None]:
    """Another thread repeats `step` throughout the block."""
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            step()

    sys.setswitchinterval(1e-4)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        running.result()
