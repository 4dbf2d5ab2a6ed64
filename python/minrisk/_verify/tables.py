"""Reads a loss one row's table at a time, and checks it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._base import LEAST_COST, MOST_COST, Array, InputError, Names
from .._inputs import as_floats, first_leaf, respelt
from ..losses._loss import Block, Loss
from .values import Index, Table, own_index


def columns_of_truths(loss: object, columns: Names | None, classes: int) -> list[int]:
    """For each of the loss's truths, the posterior's column: by name, if both have names."""
    named = first_leaf(loss)
    if isinstance(named, Loss) and named._label_names is not None and columns is not None:
        spelt = respelt(columns, named.labels)
        return [spelt.index(name) for name in named.labels]
    return list(range(classes))


class Tables:
    """The ``[action][truth]`` table of each row of a batch."""

    def __init__(self, loss: Any, classes: int) -> None:
        if isinstance(loss, str):
            loss = 1.0 - np.eye(classes)
        self._loss = loss if isinstance(loss, Loss) else as_floats(loss, "loss")
        self._leading = self._loss.shape[:-2]
        self._latest: tuple[Index, Table] | None = None

    def at(self, index: Index) -> Table:
        own = own_index(index, self._leading)
        if self._latest is None or self._latest[0] != own:
            self._latest = own, checked_table(self._read(own), own)
        return self._latest[1]

    def check_not_faint(self, indices: Iterable[Index]) -> None:
        """Some cost in these rows must reach `LEAST_COST`, unless all are 0."""
        largest = 0.0
        for own in dict.fromkeys(own_index(index, self._leading) for index in indices):
            sizes = [abs(cost) for costs in self._read(own) for cost in costs]
            if not all(size < LEAST_COST for size in sizes):
                return
            largest = max(largest, *sizes)
        if largest:
            problem = "has no cost of 1e-20 or more in size; use larger units"
            raise InputError.about("loss", problem)

    def largest_factor(self, index: Index) -> float:
        """At least 1, and the size of both a row's scale and the costs that it multiplies."""
        sizes = [1.0]
        for block in self._loss._blocks if isinstance(self._loss, Loss) else ():
            if (own := _block_at(block, index)).scale is not None:
                unscaled = own._replace(scale=None, offset=None).dense()
                sizes += [abs(float(own.scale)), float(abs(unscaled).max())]
        return max(sizes)

    def _read(self, own: Index) -> Table:
        if isinstance(self._loss, Loss):
            blocks = self._loss._blocks
            return [costs for block in blocks for costs in _block_at(block, own).dense().tolist()]
        table: Table = self._loss[own].tolist()
        return table


def checked_table(table: Table, index: Index) -> Table:
    for action, costs in enumerate(table):
        for truth, cost in enumerate(costs):
            if not abs(cost) <= MOST_COST:
                raise InputError.about(
                    "loss",
                    f"is {cost}; it must be finite, and at most 1e30 in size, so use "
                    "smaller units, or forbid an action with allowed= or a constraint",
                    (*index, action, truth),
                )
    return table


def _block_at(block: Block, index: Index) -> Block:
    """A loss scaled by row is small, but all of its tables together need not fit in memory."""

    def pick(part: Array | None) -> Array | None:
        return None if part is None else np.asarray(part[own_index(index, part.shape)])

    values = block.values[own_index(index, block.leading_shapes[0])]
    return block._replace(values=values, scale=pick(block.scale), offset=pick(block.offset))
