"""Rows are matched by position, so pandas indexes that say otherwise are refused."""

from __future__ import annotations

from typing import Any, TypeVar

from .._base import Decision, InputError
from .argument import Argument, is_numbering

Result = TypeVar("Result", bound=Decision)
RowOrder = dict[tuple[int, ...], tuple[str, Any]]
"""The argument that has the rows' index, and that index: at (), or at (i,) for a list's item."""


def check_row_order(
    *arguments: tuple[Argument | None, int], known: RowOrder | None = None
) -> RowOrder:
    """The index that the arguments share, with each other and with what is `known`.

    Each comes with the number of axes that it has for each row.
    """
    order = known or {}
    for argument, own_axes in arguments:
        if argument is not None and argument.dims and (first := arguments[0][0]) is not None:
            check_dims(argument, first.name, first.dims)
        if argument is None or not argument.is_labelled:
            continue
        order = dict(order)
        for place, index in argument.indexes(own_axes).items():
            owner, other = order.get(place, (None, None))
            if other is not None and _disagree(index, other):
                raise _error(argument.name, place, index, owner, other)
            if other is None or is_numbering(other):
                order[place] = argument.name, index
    return order


def check_dims(given: Argument, owner: str, known: tuple[Any, ...]) -> None:
    """xarray would match axes by name, and here they are matched by position."""
    # A loss's table comes last, wherever the classes are.
    dims = given.dims[:-2] if given.name == "loss" else given.dims
    if [dim for dim in known if dim in dims] != [dim for dim in dims if dim in known]:
        raise InputError.about(
            given.name,
            f"has the dimensions {given.dims}, but {owner} has {known}; transpose it to that order",
        )


def with_rows(
    decision: Result, decided: Argument, own_axes: int = 1, class_axis: int | None = -1
) -> Result:
    """`decision`, which now remembers its frame's rows and columns, to hold others to them."""
    if decided.axes or decided.items:
        decision._columns = None if class_axis is None else decided.names(class_axis)
        indexes = decided.indexes(own_axes).items()
        decision._rows = {at: (decided.name, own) for at, own in indexes if not is_numbering(own)}
    return decision


def _disagree(index: Any, other: Any) -> bool:
    # Another length either broadcasts, or is refused for its shape.
    if len(index) != len(other) or len(index) == 1 or index.equals(other):
        return False
    # The default numbering names no rows, unless the other index holds the same numbers.
    for own, rest in ((index, other), (other, index)):
        if is_numbering(own):
            is_numbers = rest.dtype.kind in "iu"
            return is_numbers and not is_numbering(rest) and is_numbering(rest.sort_values())
    # pandas tells nullable numbers from plain ones, but not as objects.
    return not index.astype(object).equals(other.astype(object))


def _error(
    argument: str, place: tuple[int, ...], index: Any, owner: str | None, other: Any
) -> InputError:
    pairs = enumerate(zip(map(repr, index), map(repr, other), strict=True))
    row, own, theirs = next(((i, a, b) for i, (a, b) in pairs if a != b), (0, index[0], other[0]))
    return InputError.about(
        argument,
        f"has the index {own}, but that row of {owner} has {theirs}; rows are matched by position, "
        "so give both one order with .reindex(), or pass .to_numpy() if they already have it",
        (*place, row),
    )
