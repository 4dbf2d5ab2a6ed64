"""An argument, read once: its values, the names of its columns and the index of its rows."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import Array, InputError, Names, load_array, read_labels, show, store_array
from . import arrays
from .frames import Rebuild, is_of, labelled, read_frame
from .matching import are_shuffled_indices, check_same_order
from .tensors import read_tensor

_PLAIN = frozenset({np.ndarray, float, int, bool, str, type(None)})


class Argument:
    """What a caller passed as `name`. Nothing after this looks at the caller's own object.

    Attributes
    ----------
    values
        An array, a number, or nested lists of those. A sparse matrix, a mapping or an object of
        this package is kept as it is, for the few arguments that take one.
    axes
        For each axis of a frame or series, its pandas index or list of names, or None.
    dims
        An xarray's names for its axes.
    items
        For a list whose items have such axes, each item.
    """

    __slots__ = ("_rebuild", "axes", "dims", "items", "name", "values")
    _rebuild: Rebuild | None
    axes: tuple[Any, ...]
    dims: tuple[Any, ...]
    items: Sequence[Argument]
    values: Any

    def __init__(self, value: object, name: str) -> None:
        self.name = name
        self.values = value
        self.axes = self.dims = self.items = ()
        self._rebuild = None
        if type(value) not in _PLAIN:
            self._read(value)

    @staticmethod
    def or_none(value: object, name: str) -> Argument | None:
        return None if value is None else Argument(value, name)

    def _read(self, value: Any) -> None:
        name = self.name
        if isinstance(value, Argument):
            self.values, self.axes, self.items = value.values, value.axes, value.items
            self._rebuild, self.dims = value._rebuild, value.dims
        elif type(value) in (list, tuple):
            self._read_list(value)
        elif hasattr(value, "_row_order") or isinstance(value, np.generic):
            return
        elif is_of(value, "torch", "Tensor"):
            self.values = read_tensor(value, name)
        elif _is_masked(value):
            raise InputError.about(
                name,
                "is a masked array, whose mask would be lost; pass its data, and say what is "
                "feasible with allowed= or which positions are real with mask=",
            )
        elif (frame := read_frame(value, name)) is not None:
            self.values, axes, self._rebuild = frame
            self.dims = value.dims if is_of(value, "xarray", "DataArray") else ()
            self.axes = axes if any(labels is not None for labels in axes) else ()
        elif hasattr(value, "__array__") or isinstance(value, memoryview):
            self.values = arrays.as_array(value, name)
        elif isinstance(value, Sequence) and not isinstance(value, str | bytes):
            self.values = list(value)
            self._read_list(self.values)

    def _read_list(self, value: Sequence[Any]) -> None:
        types = set(map(type, value))
        if types <= _PLAIN:
            return
        # One item of each type tells whether any needs reading, without a call for each number.
        samples = dict(zip(map(type, value), value, strict=True)).values()
        if not any(map(_needs_reading, (value, *samples))):
            return
        items: list[Argument] = []
        try:
            for item in value:
                items.append(Argument(item, self.name))
        except InputError as error:
            raise InputError.about(self.name, error.problem, (len(items), *error.index)) from None
        self.values = [item.values for item in items]
        if any(item.is_labelled for item in items):
            self.items = items

    def array(self) -> Array:
        return arrays.as_array(self.values, self.name)

    def for_core(self) -> Array:
        return arrays.for_core(self.values, self.name)

    def floats(self) -> Array:
        return arrays.as_floats(self.values, self.name)

    def finite(self) -> Array:
        return arrays.as_finite(self.values, self.name)

    def integers(self) -> Array:
        return arrays.as_integers(self.values, self.name)

    def booleans(self) -> Array:
        return arrays.as_booleans(self.values, self.name)

    @property
    def is_labelled(self) -> bool:
        if self.axes or self.items:
            return True
        return type(self.values) is not np.ndarray and bool(getattr(self.values, "_row_order", ()))

    @property
    def is_frame(self) -> bool:
        return len(self.axes) == 2

    @property
    def columns(self) -> Names | None:
        """The names along the last axis: a frame's columns, or the index of one of its rows."""
        return self.names(-1) if self.axes or self.items else None

    def names(self, axis: int) -> Names | None:
        """The names along `axis`, which counts from the end. A list's items must all have them.

        The rows of a frame or series that are only numbered have none.
        """
        if self.items:
            return self._shared_names(axis)
        if -axis > len(self.axes) or (labels := self.axes[axis]) is None:
            return None
        if (axis, len(self.axes)) != (-1, 2) and is_numbering(labels):
            return None
        return read_labels(labels, self.name)[1]

    def _shared_names(self, axis: int) -> Names | None:
        # An empty list stands for a sequence of any kind.
        filled = [(i, x) for i, x in enumerate(self.items) if not arrays.is_empty_list(x.values)]
        names = filled[0][1].names(axis)
        for index, item in filled[1:]:
            if (own := item.names(axis)) != names:
                problem = (
                    f"has other {'columns' if axis == -1 else 'names'} than the first: "
                    f"{show(own or ())} in item {index}, against {show(names or ())}; give every "
                    "item the same names in the same order"
                )
                raise InputError.about(self.name, problem, [index])
        return names

    def check_names(self, known: Names | None, owner: str, axis: int = -1) -> None:
        """The names along `axis`, if it has any, must be the `known` ones of `owner`."""
        if not (self.axes or self.items) or (names := self.names(axis)) is None:
            return
        if known is None and are_shuffled_indices(names):
            raise InputError.about(
                self.name,
                f"has the names {show(names)}, which could be meant by position or by number; "
                "sort them, or name the labels",
            )
        check_same_order(names, known, self.name, owner)

    def indexes(self, own_axes: int) -> dict[tuple[int, ...], Any]:
        """The pandas index of the rows, each of which has `own_axes`: at (), or an item's at (i,).

        What was built from a series, such as a loss, remembers its index.
        """
        if self.items:
            found = (item.indexes(own_axes).get(()) for item in self.items)
            return {(i,): index for i, index in enumerate(found) if index is not None}
        if len(self.axes) > own_axes and hasattr(self.axes[0], "equals"):
            return {(): self.axes[0]}
        remembered = getattr(self.values, "_row_order", {})
        return {place: index for place, (_, index) in remembered.items()}

    def restore(self, result: Array, columns: Sequence[Any] | None = None) -> Any:
        """`result`, which has this argument's axes, in the caller's container and with its labels.

        `columns` replace the names of the last axis.
        """
        if not self.is_labelled or not result.ndim:
            return result
        if self._rebuild is not None:
            return self._rebuild(result, columns)
        leading = self.axes[:-1] if self.axes else (None,) * (result.ndim - 1)
        names = self.columns
        return labelled(result, (*leading, names and list(columns or names)))

    def with_index(self, result: Array) -> Array:
        """`result`, which has this argument's rows, as an array that remembers their index."""
        index = self.indexes(0).get(())
        return result if index is None else labelled(result, (index, *[None] * (result.ndim - 1)))

    def labels_moved_last(self, axis: int | None) -> Argument:
        """This argument, but with its labels and dimensions as they are once `axis` is last."""
        if axis is None:
            return self
        own = Argument(self, self.name)
        own.axes, own.dims = (
            each and (*each[:axis], *each[axis + 1 :], each[axis])
            for each in (self.axes, self.dims)
        )
        return own

    def copy(self) -> Argument:
        """This argument as it is now, whatever the caller later does to its own object."""
        own = Argument(self, self.name)
        own.values = _copied(self.values)
        own.items = [Argument(item, self.name) for item in self.items]
        for item, values in zip(own.items, own.values if own.items else (), strict=True):
            item.values = values
        return own

    def stored(self, with_names: bool) -> dict[str, Any]:
        """The values and the column names, as a pickle holds them."""
        return {"values": _stored(self.values), "columns": self.columns if with_names else None}

    @staticmethod
    def loaded(state: dict[str, Any], name: str) -> Argument:
        argument = Argument(None, name)
        argument.values = _loaded(state["values"])
        if state["columns"] is not None:
            argument.axes = (None, list(state["columns"]))
        return argument


def is_numbering(index: Any) -> bool:
    """Whether these labels are pandas's default ones: 0, 1, 2..."""
    if not hasattr(index, "equals") or index.dtype.kind not in "iu" or index.hasnans:
        return not len(index)
    return bool(np.array_equal(index, np.arange(len(index))))


def _is_masked(value: Any) -> bool:
    # Dask tells the type of its chunks by `_meta`.
    like = value._meta if is_of(value, "dask.array", "Array") else value
    return is_of(like, "numpy.ma", "MaskedArray")


def _needs_reading(item: Any) -> bool:
    while type(item) in (list, tuple):
        item = next((own for own in item if not arrays.is_empty_list(own)), None)
    if type(item) in _PLAIN or isinstance(item, np.generic):
        return False
    return isinstance(item, list | tuple) or any(
        hasattr(type(item), sign) for sign in ("__array__", "shape", "columns")
    )


def _copied(values: Any) -> Any:
    if isinstance(values, list | tuple):
        is_flat = not values or type(values[0]) in (float, int, bool)
        return list(values) if is_flat else [_copied(item) for item in values]
    if not isinstance(values, np.ndarray):
        return values.copy() if arrays.is_sparse(values) else values
    if values.base is None:
        return values.copy()
    if _is_read_only_file(values):
        return values
    if all(values.strides):
        return values.copy()
    # What is broadcast stays so, since it may be far too large to write out.
    return np.broadcast_to(_unbroadcast(values).copy(), values.shape)


def _unbroadcast(array: Array) -> Array:
    return array[(*(slice(None if stride else 1) for stride in array.strides), ...)]


def _is_read_only_file(array: Any) -> bool:
    while isinstance(array, np.ndarray | memoryview):
        array = array.obj if isinstance(array, memoryview) else array.base
    return isinstance(array, mmap.mmap) and memoryview(array).readonly


def _stored(values: Any) -> Any:
    if isinstance(values, list | tuple):
        return [_stored(item) for item in values]
    if not isinstance(values, np.ndarray):
        return values.item() if isinstance(values, np.generic) else values
    array = arrays.as_array(values, "values")
    if array.dtype.hasobject:
        return _stored(array.tolist())
    held = _unbroadcast(array)
    # numpy cannot name bfloat16, and float32 holds it exactly.
    held = held.astype(np.float32) if held.dtype.name == "bfloat16" else held
    return {"array": store_array(held), "shape": array.shape}


def _loaded(stored: Any) -> Any:
    if isinstance(stored, list):
        return [_loaded(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    return np.broadcast_to(load_array(stored["array"]), stored["shape"])
