"""Checks what a prediction costs and what it may be, for both twins."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._base import Array, InputError, Names
from ..._inputs import Argument, for_core
from ...losses._fit import FittedLoss, fit_loss, named_after
from ...losses._loss import Block
from .model import Arguments, Inputs, Model, read_inputs, read_model
from .sequences import own_shape


class Costs(NamedTuple):
    """What a prediction costs. The core reads it by name."""

    blocks: Any
    switch_cost: Array | None
    from_marginals: bool
    """Whether the model's rows are the marginals themselves."""


def keeps_to_support(
    support: object, has_posterior: bool, actions_are_labels: bool, constraint: object
) -> bool:
    """Resolve the `support` argument."""
    if support is not None and not isinstance(support, bool | np.bool_):
        raise InputError.about("support", f"is {support!r}; use True, False or None")
    if not has_posterior:
        return False
    if actions_are_labels:
        return support is None or bool(support)
    if support or (support is None and constraint is None):
        raise InputError.about(
            "support",
            "cannot be kept, since the loss's actions are not the posterior's labels; pass a "
            "constraint over the actions (given.with_wildcard() adds a reject action), or "
            "support=False for no restriction",
        )
    return False


def read_switch_cost(switch_cost: object, actions: int, names: Names | None) -> Array | None:
    if switch_cost is None:
        return None
    given = Argument(switch_cost, "switch_cost")
    given.check_names(names, "the actions")
    given.check_names(names or given.columns, "the actions", axis=-2)
    costs = given.finite()
    if costs.shape not in ((), (actions, actions)):
        raise InputError.about(
            "switch_cost", f"has shape {costs.shape}; pass a number or ({actions}, {actions})"
        )
    return costs


def read_problem(
    posterior: object,
    kind: str,
    lengths: object,
    mask: object,
    loss: Argument,
    switch_cost: object,
    constraint: object = None,
    allowed: Argument | None = None,
) -> tuple[Inputs, Model, FittedLoss, Costs]:
    """`posterior` is a `Posterior`, or bare marginals, which then stand as its emissions."""
    if isinstance(posterior, Arguments):
        refuse_layout_options(kind, lengths, mask)
        inputs = posterior._inputs
    else:
        inputs = read_inputs(posterior, kind=kind, lengths=lengths, mask=mask, argument="posterior")
    model = read_model(inputs, sized=(loss, constraint, allowed, switch_cost))
    fitted = _fit_chain_loss(loss, model)
    if loss.is_labelled or loss.dims:
        model.sequences.check_rows((loss, 0), (allowed, 1))
    costs = Costs(
        fitted.blocks,
        read_switch_cost(switch_cost, fitted.actions, fitted.names),
        from_marginals=not isinstance(posterior, Arguments),
    )
    return inputs, model, fitted, costs


def refuse_layout_options(kind: object, lengths: object, mask: object) -> None:
    for argument, is_set in (
        ("kind", not isinstance(kind, str) or kind != "probs"),
        ("lengths", lengths is not None),
        ("mask", mask is not None),
    ):
        if is_set:
            raise InputError.about(
                argument, "describes bare marginals; with a Posterior, pass it to the Posterior"
            )


def _fit_chain_loss(loss: Argument, model: Model) -> FittedLoss:
    sequences = model.sequences
    tables = None
    if sequences.is_listed(loss.values, 2):
        tables = sequences.per_position(loss, 2, for_core)
        # One table stands for the rest, which have its shape.
        loss = Argument(named_after(loss, np.broadcast_to(0.0, own_shape(tables)[1:])), "loss")
    fitted = fit_loss(
        loss,
        sequences.positions,
        model.classes,
        zero_one_name="hamming",
        argument=sequences.argument,
        columns=sequences.columns,
        labels=model.labels,
    )
    return fitted if tables is None else fitted._replace(blocks=[Block("dense", tables)])  # type: ignore[arg-type]
