"""Reads a table with a column for each class, and the arguments that go with its columns."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays import Array, as_floats, check_classes, check_leading_axes
from .._errors import InputError
from .._labels import Names, column_names, label_index, order_by_name, show
from .._loss import Block
from .._packing import Layout, is_series, pack


class Table(NamedTuple):
    """Rows of one number per class, packed."""

    values: Array
    layout: Layout
    names: Names | None

    @property
    def classes(self) -> int:
        return int(self.values.shape[-1])

    def check(self, kind: str, remedy: str | None = None) -> None:
        with self.layout.locating(self.layout.argument):
            check_distribution(self.values, kind, self.layout.argument, remedy)

    def restore(self, result: Array, names: Sequence[Any] | None = None) -> Any:
        """`result` in the precision and the form that the table came in."""
        with np.errstate(under="ignore"):
            result = result.astype(self.values.dtype, copy=False)
        source = self.layout.source
        if is_series(source):
            index = source.index if names is None else list(names)
            return sys.modules["pandas"].Series(result, index=index)
        return self.layout.restore(result, names)

    def per_class(self, value: Any, argument: str) -> Array:
        """A float64 number for each class, in the table's order: for all rows, or for each."""
        if isinstance(value, Mapping):
            by_column = self.by_column(value, argument)
            self.require_all(by_column, argument)
            value = [by_column[column] for column in range(self.classes)]
        array = as_floats(value, argument).astype(np.float64)
        if array.shape[-1:] != (self.classes,):
            raise InputError.about(
                argument,
                f"has shape {array.shape}; pass one number for each of the {self.classes} classes",
            )
        check_leading_axes(array.shape[:-1], self.layout.shape, argument)
        return array[..., self.order_of(value, argument)]

    def order_of(self, value: Any, argument: str) -> list[int]:
        """For each column, its place in `value`: by name, if that is a series or a frame."""
        own, indices = column_names(value), tuple(range(self.classes))
        # pandas aligns on a default index too, where the columns are those numbers.
        if own is None and is_series(value) and set(self.names or ()) == set(indices):
            own = indices
        if own is None:
            return list(indices)
        if self.names is None and set(own) != set(indices):
            raise InputError.about(
                argument,
                f"has the names {show(own)}, but {self.layout.argument} is a bare array, whose "
                "column order is unknown; pass that as a data frame, or this as an array in its "
                "order",
            )
        return order_by_name(own, self.names or indices, argument, self.layout.argument)

    def by_column(self, mapping: Mapping[Any, Any], argument: str) -> dict[int, Any]:
        """`mapping` with the columns' indices for its keys."""
        names = self.names
        # Keys that cover every column and are not the indices can only be names.
        if names and set(mapping) == set(names) != set(range(self.classes)):
            return {column: mapping[name] for column, name in enumerate(names)}
        keyed = {label_index(k, self.classes, names, argument): v for k, v in mapping.items()}
        if len(keyed) < len(mapping):
            raise InputError.about(argument, "has a class both by name and by index; use one")
        return keyed

    def require_all(self, by_column: dict[int, Any], argument: str) -> None:
        names = self.names or range(self.classes)
        missing = [name for column, name in enumerate(names) if column not in by_column]
        if missing:
            raise InputError.about(argument, f"lacks {show(missing)}; give every class an entry")


def read_table(value: Any, argument: str, kind: str) -> Table:
    """Check the shape and the names. The values are left to `Table.check`."""
    values, layout = pack(value, argument, as_floats, ndim=1)
    if values.ndim == 0:
        raise InputError.about(argument, "is a single number; pass one for each class")
    check_classes(values.shape[-1], kind, argument)
    if layout.bounds is None:
        return Table(values, layout, column_names(value))
    names = [column_names(item) for item in value]
    first = next((own for own, item in zip(names, value, strict=True) if len(item)), names[0])
    for index, own in enumerate(names):
        if own != first and len(value[index]):
            raise InputError.about(
                argument, "has other columns than the first sequence; make them the same", [index]
            )
    return Table(values, layout, first)


def has_no_sequences(value: object) -> bool:
    """An empty list, which does not tell its number of classes."""
    return isinstance(value, list | tuple) and not value


def check_distribution(values: Array, kind: str, argument: str, remedy: str | None = None) -> None:
    """Hold `values` to the decoders' own rule for `kind`. `remedy` replaces their advice."""
    try:
        _core.risk(values, kind, [Block("dense", np.zeros((1, values.shape[-1])))])
    except InputError as error:
        problem = error.problem if remedy is None else f"{error.problem.split(';')[0]}; {remedy}"
        raise InputError.about(argument, problem, error.index) from None


def log_scores(values: Array, kind: str) -> Array:
    """Float64 logarithms in proportion to the probabilities; -inf for a zero."""
    if kind == "logits":
        return values.astype(np.float64)
    # Padding may hold anything.
    with np.errstate(divide="ignore", invalid="ignore"):
        logs: Array = np.log(values, dtype=np.float64)
    return logs


def below_top(logs: Array) -> Array:
    """Each row less its maximum, so that huge scores do not swallow what is added next."""
    with np.errstate(over="ignore"):
        shifted: Array = logs - logs.max(axis=-1, keepdims=True)
    return shifted


def softmax(logs: Array) -> Array:
    with np.errstate(under="ignore"):
        weights: Array = np.exp(below_top(logs))
        weights /= weights.sum(axis=-1, keepdims=True)
    return weights
