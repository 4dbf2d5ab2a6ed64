"""Checks the arguments of a chain posterior, for both twins."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._base import Array, Best, InputError, Names, as_flag
from ..._inputs import (
    Argument,
    Batch,
    KeptArguments,
    Pieces,
    check_kind,
    check_same_order,
    is_ready,
)
from ...constraints import Automaton
from .durations import Durations, read_durations
from .sequences import SEQUENCE, read_allowed, read_sequences
from .transitions import SparseRows, read_transitions

_KINDS = frozenset({"kind", "transition_kind"})


class Inputs(NamedTuple):
    """The arguments of a `Posterior`, each read by itself."""

    emissions: Argument
    transitions: Argument | None
    kind: str
    transition_kind: str
    start: Argument | None
    end: Argument | None
    lengths: Argument | None
    mask: Argument | None
    allowed: Argument | None
    durations: Argument | None
    open_ends: bool
    given: Automaton | None


def read_inputs(
    emissions: object,
    transitions: object = None,
    kind: str = "probs",
    transition_kind: str = "probs",
    start: object = None,
    end: object = None,
    lengths: object = None,
    mask: object = None,
    allowed: object = None,
    given: Automaton | None = None,
    durations: object = None,
    open_ends: bool = False,
    argument: str = "emissions",
) -> Inputs:
    return Inputs(
        Argument(emissions, argument),
        None if transitions is None else Argument(transitions, "transitions"),
        kind,
        transition_kind,
        None if start is None else Argument(start, "start"),
        None if end is None else Argument(end, "end"),
        None if lengths is None else Argument(lengths, "lengths"),
        None if mask is None else Argument(mask, "mask"),
        None if allowed is None else Argument(allowed, "allowed"),
        None if durations is None else Argument(durations, "durations"),
        open_ends,
        given,
    )


class Model(NamedTuple):
    """A posterior whose shapes and names agree. The core reads it by name."""

    sequences: Batch
    kind: str
    classes: int
    transitions: Pieces | SparseRows | None
    transition_kind: str
    start: Array | None
    end: Array | None
    allowed: Pieces | None
    given: Automaton | None
    labels: Names | None
    durations: Durations | None = None

    def as_best(self, actions: Array, scores: Any) -> Best:
        return Best(self.sequences.laid_out(actions), scores, self.classes, self.labels)

    def as_marginals(self, marginals: Array) -> Any:
        return self.sequences.laid_out(marginals)


class Arguments(KeptArguments[Inputs]):
    """What the posteriors of both twins are made from."""

    __slots__ = ()

    def __init__(
        self,
        emissions: object,
        transitions: object = None,
        *,
        kind: str = "probs",
        transition_kind: str = "probs",
        start: object = None,
        end: object = None,
        lengths: object = None,
        mask: object = None,
        allowed: object = None,
        given: Automaton | None = None,
        durations: object = None,
        open_ends: bool = False,
        copy: bool = True,
    ) -> None:
        inputs = read_inputs(
            emissions,
            transitions,
            kind,
            transition_kind,
            start,
            end,
            lengths,
            mask,
            allowed,
            given,
            durations,
            open_ends,
        )
        # Shapes and names fail here. Values are checked by the call that reads them.
        read_model(inputs)
        self._keep(inputs, copy)

    def _model(self) -> Model:
        return read_model(self._inputs)

    def __repr__(self) -> str:
        model = self._model()
        return f"Posterior(positions={model.sequences.positions}, labels={model.classes})"


def read_model(inputs: Inputs, given_as: str = "given", sized: tuple[object, ...] = ()) -> Model:
    """Check `inputs`. `sized` are the call's other arguments that have an axis of labels."""
    emissions, transitions, kind, transition_kind, start, end, lengths, mask, allowed = inputs[:9]
    given = inputs.given
    if transitions is not None and isinstance(transitions.values, Automaton):
        raise InputError.about("transitions", f"is a constraint; pass it as {given_as}=")
    # Only a list can leave the number of labels untold.
    is_array = type(emissions.values) is np.ndarray
    sized = () if is_array else (transitions, start, end, given, allowed, *sized)
    sequences = read_sequences(emissions, kind, lengths, mask, sized)
    check_kind(transition_kind, "transition_kind")
    classes, labels = sequences.entry[0], sequences.columns
    if given is not None:
        check_automaton(given, given_as, classes, labels, "labels")
        labels = labels or given._names
    if transitions is not None and transitions.is_labelled:
        names = transitions.columns or transitions.names(-2)
        check_same_order(transitions.names(-2), names, "transitions", "its columns")
        transitions.check_names(labels, "the labels")
        check_same_order(names, labels, "transitions", "the labels")
        labels = labels or names
    for factor in (start, end, allowed):
        if factor is not None and labels is None:
            # An index of numbers is not taken for names: integer labels would become ambiguous.
            names = factor.columns
            labels = names if names and all(isinstance(name, str) for name in names) else None
    model = Model(
        sequences,
        kind,
        classes,
        None if transitions is None else read_transitions(transitions, transition_kind, sequences),
        transition_kind,
        None if start is None else _read_factor(start, classes, labels),
        None if end is None else _read_factor(end, classes, labels),
        None if allowed is None else read_allowed(sequences, allowed, classes, labels),
        given,
        labels,
    )
    if inputs.durations is None and inputs.open_ends is False:
        return model
    return model._replace(
        durations=read_durations(
            inputs.durations, inputs.open_ends, model.transitions, classes, labels
        )
    )


def check_automaton(
    automaton: object, argument: str, count: int, names: Names | None, what: str
) -> None:
    """`automaton` must be one, over the `count` labels or actions that `what` calls them."""
    if not isinstance(automaton, Automaton):
        raise InputError.about(
            argument, f"is a {type(automaton).__name__}; build one with minrisk.constraints"
        )
    if automaton.n_labels != count:
        remedy = "build it over the same ones"
        if what == "actions" and automaton.n_labels < count:
            remedy += ", or add a reject action to it with .with_wildcard()"
        raise InputError.about(
            argument, f"has {automaton.n_labels} symbols, but there are {count} {what}; {remedy}"
        )
    check_same_order(automaton._names, names, argument, f"the {what}")


def _read_factor(factor: Argument, classes: int, labels: Names | None) -> Array:
    array = factor.for_core()
    if array.shape != (classes,):
        raise InputError.about(
            factor.name, f"has shape {array.shape}; for {classes} labels, pass {(classes,)}"
        )
    factor.check_names(labels, "the labels")
    return array


def plain_model(
    emissions: object, transitions: object, constraint: object, options: dict[str, Any]
) -> Model | None:
    """What `read_model` makes of plain arrays that fit, with no option but their kinds; else None.

    Reading arguments in general takes as long as decoding a sentence.
    """
    if not (is_ready(emissions) and options.keys() <= _KINDS and emissions.ndim in (2, 3)):
        return None
    positions, classes = emissions.shape[:-1], emissions.shape[-1]
    is_square = is_ready(transitions) and transitions.shape == (classes, classes)
    given = (
        constraint if isinstance(constraint, Automaton) and constraint.n_labels == classes else None
    )
    if classes < 2 or given is not constraint or not (is_square or transitions is None):
        return None
    kind, transition_kind = options.get("kind", "probs"), options.get("transition_kind", "probs")
    check_kind(kind)
    check_kind(transition_kind, "transition_kind")
    batch: tuple[Any, ...] = (
        emissions,
        "emissions",
        None,
        None,
        positions,
        (classes,),
        SEQUENCE,
        None,
        {},
        (),
    )
    labels = None if given is None else given._names
    rest = (kind, classes, transitions, transition_kind, None, None, None, given, labels, None)
    # The constructors of named tuples are Python functions.
    return tuple.__new__(Model, (tuple.__new__(Batch, batch), *rest))


def viterbi_inputs(
    emissions: object, transitions: object, constraint: Automaton | None, options: dict[str, Any]
) -> Inputs:
    if "given" in options:
        raise InputError.about("given", "belongs to Posterior; viterbi calls it constraint=")
    if "copy" in options:  # Nothing is kept, so nothing is copied.
        as_flag(options.pop("copy"), "copy")
    for option in options:
        if option not in Inputs._fields:
            raise TypeError(
                f"viterbi() got an unexpected keyword argument {option!r}; its options are "
                f"{', '.join(Inputs._fields[2:-1])}"
            )
    options["given"] = constraint
    return read_inputs(emissions, transitions, **options)
