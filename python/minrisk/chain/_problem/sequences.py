"""A batch of sequences, and the labels that each position allows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._base import InputError, Names, Shape
from ..._inputs import (
    Argument,
    Batch,
    Form,
    Pieces,
    as_booleans,
    check_classes,
    is_list_of,
    read_batch,
)
from ...constraints import Automaton


def _advice(shape: Shape) -> str:
    binary = "; for P(class 1) alone, minrisk.estimate.from_binary makes that" * (len(shape) == 1)
    return f"pass a sequence as (T, K), with a row for each position{binary}"


SEQUENCE = Form("sequence", 2, _advice)


def read_sequences(
    given: Argument,
    kind: str,
    lengths: Argument | None,
    mask: Argument | None,
    sized: tuple[Any, ...] = (),
) -> Batch:
    """An empty list takes its number of classes from the first of `sized` that tells it."""
    sequences = read_batch(given, SEQUENCE, lengths, mask, sized and last_axes(sized))
    check_classes(sequences.entry[0], kind, given.name)
    return sequences


def read_allowed(
    sequences: Batch, allowed: Argument | None, count: int, names: Names | None
) -> Pieces | None:
    """A mask over `count` labels or actions, for all positions or for each."""
    if allowed is None:
        return None
    if allowed.is_labelled or allowed.dims:
        allowed.check_names(names, "the labels")
        sequences.check_rows((allowed, 1))
    pieces = sequences.per_position(allowed, 1, sequences.padded_with(False, as_booleans))
    shape = own_shape(pieces)
    if shape[-1:] != (count,):
        raise InputError.about("allowed", f"has shape {shape}; give its last axis {count} entries")
    return pieces


def own_shape(pieces: Pieces) -> Shape:
    """The shape of an array, or of a list's first piece."""
    return pieces[0].shape if isinstance(pieces, list) else pieces.shape


def last_axes(arguments: tuple[Any, ...]) -> Iterator[Shape]:
    for given in arguments:
        value = given.values if isinstance(given, Argument) else given
        while isinstance(value, list | tuple) and value and not is_list_of(value, 0):
            value = value[0]
        if isinstance(value, Automaton):
            yield (value.n_labels,)
        elif isinstance(value, list | tuple):
            yield from [(len(value),)] * bool(value)
        else:
            yield from ((size,) for size in getattr(value, "shape", ())[-1:] if size)
