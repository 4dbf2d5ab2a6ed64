"""Eight threads make one call, while another writes to its inputs.

The answers then mean nothing. But each call must return, or raise one of our errors, and the next
call on the restored inputs must be right.
"""

from __future__ import annotations

import random
import warnings
from collections import Counter

import minrisk as mr
import numpy as np

from ..calls import CALLS, TINY, bits, prepared
from ..inputs import Array, Size
from .threads import at_once, meanwhile, threaded_size

WRONG = {"f": [np.nan, np.inf, -np.inf, 0, -1, 3e38], "i": [-1, 0, 1, 2**40], "b": [False, True]}
# Its tables are too large to keep whole, so that many rows may be read a second time much later.
LONG = Size(1, 300_000, 250)
READ_TWICE = {f"{name}, long": name for name in ("chain: masked best", "chain: masked marginals")}


def cases(quick: bool) -> list[str]:
    with_arrays = [name for name in CALLS if prepared(name, TINY).arrays()]
    return with_arrays if quick else [*with_arrays, *READ_TWICE]


def run(case: str, quick: bool) -> str:
    name, size = READ_TWICE.get(case, case), LONG if case in READ_TWICE else threaded_size(case)
    inputs, repeats = prepared(name, size), 2 if quick or size is LONG else 20
    mr.set_num_threads(2)
    expected = bits(CALLS[name](inputs))
    arrays, rng = list(inputs.arrays().values()), random.Random(0)
    warnings.simplefilter("ignore", RuntimeWarning)

    def outcome() -> str:
        try:
            CALLS[name](inputs)
        except (mr.InputError, mr.InfeasibleError) as error:
            return type(error).__name__
        return "results"

    with meanwhile(lambda: _flicker(rng.choice(arrays), rng)):
        outcomes = at_once(lambda: Counter(outcome() for _ in range(repeats)))
    assert bits(CALLS[name](inputs)) == expected, "the result has changed"
    return ", ".join(f"{count} {kind}" for kind, count in sum(outcomes, Counter()).most_common())


def _flicker(array: Array, rng: random.Random) -> None:
    """Makes an entry, a row or a stretch wrong for a moment."""
    length = rng.choice([1, 1, array.shape[-1], min(array.size, 10_000)])
    part = array.reshape(-1)[rng.randrange(array.size // length) * length :][:length]
    kept = part.copy()
    part[...] = rng.choice(WRONG[array.dtype.kind])
    for _ in range(rng.choice([0, 100, 1000])):
        pass
    part[...] = kept
