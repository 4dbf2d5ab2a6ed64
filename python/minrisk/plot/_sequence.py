"""One sequence's marginals, under its likeliest and its least risky path."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import chain
from .._base import Array, Best, Decision, InfeasibleError, InputError, Labels, Names
from .._inputs import Batch, first_leaf, marks_infeasible
from ..chain._problem import read_model
from ..losses._loss import Loss
from ._canvas import ABOVE, PLAIN, axes, legend, shade

_MOST_MARKERS = 60
_MOST_TICKS = 30


def sequence(
    post: chain.Posterior,
    loss: object,
    *,
    index: int = 0,
    labels: Labels | None = None,
    ax: Axes | None = None,
    **decode_options: Any,
) -> Axes:
    """Show one sequence's marginals, with its likeliest path and its path of least risk.

    An action that is not a label, such as a rejection, gets a row of its own.

    Parameters
    ----------
    post : chain.Posterior
        In any layout.
    loss : "hamming", array-like or Loss
    index : int
        The sequence to show.
    labels : list or mapping, optional
        The labels' names, if neither the posterior nor the loss has them.
    ax : Axes, optional
        By default, those of a new figure.
    **decode_options
        For `chain.decode`. They describe the whole batch.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import minrisk.plot
    >>> bio = mr.constraints.tagging(["O", "B", "I"])
    >>> post = mr.chain.Posterior([[0.5, 0.4, 0.1], [0.2, 0.1, 0.7]], given=bio)
    >>> [tick.get_text() for tick in minrisk.plot.sequence(post, "hamming").get_yticklabels()]
    ['O', 'B', 'I']
    """
    if not isinstance(post, chain.Posterior):
        raise InputError.about(
            "post", f"is a {type(post).__name__}; pass minrisk.chain.Posterior(emissions)"
        )
    sequences = read_model(post._inputs).sequences
    number, part = locate(sequences, index)
    # Only the sequence that is shown has to be feasible.
    marks = marks_infeasible(decode_options.pop("on_infeasible", "raise"))
    decision = chain.decode(post, loss, on_infeasible="mark", **decode_options)
    best = post.best(on_infeasible="mark")
    if not (best if marks else decision).feasible.reshape(-1)[number]:
        problem = "has no feasible path to show; relax its constraints, or pass another index"
        raise InfeasibleError.about("sequence", problem, [number])
    likeliest, safest = best.action[part], decision.action[part]
    real = np.flatnonzero(likeliest >= 0)
    if not len(real):
        raise InputError.about("index", f"is {index}, which is an empty sequence; pass another")
    names, row_of = _rows(best, decision, first_leaf(loss), labels, sequences.entry[0])
    marginals = post.marginals(on_infeasible="mark")[part]

    ax = axes(ax)
    shades = np.where(likeliest >= 0, marginals.T, np.nan)[:, real[0] : real[-1] + 1]
    extent = (real[0] - 0.5, real[-1] + 0.5, sequences.entry[0] - 0.5, -0.5)
    shade(ax, shades, extent, "marginal probability")
    entries = [(_draw_path(ax, real, likeliest[real] - 0.1, "black", "o"), "likeliest")]
    if safest[real[0]] >= 0:
        line = _draw_path(ax, real, row_of[safest[real]] + 0.1, "darkorange", "D")
        entries.append((line, "least risk"))
    legend(ax, entries, **ABOVE)
    if len(names) > sequences.entry[0]:
        ax.axhline(sequences.entry[0] - 0.5, color="grey", linewidth=0.8)
    ticks = range(0, len(names), math.ceil(len(names) / _MOST_TICKS))
    ax.set_yticks(ticks, [str(names[row]) for row in ticks], **PLAIN)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlim=extent[:2], ylim=(len(names) - 0.5, -0.5), xlabel="position")
    return ax


def locate(sequences: Batch, index: object) -> tuple[int, int | slice]:
    """The sequence's number, and what picks it out of a result."""
    is_packed = not isinstance(sequences.rows, list) and len(sequences.positions) == 1
    lengths = sequences.positions if sequences.lengths is None else sequences.lengths
    count = len(lengths if is_packed else sequences.rows)
    if isinstance(index, bool) or not isinstance(index, int | np.integer):
        raise InputError.about("index", f"is {index!r}; pass an integer")
    if not -count <= index < count:
        raise InputError.about(
            "index", f"is {index}, but the number of sequences is {count}; pass a lower one"
        )
    number = int(index) % count
    if not is_packed:
        return number, number
    start = int(np.sum(lengths[:number]))
    return number, slice(start, start + int(lengths[number]))


def _rows(
    best: Best, decision: Decision, loss: object, labels: Labels | None, classes: int
) -> tuple[list[Any], Array]:
    """The name of each row of the picture, and the row of each action."""
    actions: Names | None = getattr(loss, "_action_names", None)
    truths = loss._label_names if isinstance(loss, Loss) else None
    known = best._names or truths
    shown = known if labels is None else Best(None, None, classes, known)._checked_names(labels)
    count = decision._count or classes
    if actions is None and count == classes:
        return list(shown or decision._names or range(classes)), np.arange(classes)
    names: list[Any] = list(shown or range(classes))
    row_of = {name: row for row, name in enumerate(known or names)}
    if truths is None:
        row_of |= {row: row for row in range(classes)}
    rows = []
    for action in actions or decision._names or [f"action {index}" for index in range(count)]:
        if action not in row_of:
            row_of[action] = len(names)
            names.append(action)
        rows.append(row_of[action])
    return names, np.array(rows)


def _draw_path(ax: Axes, positions: Array, rows: Array, colour: str, marker: str) -> Any:
    shape = marker if len(positions) <= _MOST_MARKERS else ""
    return ax.plot(positions, rows, color=colour, marker=shape, ms=5, drawstyle="steps-mid")[0]
