"""How an argument divides into sequences or sentences: single, padded, packed or a list."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, InputError, Names, Shape
from .argument import Argument
from .arrays import as_array, as_booleans, as_mask, check_leading_axes, for_core, missing, require
from .lists import Convert, Pieces, convert_each, is_item_list, is_ragged, read_pieces, same_entries
from .row_order import RowOrder, check_dims, check_row_order


class Form(NamedTuple):
    """What one item of a structure looks like. Its first axis is its positions."""

    unit: str
    ndim: int
    advice: Callable[[Shape], str]
    """What to pass in place of an array of this shape."""
    has_pairs: bool = False
    """Whether the second axis is one longer than the first, as for heads or the ends of spans."""


class Batch(NamedTuple):
    """An argument's values, and how they divide into items. The core reads it by name."""

    rows: Pieces
    argument: str
    lengths: Array | None
    mask: Array | None
    positions: Shape
    """The leading axes of `rows`; for a list, its total length."""
    entry: Shape
    """The axes after those of the positions, and of their pairs."""
    form: Form
    columns: Names | None
    row_order: RowOrder
    dims: tuple[Any, ...] = ()
    """An xarray's names for its axes."""

    @property
    def shape(self) -> Shape:
        """That of a result with one number for each item."""
        if isinstance(self.rows, list):
            return (len(self.rows),)
        return self.positions[:-1] if self.lengths is None else self.lengths.shape

    def real(self) -> Array | None:
        """True at the positions that are not padding; None if all are."""
        if self.lengths is not None and len(self.positions) == 2:
            return np.arange(self.positions[1]) < self.lengths[:, None]
        return self.mask

    def padded_with(self, filler: int, convert: Convert) -> Convert:
        """`convert`, which takes a missing value in the padding for `filler`."""

        def filled(value: Any, argument: str) -> Array:
            array, real = as_array(value, argument), self.real()
            if (
                real is None
                or array.dtype.kind not in "Of"
                or array.shape[: real.ndim] != real.shape
            ):
                return convert(value, argument)
            is_padding = ~real.reshape(real.shape + (1,) * (array.ndim - real.ndim))
            if not (gaps := missing(array) & is_padding).any():
                return convert(value, argument)
            # Polars and Arrow give integers with gaps as floats.
            items = np.where(gaps, filler, array.astype(object)).ravel().tolist()
            whole = [int(x) if isinstance(x, float) and x.is_integer() else x for x in items]
            return convert(np.array(whole, object).reshape(array.shape), argument)

        return convert if self.lengths is None and self.mask is None else filled

    def check_rows(self, *arguments: tuple[Argument | None, int]) -> None:
        """As `check_row_order`, for arguments with an entry for each position."""
        for given, _ in arguments if self.dims else ():
            if given is not None:
                check_dims(given, self.argument, self.dims)
        check_row_order(*arguments, known=self.row_order)

    def is_listed(self, value: object, ndim: int) -> bool:
        """Whether `value` is a list like `rows`, whose items have `ndim` axes per position."""
        return isinstance(self.rows, list) and bool(self.rows) and is_item_list(value, ndim + 1)

    def per_position(self, given: Argument, ndim: int, convert: Convert) -> Pieces:
        """An argument that has `ndim` axes of its own, after none or all of the positions'."""
        value, argument = given.values, given.name
        if not self.is_listed(value, ndim):
            array = convert(value, argument)
            check_leading_axes(array.shape[: max(array.ndim - ndim, 0)], self.positions, argument)
            return array
        pieces = read_pieces(value, argument, convert, len(self.rows), f"{self.form.unit}s")
        own = next((piece for piece in pieces if piece.ndim > 1), pieces[0]).shape[1:]
        for index, (piece, rows) in enumerate(zip(pieces, self.rows, strict=True)):
            wanted = (len(rows), *own)
            if piece.shape == (0,) and not len(rows):
                pieces[index] = piece.reshape(wanted)
            elif piece.shape != wanted:
                problem = f"has shape {piece.shape}; its {self.form.unit} needs {wanted}"
                raise InputError.about(argument, problem, [index])
        return pieces

    def per_item(
        self,
        given: Argument,
        convert: Convert,
        shape_for: Callable[[Shape], Shape] = tuple,
        broadcasts: bool = True,
    ) -> Pieces:
        """An argument whose shape for an item is `shape_for` that item's own.

        If it `broadcasts`, it may lack the batch axis, and any axis may be 1.
        """
        value, argument = given.values, given.name
        ndim = len(shape_for((1,) * self.form.ndim))

        def checked(array: Array, rows: Array, *index: int) -> Array:
            wanted = self.shape_of(rows, shape_for)
            if array.shape == wanted:
                return array
            if array.shape == (0,) and wanted[0] == 0:
                return array.reshape(wanted)
            sizes = zip(array.shape[::-1], wanted[::-1], strict=False)
            fits = array.ndim in (ndim, len(wanted)) and all(n in (1, full) for n, full in sizes)
            if not (fits and broadcasts):
                needs = f"{self.argument} of shape {rows.shape} need {wanted}"
                raise InputError.about(argument, f"has shape {array.shape}; {needs}", index)
            return array

        if not isinstance(self.rows, list):
            return checked(convert(value, argument), self.rows)
        if broadcasts and not is_item_list(value, ndim):
            array = convert(value, argument)
            if array.ndim <= ndim:
                for rows in self.rows:
                    checked(array, rows)
                return array
        pieces = read_pieces(value, argument, convert, len(self.rows), f"{self.form.unit}s")
        pairs = enumerate(zip(pieces, self.rows, strict=True))
        return [checked(piece, rows, index) for index, (piece, rows) in pairs]

    def read_allowed(self, allowed: Argument, scores: Argument) -> Pieces:
        """Booleans like `scores`, which are the batch's rows. One axis runs along their last."""
        if allowed.is_labelled or allowed.dims:
            self.check_rows((allowed, 1))
            # The sentences of a list have different heads.
            paired = len(scores.items) == len(allowed.items) > 0
            pairs = zip(scores.items, allowed.items, strict=True) if paired else [(scores, allowed)]
            for own, mask in pairs:
                if own.axes:
                    mask.check_names(own.columns, "the last axis of scores")

        def as_flags(value: Any, argument: str) -> Array:
            flags = self.padded_with(False, as_booleans)(value, argument)
            runs_along_last_axis = value is allowed.values and flags.ndim == 1 and flags.size
            return flags[(None,) * (self.form.ndim - 1)] if runs_along_last_axis else flags

        return self.per_item(allowed, as_flags)

    def shape_of(self, rows: Array, shape_for: Callable[[Shape], Shape]) -> Shape:
        """`shape_for` an item of `rows`, after the batch axis if that has one."""
        leading = rows.ndim - self.form.ndim
        return rows.shape[:leading] + shape_for(rows.shape[leading:])

    def laid_out(self, packed: Array) -> Any:
        """A result with an entry for each position, in the layout that the items came in."""
        if not isinstance(self.rows, list):
            return packed
        bounds = accumulate(map(len, self.rows), initial=0)
        return [packed[start:stop] for start, stop in pairwise(bounds)]

    def shaped(self, flat: Array, shape_for: Callable[[Shape], Shape] = tuple) -> Any:
        """Likewise for a flat result, whose shape for an item is `shape_for` that item's own."""
        if not isinstance(self.rows, list):
            return flat.reshape(self.shape_of(self.rows, shape_for))
        shapes = [shape_for(piece.shape) for piece in self.rows]
        starts = accumulate(map(math.prod, shapes), initial=0)
        return [
            np.ndarray(shape, flat.dtype, flat, start * flat.itemsize)
            for shape, start in zip(shapes, starts, strict=False)
        ]


def read_batch(
    given: Argument,
    form: Form,
    lengths: Argument | None = None,
    mask: Argument | None = None,
    entries: Iterable[Shape] = (),
    convert: Convert = for_core,
) -> Batch:
    """Tell the layout of `given`, and check `lengths` and `mask` against it.

    A list of empty items does not tell the shape of an entry, and takes the first of `entries`.
    """
    value, argument = given.values, given.name
    is_list = type(value) is not np.ndarray and is_ragged(value, form.ndim)
    if is_list and lengths is None and mask is None:
        pieces = convert_each(value, argument, convert)
        entry = same_entries(pieces, argument, form.ndim, form.has_pairs, form.advice, entries)
        total, order = sum(map(len, pieces)), check_row_order((given, form.ndim - 1))
        return Batch(
            pieces, argument, None, None, (total,), entry, form, _columns(given, form), order
        )
    if is_list and len(set(map(length_hint, value))) > 1:
        raise InputError.about(
            argument,
            f"is a list of {form.unit}s of different lengths, which takes no lengths or mask; "
            "leave the unwanted positions out of each, or pad them into one array",
        )
    rows = convert(value, argument)
    shape, axes = rows.shape, rows.ndim - form.ndim + 1
    if axes not in (1, 2) or (form.has_pairs and shape[axes] != shape[axes - 1] + 1):
        others = "" if form.has_pairs else ", their rows end to end with lengths="
        raise InputError.about(
            argument,
            f"has shape {shape}; {form.advice(shape)}. For several {form.unit}s, pass a padded "
            f"batch{others}, or a list of them",
        )
    positions, entry = shape[:axes], shape[axes + form.has_pairs :]
    if lengths is None and mask is None and not (given.axes or given.items):
        return Batch(rows, argument, None, None, positions, entry, form, None, {}, given.dims)
    if lengths is not None and mask is not None:
        raise InputError.about("mask", "comes with lengths; pass only one of the two")
    along_first_axis = ((mask, 0),) if axes == 1 else ((lengths, 0), (mask, 1))
    order = check_row_order((given, form.ndim - 1), *along_first_axis)
    return Batch(
        rows,
        argument,
        None if lengths is None else _read_lengths(lengths, positions, form),
        None if mask is None else _read_mask(mask, positions),
        positions,
        entry,
        form,
        _columns(given, form),
        order,
        given.dims,
    )


def _columns(given: Argument, form: Form) -> Names | None:
    """The names of the last axis, if that is an entry's."""
    return given.columns if form.ndim > 1 + form.has_pairs else None


def _read_lengths(lengths: Argument, positions: Shape, form: Form) -> Array:
    array, is_packed = lengths.integers(), len(positions) == 1
    if is_packed and form.has_pairs:
        raise InputError.about(
            "lengths", f"comes with one {form.unit}; pass a padded batch with it"
        )
    if array.ndim != 1 or not (is_packed or len(array) == positions[0]):
        raise InputError.about(
            "lengths", f"has shape {array.shape}; pass one length for each {form.unit}"
        )
    longest = positions[-1]
    # As unsigned numbers, the negative ones are the largest.
    if array.size and (unsigned := array.view(np.uint64)).max() > longest:
        counting = ", counting the words but not the root or an end" * form.has_pairs
        require(unsigned <= longest, array, "lengths", f"use 0 to {longest}{counting}")
    if is_packed and array.sum() != longest:
        raise InputError.about(
            "lengths",
            f"sums to {array.sum()}, but there are {longest} packed rows; make them agree, or "
            "pass a padded batch",
        )
    return array


def _read_mask(mask: Argument, positions: Shape) -> Array:
    array = mask.array()
    if array.shape[-1:] != positions[-1:]:
        raise InputError.about(
            "mask", f"has shape {array.shape}; pass {positions}, with an entry for each position"
        )
    check_leading_axes(array.shape[:-1], positions[:-1], "mask")
    array = as_mask(array)
    return array if array.shape == positions else np.broadcast_to(array, positions)
