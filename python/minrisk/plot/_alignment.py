"""One sequence's frames, under the path of its target."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .. import ctc
from .._base import Array, InfeasibleError, InputError
from .._inputs import as_floats
from ..ctc._problem import Model, check_posterior, read_model
from ._canvas import PLAIN, axes, shade
from ._sequence import locate

_MOST_ROWS = 40
_MOST_WORDS = 25


def alignment(
    post: ctc.Posterior,
    targets: object,
    *,
    index: int = 0,
    ax: Axes | None = None,
    **align_options: Any,
) -> Axes:
    """Show one sequence's frames, with the best path of its target, and its words above them.

    There is a row for each token of the path, and for each that some frame prefers. Past 40 rows
    or 25 words, only some are named.

    Parameters
    ----------
    post : ctc.Posterior
        In any layout.
    targets : text, indices, or a result
        As for `ctc.Posterior.align`.
    index : int
        The sequence to show.
    ax : Axes, optional
        By default, those of a new figure.
    **align_options
        `wildcard` and `free_ends`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import minrisk.plot
    >>> vocab = mr.ctc.Vocabulary("-ab", blank="-")
    >>> post = mr.ctc.Posterior([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.3, 0.3, 0.4]], vocab)
    >>> [tick.get_text() for tick in minrisk.plot.alignment(post, "ab").get_yticklabels()]
    ['-', 'a', 'b']
    """
    model = read_model(check_posterior(post))
    number, part = locate(model.sequences, index)
    # Only the sequence that is shown has to be feasible.
    align_options["on_infeasible"] = "mark"
    aligned = post.align(targets, **align_options)
    if not np.ravel(aligned.feasible)[number]:
        problem = "has no path for its target; check that the text belongs to it"
        raise InfeasibleError.about("sequence", problem, [number])
    path = aligned.path[part]
    if not len(real := np.flatnonzero(path >= 0)):
        raise InputError.about("index", f"is {index}, which is an empty sequence; pass another")
    probs = _probs(model, post._inputs.emissions.values[part], real)
    shown = list(dict.fromkeys([model.blank, *path[real].tolist(), *probs.argmax(1).tolist()]))
    shades = np.full((len(shown), real[-1] + 1), np.nan)
    shades[:, real] = probs[:, shown].T

    ax = axes(ax)
    extent = (0, real[-1] + 1, len(shown) - 0.5, -0.5)
    shade(ax, shades, extent, "probability")
    rows = [*map({token: row for row, token in enumerate(shown)}.__getitem__, path[real].tolist())]
    ax.plot(real + 0.5, rows, linestyle="", marker="o", ms=3, color="darkorange", label="path")
    _name_words(ax, aligned.words[aligned.words["sequence"] == number])
    ticks = range(0, len(shown), math.ceil(len(shown) / _MOST_ROWS))
    ax.set_yticks(ticks, [model.vocab.tokens[shown[row]] for row in ticks], **PLAIN)
    ax.set(xlim=(real[0], extent[1]), ylim=extent[2:], xlabel="frame")
    return ax


def _probs(model: Model, emissions: Any, real: Array) -> Array:
    values = as_floats(emissions, "emissions")[real].astype(float)
    top = values.max(1, keepdims=True)
    with np.errstate(over="ignore"):
        weights = np.exp(values - top) if model.kind == "logits" else values.clip(0) / top
    weights[:, model.blank] += weights[:, model.ignored].sum(1)
    weights[:, model.ignored] = 0
    probs: Array = weights / weights.sum(1, keepdims=True)
    return probs


def _name_words(ax: Axes, words: Array) -> None:
    top = ax.get_xaxis_transform()
    for _, start, stop, text in words[:: math.ceil(len(words) / _MOST_WORDS) or 1].tolist():
        ax.axvspan(start, stop, color="grey", alpha=0.12, linewidth=0)
        place: dict[str, Any] = {"transform": top, "rotation": 45, "rotation_mode": "anchor"}
        ax.text(
            (start + stop) / 2,
            1.01,
            text if len(text) < 30 else f"{text[:27]}...",
            **place,
            **PLAIN,
        )
