"""Other libraries' containers as numpy's values and the labels of their axes.

No library is imported: a caller who holds one of its objects has already done that.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, InputError

Rebuild = Callable[[Array, Sequence[Any] | None], Any]
"""Makes a container like the caller's from new values, and from new column names if any."""


class Frame(NamedTuple):
    """A container, taken apart."""

    values: Array
    axes: tuple[Any, ...]
    """For each axis: a pandas index, a list of names, or None."""
    rebuild: Rebuild | None = None


class LabelledArray(np.ndarray[Any, Any]):
    """A result that remembers its input's labels. Whatever is made from it is a plain array."""

    axes: tuple[Any, ...] = ()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain if plain.ndim else plain[()]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __copy__(self) -> Any:
        return labelled(np.array(self), self.axes)

    def __deepcopy__(self, memo: object) -> Any:
        return self.__copy__()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def labelled(array: Array, axes: tuple[Any, ...]) -> Array:
    if all(labels is None for labels in axes):
        return array
    view = array.view(LabelledArray)
    view.axes = axes
    return view


def read_frame(value: Any, argument: str) -> Frame | None:
    """None unless `value` may label its axes. One that does and cannot be read is refused."""
    if isinstance(value, LabelledArray):
        return Frame(np.asarray(value), value.axes or (None,) * value.ndim)
    if isinstance(value, tuple):
        fields = getattr(value, "_fields", None) or getattr(value, "__fields__", None)
        return None if fields is None else Frame(np.array(value), (list(fields),))
    if is_of(value, "narwhals", "DataFrame", "LazyFrame", "Series"):
        value = value.to_native()
    if is_of(value, "dask.dataframe", "DataFrame", "Series"):
        value = value.compute()
    if is_of(value, "pandas", "DataFrame", "Series"):
        return _from_pandas(value)
    if is_of(value, "polars", "DataFrame", "Series"):
        return _from_polars(value, argument)
    if is_of(value, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        return _from_arrow(value, argument)
    if is_of(value, "xarray", "DataArray"):
        return _from_xarray(value)
    if any(hasattr(type(value), sign) for sign in _SIGNS_OF_A_TABLE) or hasattr(value, "columns"):
        raise InputError.about(
            argument,
            f"is a {type(value).__name__}, whose column names would be lost; pass a pandas, "
            "Polars or Arrow table, as from its .to_pandas() or .collect()",
        )
    return None


_SIGNS_OF_A_TABLE = ("columns", "column_names", "colnames", "data_vars", "schema", "__dataframe__")
# The column in which Arrow and Parquet keep a pandas index that has no name.
_STORED_INDEX = re.compile(r"__index_level_\d+__")


def is_of(value: object, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and any(isinstance(value, getattr(library, own)) for own in classes)


def _from_pandas(frame: Any) -> Frame:
    pandas, axes = sys.modules["pandas"], tuple(frame.axes)

    def rebuild(values: Array, columns: Sequence[Any] | None) -> Any:
        last = axes[-1] if columns is None else list(columns)
        if values.ndim == 1:
            return pandas.Series(values, last)
        return pandas.DataFrame(values, axes[0], last)

    dtypes = set(frame.dtypes) if frame.ndim == 2 else {frame.dtype}
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return Frame(frame.to_numpy(), axes, rebuild)
    # Left to itself, pandas makes an object of each entry of a nullable column.
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in plain}
    if "f" in kinds and kinds <= set("fiu"):
        return Frame(_as_floats(frame, np.result_type(*plain)), axes, rebuild)
    if kinds in ({"i"}, {"u"}, {"b"}) and not frame.isna().any(axis=None):
        return Frame(frame.to_numpy(np.result_type(*plain)), axes, rebuild)
    return Frame(frame.to_numpy(object), axes, rebuild)


def _as_floats(frame: Any, dtype: np.dtype[Any]) -> Array:
    """With NaN where a value is missing. To replace those, Arrow would copy even a full column."""
    if frame.ndim == 1:
        return np.asarray(frame.to_numpy(dtype, na_value=np.nan))
    values = np.empty(frame.shape[::-1], dtype)
    for row, (_, column) in zip(values, frame.items(), strict=True):
        row[:] = _as_floats(column, dtype) if column.hasnans else column.to_numpy(dtype)
    return values.T


def _from_polars(frame: Any, argument: str) -> Frame:
    polars = sys.modules["polars"]
    if isinstance(frame, polars.Series):
        if frame.dtype != polars.Struct:
            _refuse_fields(str(frame.dtype).count("Struct"), argument)
            values = frame.to_numpy()
            return Frame(values, (None,) * values.ndim)
        frame = frame.struct.unnest()
    names = frame.columns
    for name in filter(_STORED_INDEX.fullmatch, names):
        if frame.schema[name].is_numeric():
            raise _index_column(name, argument)

    def rebuild(values: Array, columns: Sequence[Any] | None) -> Any:
        return polars.DataFrame(values, schema=list(map(str, columns or names)), orient="row")

    if len(set(frame.dtypes)) == 1 and not frame.dtypes[0].is_nested():
        return Frame(frame.to_numpy(), (None, names), rebuild)
    _refuse_fields(polars.Struct in frame.dtypes, argument)
    return Frame(_side_by_side(frame.get_columns(), len(frame), argument), (None, names), rebuild)


def _from_arrow(table: Any, argument: str) -> Frame:
    arrow = sys.modules["pyarrow"]
    if hasattr(table, "type"):
        if not arrow.types.is_struct(table.type):
            return Frame(arrow_values(table), (None,))
        names, columns = [field.name for field in table.type], table.flatten()
    else:
        names, columns = table.schema.names, table.columns

    def rebuild(values: Array, columns: Sequence[Any] | None) -> Any:
        return arrow.table(list(values.T), names=list(map(str, columns or names)))

    _refuse_fields(any(arrow.types.is_struct(column.type) for column in columns), argument)
    arrays = list(map(arrow_values, columns))
    stored = None if hasattr(table, "type") else table.schema.pandas_metadata
    indexes = (stored or {}).get("index_columns", ())
    for name, array in zip(names, arrays, strict=True):
        if array.dtype.kind in "biuf" and (name in indexes or _STORED_INDEX.fullmatch(name)):
            raise _index_column(name, argument)
    return Frame(_side_by_side(arrays, len(table), argument), (None, names), rebuild)


def arrow_values(column: Any) -> Array:
    """Of a chunked dictionary, as Parquet gives, Arrow reads a null as the last category."""
    if column.null_count and sys.modules["pyarrow"].types.is_dictionary(column.type):
        chunks = getattr(column, "chunks", [column])
        return np.concatenate([_looked_up(chunk) for chunk in chunks])
    return np.asarray(column)


def _looked_up(chunk: Any) -> Array:
    """With a gap as Arrow gives it in a plain column: NaN among numbers, or else None."""
    categories = np.asarray(chunk.dictionary)
    gap = np.nan if categories.dtype.kind in "iuf" else None
    places = np.asarray(chunk.indices.cast("int64").fill_null(len(categories)))
    values: Array = np.append(categories, np.array([gap]))[places]
    return values


def _index_column(name: str, argument: str) -> InputError:
    return InputError.about(
        argument,
        f"has the column {name!r}, which is the index of the pandas frame that it came from; drop "
        "that column, or make it a pandas frame's index again",
    )


def _from_xarray(array: Any) -> Frame:
    dims, coords = array.dims, array.coords.to_dataset()

    def rebuild(values: Array, columns: Sequence[Any] | None) -> Any:
        own = coords
        if columns is not None:
            own = coords.drop_dims(dims[-1], errors="ignore")
            own = own.assign_coords({dims[-1]: list(columns)})
        return sys.modules["xarray"].DataArray(values, own.coords, dims)

    return Frame(array.to_numpy(), coordinates(array), rebuild)


def coordinates(array: Any) -> tuple[Any, ...]:
    """The labels of each axis of an xarray: its index, or else a coordinate that runs along it."""

    def along(dim: object) -> Any:
        others = (own.to_index() for own in array.coords.values() if own.dims == (dim,))
        return array.indexes[dim] if dim in array.indexes else next(others, None)

    return tuple(map(along, array.dims))


def _side_by_side(columns: Sequence[Any], rows: int, argument: str) -> Array:
    arrays = [np.asarray(column) for column in columns]
    if any(array.ndim > 1 for array in arrays):
        raise InputError.about(argument, "has an array in each cell; pass list() of one column")
    if not arrays:
        return np.empty((rows, 0))
    # Beside text, numpy would turn numbers into text.
    are_numbers = all(array.dtype.kind in "biuf" for array in arrays)
    return np.stack(arrays if are_numbers else list(map(_as_objects, arrays))).T


def _as_objects(array: Array) -> Array:
    # As objects, times in nanoseconds would become integers.
    if array.dtype.kind in "mM" and np.datetime_data(array.dtype)[0] == "ns":
        array = array.astype(f"{array.dtype.kind}8[us]")
    return array.astype(object)


def _refuse_fields(has_fields: object, argument: str) -> None:
    if has_fields:
        raise InputError.about(
            argument, "has structs inside it, whose names would be lost; pass one struct column"
        )
