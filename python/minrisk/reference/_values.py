"""Reads a posterior's and a loss's numbers one row at a time, and checks them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, as_floats, first_leaf
from .._errors import InputError
from .._labels import Names
from .._loss import Loss

Index = tuple[int, ...]
Table = list[list[float]]
Dtype = np.dtype[Any]

FLOAT64: Dtype = np.dtype(np.float64)
SUM_TOLERANCE = 0.015
# The least magnitude that rounds to infinity.
_OVERFLOW: dict[Dtype, float] = {np.dtype(np.float32): 2.0**128 - 2.0**103, FLOAT64: math.inf}


class Row(NamedTuple):
    """One distribution's entries, and where the caller has them."""

    values: list[float]
    argument: str
    place: tuple[int | slice, ...]
    """The row's index in `argument`, with a slice for the class axis unless that is last."""
    columns: Sequence[int] | None = None
    """The column of each value, if they are not in order."""

    def error(self, problem: str, entry: int | None = None) -> InputError:
        if entry is None:
            return InputError.about(self.argument, problem, self.place)
        column = entry if self.columns is None else self.columns[entry]
        index = self.place if slice(None) in self.place else (*self.place, slice(None))
        place = [column if isinstance(i, slice) else i for i in index]
        return InputError.about(self.argument, f"is {self.values[entry]}; {problem}", place)


def check_row(row: Row, kind: str, option: str = "kind") -> None:
    """`row` must hold what the argument called `option` says that it does."""
    for entry, value in enumerate(row.values):
        if math.isnan(value) or value == math.inf:
            raise row.error("NaN and +inf are not valid, so check the model's output", entry)
        if value < 0 and kind != "logits":
            raise row.error(
                f"{kind} cannot be negative; for logits or log-probabilities, pass "
                f"{option}='logits'",
                entry,
            )
    if kind == "probs" and abs(sum(row.values) - 1) > SUM_TOLERANCE:
        raise row.error(
            f"sums to {sum(row.values):.6g}, not 1; for counts or likelihoods pass "
            f"{option}='weights', and for logits {option}='logits'"
        )


def class_weights(row: Row, kind: str) -> list[float]:
    """Numbers in proportion to the classes' probabilities, whose sum is at most 1."""
    check_row(row, kind)
    top = max(row.values)
    if top == (-math.inf if kind == "logits" else 0):
        raise row.error("makes every class impossible; give at least one some probability")
    weights = [math.exp(value - top) for value in row.values] if kind == "logits" else row.values
    # A power of two scales without rounding.
    exponent = math.frexp(max(weights))[1] + len(weights).bit_length()
    return [math.ldexp(weight, -exponent) for weight in weights]


def own_index(index: Index, leading: tuple[int, ...]) -> Index:
    """Where a row of the batch is in an argument whose `leading` axes broadcast over it."""
    return tuple(0 if size == 1 else i for i, size in zip(index, leading, strict=False))


def columns_of_truths(loss: object, columns: Names | None, classes: int) -> list[int]:
    """For each of the loss's truths, the posterior's column: by name, if both have names."""
    named = first_leaf(loss)
    if isinstance(named, Loss) and named._label_names is not None and columns is not None:
        return [columns.index(name) for name in named.labels]
    return list(range(classes))


class Tables:
    """The ``[action][truth]`` table of each row of a batch."""

    def __init__(self, loss: object, classes: int, dtype: Dtype) -> None:
        if isinstance(loss, str):
            loss = 1.0 - np.eye(classes)
        self._loss = loss if isinstance(loss, Loss) else as_floats(loss, "loss")
        self._leading, self._dtype = self._loss.shape[:-2], dtype
        self._latest: tuple[Index, Table] | None = None

    def at(self, index: Index) -> Table:
        own = own_index(index, self._leading)
        if self._latest is None or self._latest[0] != own:
            loss = self._loss
            table = _table_at(loss, own) if isinstance(loss, Loss) else loss[own].tolist()
            self._latest = own, checked_table(table, own, self._dtype)
        return self._latest[1]


def checked_table(table: Table, index: Index, dtype: Dtype) -> Table:
    limit = _OVERFLOW[dtype]
    for action, costs in enumerate(table):
        for truth, cost in enumerate(costs):
            if not abs(cost) < limit:
                raise InputError.about(
                    "loss",
                    f"is {cost}; it must be finite in {dtype.name}, so use smaller units, or "
                    "forbid an action with allowed=",
                    (*index, action, truth),
                )
    return table


def checked_risk(risk: float, dtype: Dtype = FLOAT64) -> float:
    if not abs(risk) < _OVERFLOW[dtype]:
        raise InputError.about("loss", f"gives a risk that overflows {dtype}; use smaller units")
    return risk


def filled(shape: tuple[int, ...], value: float, dtype: Any) -> Array:
    """A result, before its rows are written."""
    if math.prod(shape) * np.dtype(dtype).itemsize > np.iinfo(np.intp).max:
        raise MemoryError(f"cannot allocate a result of shape {shape}; use a smaller input")
    return np.full(shape, value, dtype)


def _table_at(loss: Loss, index: Index) -> Table:
    """A loss scaled by row is small, but all of its tables together need not fit in memory."""

    def pick(part: Array | None) -> Array | None:
        return None if part is None else np.asarray(part[own_index(index, part.shape)])

    table: Table = []
    for block in loss._blocks:
        values = block.values[own_index(index, block.leading_shapes[0])]
        own = block._replace(values=values, scale=pick(block.scale), offset=pick(block.offset))
        table += own.dense().tolist()
    return table
