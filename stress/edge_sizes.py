"""Sizes around the widths of the vectors and the tiles, under each kernel and vector level."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator
from contextlib import suppress

import minrisk as mr
from minrisk import _core

from .calls import CALLS
from .inputs import Inputs, Size

EDGES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65]
KERNELS = [None, "across", "along", "pruned", "exact"]
DTYPES = ["float32", "float64", "float32", "float16"]


def results(name: str, count: int, make: type[Inputs] = Inputs) -> Iterator[object]:
    """Makes the call `count` times. Every 20 of them take each edge on each axis."""
    rng = random.Random(name)
    settings = list(itertools.product(_core.available_simd(), KERNELS, DTYPES))
    rng.shuffle(settings)
    sizes = itertools.chain.from_iterable(_sizes(rng) for _ in itertools.count())
    for _, shape, (level, kernel, dtype) in zip(range(count), sizes, itertools.cycle(settings)):
        _core.cap_simd(level)
        _core.force_kernel(kernel)
        # Some sizes are refused, such as a single column of logits.
        with suppress(mr.InputError):
            yield CALLS[name](make(Size(*shape, dtype)))


def _sizes(rng: random.Random) -> Iterator[tuple[int, int, int]]:
    """The batch is large only where the steps are few, so that no call is slow."""
    labels = rng.sample(EDGES, len(EDGES))
    batches = [
        batch for five in range(15, -1, -5) for batch in rng.sample(EDGES[five : five + 5], 5)
    ]
    return zip(batches, EDGES, labels, strict=True)
