"""Plots that judge probabilities against held-out truths."""

from __future__ import annotations

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._arrays import Array, as_count
from .._errors import InputError
from .._flat import decode, risk
from .._labels import Names
from .._loss import Loss, deciding_actions
from .._loss_intake import as_loss
from .._observed import check_by
from ..estimate._calibrate import _read_truth
from ..estimate._table import Table, read_table
from ..evaluate import cost
from ..losses import zero_one
from ._canvas import ABOVE, PLAIN, axes, legend

_Z_95 = 1.959964


def coverage(
    probs: object,
    loss: object,
    *,
    truth: object,
    kind: str = "probs",
    by: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the mean cost against the share of rows that are rejected, the riskiest first.

    The cost is that of the rows kept. If the loss has a reject action it is that of all
    rows, rejections included, and a dot marks the share that `decode` rejects. A dashed line is
    the cost that the probabilities expect. Rows that tie are rejected together.

    Parameters
    ----------
    probs : array-like or data frame, shape (..., K)
    loss : Loss, array-like or "exact"
        It may differ by row.
    truth : array-like
        Each row's true label, by name or as an index into the loss's labels.
    kind : {"probs", "logits", "weights"}
    by : {"index", "name"}, optional
        What integers in `truth` are. Needed if the names are integers other than 0..K-1.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import minrisk.plot
    >>> ax = minrisk.plot.coverage([[0.9, 0.1], [0.6, 0.4]], "exact", truth=[0, 1])
    >>> ax.lines[0].get_xydata().tolist()
    [[0.0, 0.5], [0.5, 0.0]]
    """
    table = _read(probs, kind)
    is_exact = isinstance(loss, str) and loss == "exact"
    given = zero_one(table.names or table.classes) if is_exact else as_loss(loss)
    decides = deciding_actions(given)
    kept = decode(probs, given, allowed=decides, kind=kind)
    labels = _truths(table, truth, given._label_names or table.names, by)
    costs = _real_and_expected(given, labels, *kept)
    if decides.all():
        shares, means = _cost_of_rest(costs)
        chosen = None
    else:
        rejected = decode(probs, given, allowed=~decides, kind=kind)
        shares, means, chosen = _cost_of_all(costs, _real_and_expected(given, labels, *rejected))

    ax = axes(ax)
    (real,) = ax.plot(shares, means[0], marker="o" if len(shares) == 1 else "")
    (expected,) = ax.plot(shares, means[1], color=real.get_color(), linestyle="--", linewidth=1)
    entries: list[tuple[Artist, object]] = [(real, "observed"), (expected, "expected")]
    if chosen is not None:
        (dot,) = ax.plot(shares[chosen], means[0, chosen], "o", color="black", clip_on=False)
        entries.append((dot, f"least risk: {shares[chosen]:.1%} rejected"))
    legend(ax, entries, **ABOVE)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    what = "the rows kept" if chosen is None else "all rows, rejections included"
    ax.set(xlim=(0, 1), xlabel="share rejected", ylabel=f"mean cost of {what}")
    return ax


def reliability(
    probs: object,
    *,
    truth: object,
    kind: str = "probs",
    bins: int = 10,
    by: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show how often things happen against the probability that they were given.

    With two classes the event is the second class; with more, that the likeliest class is right.
    Each bin that has rows gives a point, with its 95% Wilson interval.

    Parameters
    ----------
    probs : array-like, data frame, or a list of sequences
    truth : array-like, or a list of sequences
        Each row's true label, by index or by a data frame's column name.
    kind : {"probs", "logits", "weights"}
    bins : int
        The number of bins, of equal width.
    by, ax
        As in `coverage`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import minrisk.plot
    >>> ax = minrisk.plot.reliability([[0.25, 0.75]] * 4, truth=[1, 0, 0, 1])
    >>> ax.lines[0].get_xydata().tolist()
    [[0.75, 0.5]]
    """
    bins = as_count(bins, "bins", least=1)
    table = _read(probs, kind)
    labels = _truths(table, truth, table.names, by)
    if table.classes == 2:
        name = table.names[1] if table.names else "class 1"
        said, happened = risk(table.values, [[0, 1]], kind=kind), labels == 1
        x_label, y_label = f"predicted P({name})", f"observed share of {name}"
    else:
        top, error = decode(table.values, "exact", kind=kind)
        said, happened = 1 - error, labels == top
        x_label, y_label = "predicted probability of the likeliest class", "observed accuracy"
    place = np.clip(np.floor(np.ravel(said) * bins), 0, bins - 1)
    _, member, counts = np.unique(place, return_inverse=True, return_counts=True)
    x, y = (np.bincount(member, np.ravel(values)) / counts for values in (said, happened))

    ax = axes(ax)
    (points,) = ax.plot(x, y, "o-", markersize=4, clip_on=False)
    ax.vlines(x, *_wilson(y, counts), color=points.get_color(), linewidth=1)
    (diagonal,) = ax.plot([0, 1], [0, 1], color="grey", linestyle=":", zorder=1)
    entries = [(points, "observed, with 95% interval"), (diagonal, "calibrated")]
    legend(ax, entries, **ABOVE)
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    ax.set_xlabel(x_label, **PLAIN)
    ax.set_ylabel(y_label, **PLAIN)
    return ax


def _read(probs: object, kind: str) -> Table:
    table = read_table(probs, "probs", kind)
    if not table.values.size:
        raise InputError.about("probs", "has no rows; pass some held-out data")
    table.check(kind)
    return table


def _truths(table: Table, truth: object, names: Names | None, by: str | None) -> Array:
    check_by(by)
    return _read_truth(table._replace(names=names), truth, table.layout.read_mask(None), by)


def _real_and_expected(loss: Loss, truth: Array, action: Array, risks: Array) -> Array:
    """Each row's two costs, of shape (2, N)."""
    real = cost(truth=truth, action=action, loss=loss, by="index")
    return np.stack([np.ravel(real), np.ravel(risks)])


def _cost_of_rest(costs: Array) -> tuple[Array, Array]:
    """The shares that can be rejected, and the mean costs of the other rows."""
    order, counts = _ranked(costs[1])
    rows = len(order)
    return counts[:-1] / rows, _tail_sums(costs[:, order])[:, counts[:-1]] / (rows - counts[:-1])


def _cost_of_all(kept: Array, rejected: Array) -> tuple[Array, Array, int]:
    """The shares, the mean costs of all rows, and which of them has the least risk."""
    saving = kept[1] - rejected[1]
    order, counts = _ranked(saving)
    heads = _tail_sums(rejected[:, order[::-1]])[:, ::-1]
    totals = (heads + _tail_sums(kept[:, order]))[:, counts]
    return counts / len(order), totals / len(order), int(counts.searchsorted((saving > 0).sum()))


def _ranked(urgency: Array) -> tuple[Array, Array]:
    """The rows, most urgent first, and each count of them that splits no tie."""
    order = np.argsort(-urgency, kind="stable")
    return order, np.flatnonzero(np.r_[True, np.diff(urgency[order]) != 0, True])


def _tail_sums(costs: Array) -> Array:
    """The sum from each column on, and a last column of zeros."""
    return np.pad(np.cumsum(costs[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))


def _wilson(share: Array, count: Array) -> tuple[Array, Array]:
    pull = _Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return centre - half, centre + half
