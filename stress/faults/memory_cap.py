"""Each call under a rising cap on the address space: MemoryError, until it gives its result.

Each of the three sizes is made large in turn, so that whatever grows with it is what fails under
some cap. Allocations of a fixed, small size are not checked in the core, and have room set aside.
"""

from __future__ import annotations

import ctypes
import resource
from collections.abc import Callable
from pathlib import Path

import minrisk as mr
import numpy as np

from ..calls import CALLS, bits, prepared
from ..inputs import Size

LIBC = ctypes.CDLL(None)
LIBC.malloc.restype, LIBC.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8
SMALL = 16 << 10

SQUARE = [Size(20_000, 2, 3), Size(1, 20_000, 3), Size(3, 3, 300)]
WIDE = [*SQUARE[:2], Size(1, 2, 20_000)]
SIZES = {
    "flat: loss per row": WIDE,
    "flat: ordinal": WIDE,
    "flat: hierarchy": WIDE,
    "flat: reject": WIDE,
    "flat: masked_argmin": WIDE,
    "flat: marginalize": WIDE,
    "flat: pruned": [*SQUARE, Size(20, 20, 600)],
    "flat": SQUARE,
    "chain: masked": WIDE,
    "chain: sparse": WIDE,
    "chain: constrained": WIDE,
    "chain: hamming": WIDE,
    "chain: from marginals": WIDE,
    "chain": SQUARE,
    "spans": SQUARE,
    "allocate: allowed": SQUARE[1:],
    "allocate": [SQUARE[1], Size(1, 3, 20_000)],
    "sets": WIDE,
    "trees: labelled": [Size(1, 100, 3), Size(1, 2, 20_000)],
    "trees": [Size(5000, 2, 1), Size(1, 150, 1)],
    "candidates: exact": [Size(2000, 1, 2), Size(1, 1, 20_000)],
    "candidates": [Size(1000, 1, 2), Size(1, 3000, 2), Size(1, 2, 3000)],
    "automata: one_of": [Size(10_000, 8, 5), Size(1, 20_000, 2), Size(3, 3, 20_000)],
    "automata": [Size(1, 20_000, 2), Size(1, 3, 20_000)],
}
CASES = {
    f"{name}, {' x '.join(map(str, size[:3]))}": (name, size)
    for name in CALLS
    for size in next(sizes for start, sizes in SIZES.items() if name.startswith(start))
}


MANY_SEQUENCES = ["chain: list, 20000 x 2 x 3", "trees: list, 5000 x 2 x 1"]


def cases(quick: bool) -> list[str]:
    if not quick:
        return list(CASES)
    widest = {name: case for case, (name, _) in CASES.items()}
    return [*widest.values(), *MANY_SEQUENCES]


def run(case: str, quick: bool) -> str:
    # Every larger block is then mapped by itself, and counts against the cap only while in use.
    LIBC.mallopt(M_MMAP_THRESHOLD, SMALL)
    LIBC.mallopt(M_ARENA_MAX, 1)
    # numpy crashes if it cannot allocate a ufunc's buffers, so those are made small.
    np.setbufsize(512)
    name, size = CASES[case]
    inputs, caps = prepared(name, size), 6 if quick else 16
    _leave_only_small_gaps()
    failures = 0
    for threads in (1,) if quick else (1, 3):
        mr.set_num_threads(threads)
        expected = bits(CALLS[name](inputs))

        def fits(room: int, expected: bytes = expected) -> bool:
            nonlocal failures
            result = _capped(lambda: CALLS[name](inputs), room)
            failures += result is None
            assert result is None or bits(result) == expected, f"wrong with {room} bytes of room"
            return result is not None

        enough = next(room for room in (SMALL << n for n in range(20)) if fits(room))
        for step in range(caps):
            fits(enough * step // caps)
        if threads > 1:
            # Around the room that the first worker's stack takes.
            for step in range(caps):
                fits((2 << 20) + enough * step // caps)
    return f"{failures} MemoryErrors, and the result with {enough >> 10} kB"


def _leave_only_small_gaps() -> None:
    """Uses up the free blocks that a large allocation could take, and frees some small ones."""
    start, blocks = _address_space(), []
    while _address_space() < start + (2 << 20):
        blocks += [LIBC.malloc(SMALL - 64) for _ in range(32)]
    for block in blocks[-64::2]:
        LIBC.free(block)


def _capped(call: Callable[[], object], room: int) -> object:
    unlimited = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (_address_space() + room, unlimited[1]))
    try:
        return call()
    except MemoryError:
        return None
    finally:
        resource.setrlimit(resource.RLIMIT_AS, unlimited)


def _address_space() -> int:
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
