"""Calls on chains."""

from __future__ import annotations

from typing import Any

import minrisk as mr
import numpy as np

from .call import Call
from .draw import Draw
from .losses import class_loss
from .sequences import Sequences, constraint


def viterbi(draw: Draw) -> Call:
    # Enough labels to prune among, or to take their logarithms in vectors.
    is_wide = not (draw.medium or draw.large) and draw.chance(0.04)
    model = Sequences(draw, draw.pick([9, 12, 17, 24, 32, 33, 40]) if is_wide else None).model()
    model |= {"constraint": model.pop("given", None), "on_infeasible": draw.on_infeasible()}
    return Call((), model, draw.ties)


def best(draw: Draw) -> Call:
    return marginals(draw)._replace(exact_ties=draw.ties)


def marginals(draw: Draw) -> Call:
    return Call((_posterior(Sequences(draw)),), {"on_infeasible": draw.on_infeasible()})


def top_k(draw: Draw) -> Call:
    call = best(draw)
    return call._replace(args=(*call.args, draw.pick([0, 1, 2, 2, 3, 3, 5])))


def log_partition(draw: Draw) -> Call:
    return Call((_posterior(Sequences(draw)),), {})


def log_prob(draw: Draw) -> Call:
    sequences = Sequences(draw)
    posterior = _posterior(sequences)
    paths = sequences.paths(sequences.labels)
    if sequences.layout in ("lengths", "mask", "padded") and draw.chance(0.3):
        paths = np.stack([np.asarray(paths), np.asarray(sequences.paths(sequences.labels))], 1)
    return Call((posterior, paths), {})


def decode(draw: Draw) -> Call:
    sequences = Sequences(draw)
    posterior, loss, actions, options = _problem(draw, sequences)
    is_bare = not isinstance(posterior, mr.chain.Posterior)
    if draw.chance(0.4):
        options["constraint"] = constraint(draw, actions)
    if draw.chance(0.25):
        options["allowed"] = sequences.allowed(actions)
    keeps = actions == sequences.labels or draw.bad
    options["support"] = draw.pick([None, None, True, False]) if keeps else False
    options["on_infeasible"] = draw.on_infeasible()
    return Call((posterior, loss), options, draw.ties and is_bare)


def risk(draw: Draw) -> Call:
    sequences = Sequences(draw)
    posterior, loss, actions, options = _problem(draw, sequences)
    # Beside names that are numbers, an index would be ambiguous.
    names = getattr(loss, "actions", ())
    by_name = names and isinstance(names[0], float)
    return Call((posterior, sequences.paths(names if by_name else actions), loss), options)


def _posterior(sequences: Sequences) -> mr.chain.Posterior:
    return mr.chain.Posterior(**sequences.model())


def _problem(draw: Draw, sequences: Sequences) -> tuple[Any, Any, int, dict[str, Any]]:
    """A posterior or bare marginals, a loss, its number of actions, and the options."""
    labels, options = sequences.labels, {}
    if draw.chance(0.2 if draw.ties else 0.6):
        posterior = _posterior(sequences)
    else:
        kind = draw.kind("probs") if labels > 1 else "probs"
        posterior, options = sequences.rows(kind), {"kind": kind, **sequences.options}
    actions = labels if draw.chance(0.7) else draw.between(1, 4)
    if labels < 10 and draw.chance(0.12):
        tables = draw.recast(draw.costs((sequences.total, actions, labels)))
        loss = sequences.laid_out(draw.spoiled(tables, np.nan, np.inf))
    else:
        loss, actions = class_loss(draw, sequences.positions, labels, actions, "hamming")
    if draw.chance(0.35):
        options["switch_cost"] = draw.costs(draw.pick([(), (actions, actions)]))
    return posterior, loss, actions, options
