"""Reads an argument without computing it, and gives its names to each of its chunks."""

from __future__ import annotations

import math
from typing import Any

import dask.array as da
from dask.base import is_dask_collection
from dask.delayed import Delayed

from .._base import InputError, Names, show
from .._inputs import Argument, coordinates, first_leaf, is_of
from ..losses._fit import as_loss
from ..losses._loss import Loss

AxisNames = tuple[Names | None, ...]
"""The names along an argument's last axes."""


def read(value: Any, name: str) -> Argument:
    """An argument whose values are a dask array if they are not in memory, and are no list."""
    if isinstance(value, Argument):
        return value
    if is_of(value, "narwhals", "DataFrame", "LazyFrame", "Series"):
        value = value.to_native()
    if isinstance(value, Delayed):
        raise InputError.about(name, "is delayed; make it an array with da.from_delayed")
    if is_of(value, "dask.dataframe", "DataFrame", "Series"):
        raise InputError.about(
            name,
            "is a Dask data frame or series, whose rows are not counted; select any columns in the "
            "loss's order, and pass .to_dask_array(lengths=True)",
        )
    if is_of(value, "xarray", "DataArray"):
        if is_dask_collection(value):
            given = _argument(_of_known_shape(value.data, name), name, coordinates(value))
            given.dims = value.dims
            return given
    elif hasattr(value, "chunks") and hasattr(value, "dtype"):
        # A dask array, or one that is read by chunks, such as Zarr's or HDF5's.
        return _argument(_of_known_shape(da.asarray(value), name), name, ())
    given = Argument(value, name)
    if isinstance(first_leaf(given.values), Loss):
        return Argument(as_loss(given.values), name)
    if given.items and (names := given.columns) is not None:
        raise InputError.about(
            name,
            f"is a list whose items have the names {show(names)}, which would be lost; put them "
            "in the loss's order, and pass an array",
        )
    if isinstance(given.values, list | tuple):
        return _argument(given.array(), name, given.axes)
    return given


def read_lazily(value: object, name: str) -> Argument:
    """An argument whose values are a dask array."""
    given = read(value, name)
    if isinstance(given.values, da.Array):
        return given
    lazy = _argument(da.asarray(given.array()), name, given.axes)
    lazy.dims = given.dims
    return lazy


def axis_moved_last(given: Argument, axis: int) -> Argument:
    moved = given.labels_moved_last(axis)
    moved.values = da.moveaxis(given.values, axis, -1)
    return moved


def in_memory(given: Argument) -> Any:
    """The values as they are now, whatever the caller does before the graph is computed."""
    return given.values.compute() if isinstance(given.values, da.Array) else given.copy().values


def names_of(given: Argument, own_axes: int) -> AxisNames:
    return tuple(given.names(axis) for axis in range(-min(own_axes, len(given.axes)), 0))


def named(values: dict[str, Any], names: dict[str, AxisNames]) -> dict[str, Any]:
    """A call's arguments, each with its names again."""
    call = dict(values)
    for name, own in names.items():
        if any(own):
            axes = (*[None] * (values[name].ndim - len(own)), *own)
            call[name] = _argument(values[name], name, axes)
    return call


def _argument(values: Any, name: str, axes: tuple[Any, ...]) -> Argument:
    given = Argument(None, name)
    given.values, given.axes = values, axes
    return given


def _of_known_shape(array: Any, name: str) -> Any:
    if any(math.isnan(size) for size in array.shape):
        raise InputError.about(
            name,
            "has chunks of unknown size, so its rows cannot be numbered; pass "
            f"{name}.compute_chunk_sizes()",
        )
    return array
