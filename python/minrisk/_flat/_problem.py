"""Checks the shapes and names of the arguments, for both twins."""

from __future__ import annotations

import sys

import numpy as np

from .._base import Array, InputError, Names, as_count
from .._inputs import Argument, check_classes, check_leading_axes, check_row_order, require
from ..losses._fit import FittedLoss, fit_loss


def read_choices(
    probs: Argument, loss: Argument, allowed: object, axis: int, kind: str
) -> tuple[Array, FittedLoss, Array | None, int | None]:
    """The rows, the loss and what is allowed, with the classes last, and where that axis was."""
    rows, moved = classes_last(probs.for_core(), axis, "probs")
    shape = rows.shape
    check_classes(shape[-1], kind, "probs")
    columns = None
    if probs.axes or probs.items:
        if moved is not None and (probs.is_frame or probs.items):
            raise InputError.about(
                "axis",
                f"is {axis}, but a data frame's classes are its columns; transpose the frame",
            )
        columns = class_names(probs, moved)
    fitted = fit_loss(
        loss, shape[:-1], shape[-1], zero_one_name="exact", argument="probs", columns=columns
    )
    if fitted.column_order is not None:
        rows = rows[..., fitted.column_order]
    if allowed is None and not (probs.axes or probs.items or probs.dims):
        return rows, fitted, None, moved
    mask, feasible = Argument.or_none(allowed, "allowed"), None
    if mask is not None:
        feasible = _allowed(mask, (*shape[:-1], fitted.actions), moved, fitted.names)
        if feasible.ndim == rows.ndim:
            mask = mask.labels_moved_last(moved)
    check_row_order((probs.labels_moved_last(moved), 1), (loss, 0), (mask, 1))
    return rows, fitted, feasible, moved


def class_names(given: Argument, moved: int | None) -> Names | None:
    """The names along the class axis, which is the last unless it was `moved` there."""
    if moved is None:
        return given.columns
    return given.names(moved - len(given.axes)) if given.axes else None


def read_masked_values(
    values: Argument, allowed: object, axis: int
) -> tuple[Array, Array | None, int | None]:
    rows, moved = classes_last(_in_same_order(values), axis, "values")
    if rows.shape[-1] == 0:
        raise InputError.about("values", "is empty along axis; give it at least one entry")
    if allowed is None:
        return rows, None, moved
    mask, names = Argument(allowed, "allowed"), None
    if mask.is_labelled or mask.dims:
        check_row_order((values, 1), (mask, 1))
        names = class_names(values, moved)
        if moved is not None and len(mask.axes) != 1:
            mask.check_names(values.columns, "the columns of values")
    return rows, _allowed(mask, rows.shape, moved, names), moved


def read_joint(
    outputs: Argument, probs: Argument, n_labels: int | None, kind: str
) -> tuple[Array, Array, int]:
    table = outputs.integers()
    rows, _ = classes_last(probs.for_core(), -1, "probs")
    check_classes(rows.shape[-1], kind, "probs")
    if table.ndim != 2 or len(table) != rows.shape[-1]:
        raise InputError.about(
            "outputs",
            f"has shape {table.shape}; pass (M, T), with a row for each of the "
            f"{rows.shape[-1]} probabilities",
        )
    if rows.ndim == 1:
        check_row_order((outputs, 1), (probs, 0))
        if not outputs.is_labelled and probs.axes:
            probs.check_names(None, "the rows of outputs")
    elif outputs.is_frame:
        probs.check_names(outputs.names(-2), "the rows of outputs")
    largest = int(table.max(initial=0))
    labels = largest + 1 if n_labels is None else as_count(n_labels, "n_labels", least=1)
    if labels > sys.maxsize:
        raise MemoryError(f"cannot allocate marginals over {labels} labels; use fewer")
    remedy = f"labels run from 0 to {labels - 1}"
    require((table >= 0) & (table < labels), table, "outputs", remedy)
    return table, rows, labels


def classes_last(array: Array, axis: int, argument: str) -> tuple[Array, int | None]:
    """A view with `axis` last, and where that axis came from if it moved."""
    if type(axis) is int and axis == -1 and array.ndim:
        return array, None
    if array.ndim == 0:
        raise InputError.about(argument, "is a single number; pass one for each class")
    if (
        isinstance(axis, bool)
        or not isinstance(axis, int | np.integer)
        or not -array.ndim <= axis < array.ndim
    ):
        raise InputError.about(
            "axis",
            f"is {axis!r}, but {argument} has shape {array.shape}; use an integer from "
            f"{-array.ndim} to {array.ndim - 1}",
        )
    if axis in (-1, array.ndim - 1):
        return array, None
    return np.moveaxis(array, axis, -1), int(axis) % array.ndim


def _in_same_order(values: Argument) -> Array:
    """Floats that compare as `values` do: their ranks, if float64 would round some together."""
    rounded = values.for_core()
    if rounded is values.values or rounded.dtype != np.float64:
        return rounded
    array = values.array()
    if array.dtype.kind == "f" and array.dtype.itemsize <= 8:
        return rounded
    if array.dtype.kind != "f" and not (np.abs(rounded) >= 2**53).any():
        return rounded
    ranks, is_number = np.full(array.shape, np.nan), ~np.isnan(rounded)
    ranks[is_number] = np.unique(array[is_number], return_inverse=True)[1]
    return ranks


def _allowed(
    allowed: Argument, shape: tuple[int, ...], moved: int | None, names: Names | None
) -> Array:
    """`allowed` with the action axis last, checked against risks of this `shape`."""
    array = allowed.booleans()
    given_shape, axis = array.shape, -1
    if moved is not None and array.ndim == len(shape):
        array, axis = np.moveaxis(array, moved, -1), moved - len(shape)
    allowed.check_names(names, "the actions", axis)
    if array.shape[-1:] != shape[-1:]:
        raise InputError.about(
            "allowed",
            f"has shape {given_shape}; give it one entry for each of the {shape[-1]} actions",
        )
    check_leading_axes(array.shape[:-1], shape[:-1], "allowed")
    return array
