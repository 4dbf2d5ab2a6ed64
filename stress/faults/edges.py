"""Each input lies against a page that cannot be read, so that reading past it is a crash.

On a CPU that has it, this reaches AVX-512, which valgrind does not run.
"""

from __future__ import annotations

import ctypes
import mmap

import numpy as np

from ..calls import CALLS
from ..edge_sizes import results
from ..inputs import Array, Inputs
from .memory_cap import LIBC

PROT_NONE = 0


class _BeforeGuard(Inputs):
    def keep(self, array: Array) -> Array:
        return guarded(array, at_end=True)


class _AfterGuard(Inputs):
    def keep(self, array: Array) -> Array:
        return guarded(array, at_end=False)


def cases(quick: bool) -> list[str]:
    # The others read only copies of their inputs.
    names = [name for name in CALLS if not name.startswith(("candidates", "automata"))]
    return names[:: 2 if quick else 1]


def run(case: str, quick: bool) -> str:
    count = 20 if quick else 120
    finished = sum(1 for make in (_BeforeGuard, _AfterGuard) for _ in results(case, count, make))
    assert finished > count, "most sizes were refused"
    return f"{finished} results"


def guarded(array: Array, at_end: bool) -> Array:
    """A copy that ends where readable memory does, or starts where it does."""
    page = mmap.PAGESIZE
    inner = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for offset in (0, page + inner):
        refused = LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), page, PROT_NONE)
        assert not refused
    start = page + (inner - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
