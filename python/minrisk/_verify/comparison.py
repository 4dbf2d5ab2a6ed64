"""What each structure's check hands to `cross_check`, and the tests that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .outputs import Shapes
from .values import FLOAT64, Dtype, Index

PRECISION: dict[Dtype, float] = {np.dtype(np.float32): 1e-4, FLOAT64: 1e-9}
# A sound sampler draws an `implausible` sample less than once in 1e13.
_LOG_CHANCE = -30


class Comparison(NamedTuple):
    """A result beside the reference, which has not yet computed anything."""

    unit: str
    batch: tuple[int, ...]
    malformed: list[str]
    """What is wrong with the result's shapes or dtypes. If anything is, no row is read."""
    problems: Callable[[Index], Iterator[str]]
    """What is wrong in one row. Only the first problem is asked for."""
    together: Callable[[], Iterator[str]] | None = None
    """For rows that depend on each other: what is wrong with them all, if each is sound."""


def malformed(name: str, value: object, shapes: Shapes, dtype: Any) -> list[str]:
    if isinstance(shapes, list):
        if not isinstance(value, list) or len(value) != len(shapes):
            return [f"{name} is not a list of {len(shapes)} arrays"]
        pairs = enumerate(zip(value, shapes, strict=True))
        return [fault for i, pair in pairs for fault in malformed(f"{name}[{i}]", *pair, dtype)]
    if not isinstance(value, np.ndarray | np.generic):
        return [f"{name} is a {type(value).__name__}, not a numpy array"]
    if (value.shape, value.dtype) != (shapes, np.dtype(dtype)):
        return [f"{name} is {value.dtype} {value.shape}, not {np.dtype(dtype)} {shapes}"]
    return []


def malformed_pair(result: Any, shapes: Shapes, batch: Index, dtype: Any = FLOAT64) -> list[str]:
    """Of indices with these `shapes`, and a risk or score for each row of the `batch`."""
    faults = malformed("action", result[0], shapes, np.int64)
    return faults + malformed("the risk or score", result[1], batch, dtype)


def differs(name: str, value: float, expected: float, allowance: float) -> Iterator[str]:
    """A problem, unless `value` is within `allowance` of `expected`. NaN never is."""
    if value != expected and not abs(value - expected) <= allowance:
        yield f"{name} is {value!r}, but the reference has {expected!r}"


def implausible(name: str, log_prob: float, log_outputs: float) -> Iterator[str]:
    """A problem if a sample is impossible, or if chance would hardly ever draw one so unlikely.

    Outputs of probability under p hold at most p times their number, whose log is `log_outputs`.
    """
    if not log_prob + log_outputs > _LOG_CHANCE:
        yield f"{name} has log-probability {log_prob!r}"
