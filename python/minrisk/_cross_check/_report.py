"""What a structure's check hands to `cross_check`, and what that hands back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..reference._values import FLOAT64, Dtype, Index

PRECISION: dict[Dtype, float] = {np.dtype(np.float32): 1e-4, FLOAT64: 1e-9}
_SHOWN = 5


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


class Difference(NamedTuple):
    """A row that the reference disagrees with; `row` is None for a fault in the whole result."""

    row: Index | None
    problem: str


class Report:
    """The outcome of `cross_check`. It is true if `ok`."""

    __slots__ = ("_function", "_unit", "checked", "differences", "total")

    def __init__(
        self,
        function: str,
        unit: str,
        checked: int,
        total: int,
        differences: tuple[Difference, ...],
    ) -> None:
        self._function, self._unit = function, unit
        self.checked, self.total, self.differences = checked, total, differences

    @property
    def ok(self) -> bool:
        """Whether everything that was checked agrees with the reference."""
        return not self.differences

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        sample = f"{self.checked} of {self.total} {self._unit}s"
        if self.ok:
            return f"{self._function} agrees with the reference on {sample}"
        count = f" on {len(self.differences)} of the {self.checked} {self._unit}s checked"
        by_row = any(difference.row is not None for difference in self.differences)
        lines = [f"{self._function} differs from the reference{count if by_row else ''}"]
        for index, problem in self.differences[:_SHOWN]:
            place = f"{self._unit} {index[0] if len(index) == 1 else index}: " if index else ""
            lines.append(f"  {place}{problem}")
        if len(self.differences) > _SHOWN:
            lines.append(f"  and {len(self.differences) - _SHOWN} more")
        return "\n".join(lines)


def malformed(name: str, value: object, shape: tuple[int, ...], dtype: Any) -> list[str]:
    if not isinstance(value, np.ndarray | np.generic):
        return [f"{name} is a {type(value).__name__}, not a numpy array"]
    if (value.shape, value.dtype) != (shape, np.dtype(dtype)):
        return [f"{name} is {value.dtype} {value.shape}, not {np.dtype(dtype)} {shape}"]
    return []


def differs(name: str, value: float, expected: float, allowance: float) -> Iterator[str]:
    """A problem, unless `value` is within `allowance` of `expected`. NaN never is."""
    if value != expected and not abs(value - expected) <= allowance:
        yield f"{name} is {value!r}, but the reference has {expected!r}"
