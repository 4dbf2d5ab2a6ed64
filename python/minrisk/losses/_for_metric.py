"""Frank-Wolfe over expected confusion matrices: the loss table that serves a metric.

    for start in (argmax, the inverse class shares):
        confusion = that of the start
        repeat:
            table = the metric's gradient at confusion
            vertex = the confusion of decoding every row under table
            confusion = the best point on the line from confusion to vertex
        until that adds next to nothing
    return the table whose own vertex scored best

The gradient is a gain for each action under each truth, so decoding is the linear step. The points
between vertices are random mixtures of tables, which nobody wants to serve; they only steer the
search. For a ratio of two sums the best point is always the vertex. That is Dinkelbach's method,
which ends at the optimum from any start.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Labels, Names
from .._inputs import Argument
from ._loss import Block
from ._metric_problem import (
    LEAST_PROGRESS,
    MOST_STEPS,
    RATIOS,
    STEP_SIZES,
    MetricFunction,
    MetricMatrix,
    Sample,
    read_sample,
    rounding,
)
from ._metrics import Gains, Scaled, inverse_shares, read_metric

_STEP_SIZES = np.array(STEP_SIZES)[:, None, None]


def for_metric(
    probs: object,
    metric: str | MetricFunction,
    *,
    kind: str = "probs",
    labels: Labels | None = None,
) -> MetricMatrix:
    """The loss table under which `decode` does best on a metric of the whole batch.

    It needs no truths, but does need calibrated probabilities: it maximises the metric of the
    batch's *expected* confusion matrix. The table then serves any rows, also one at a time.

    Parameters
    ----------
    probs : array-like or data frame, shape (..., K)
        Rows like those that will be decided, or those rows themselves.
    metric : str or callable
        ``"f1"`` (two classes, of which 1 is positive), ``"macro_f1"``, ``"balanced_accuracy"``,
        ``"mcc"``, ``"quadratic_kappa"``, or a function of a ``[truth, action]`` matrix of shares
        that gives one finite number, higher being better. A function may have up to 100 classes.
    kind : {"probs", "logits", "weights"}
    labels : list or mapping, optional
        The classes' names. A frame's columns are the default, and are matched to these by name.

    Returns
    -------
    MetricMatrix
        A `Matrix`. Its `expected` is the metric that it reaches, which is never below argmax's.
        `proved` says whether that is the optimum, as for F1, balanced accuracy and kappa.

    Examples
    --------
    >>> probs = [[0.9, 0.1], [0.6, 0.4], [0.7, 0.3], [0.95, 0.05]]
    >>> loss = mr.losses.for_metric(probs, "f1")
    >>> mr.decode(probs, loss).action, round(loss.expected, 3), loss.proved
    (array([0, 1, 1, 0]), 0.491, True)
    """
    sample, columns = read_sample(Argument(probs, "probs"), metric, kind, labels)
    if columns.order is not None:
        # A fault is named by its column as given.
        _core.flat.decode(sample.probs, kind, _zero_one(len(columns.order)), None, False)
        sample = sample._replace(probs=sample.probs[..., columns.order])
    return fit_table(sample, metric, columns.names)


def fit_table(sample: Sample, metric: object, names: Names | None) -> MetricMatrix:
    search = _Search(sample, metric)
    best: _Table | None
    if metric in RATIOS:
        best, proved = search.dinkelbach()
    else:
        best, proved = search.frank_wolfe(), False
    # `decode` has the last word, since it may settle a near tie the other way: argmax's too.
    by_argmax = cache(lambda: search.metric.value(search.decoded(1 - np.eye(search.classes))))
    if best is not None:
        if search.beats(best.value, search.of_argmax) or search.beats(best.value, by_argmax()):
            costs = _as_costs(best.gains)
            expected = search.metric.value(search.decoded(costs))
            if expected > search.of_argmax or expected > by_argmax():
                proved = proved and not search.beats(best.value, expected)
                return MetricMatrix(costs, names, expected, proved)
        proved = proved and not search.beats(best.value, by_argmax())
    return MetricMatrix(1 - np.eye(search.classes), names, by_argmax(), proved)


class _Table(NamedTuple):
    gains: Gains
    value: float


_Climb = Generator[Gains, Array, None]
"""It gives each table that it wants decoded, and is sent that table's tally."""


class _Search:
    def __init__(self, sample: Sample, metric: object) -> None:
        self._sample = sample
        self.classes = sample.probs.shape[-1]
        self.metric = read_metric(metric, self.classes)
        if self.metric.reads_diagonal:
            # Only the last pass keeps its actions. If they cannot fit, fail before the search.
            np.empty(sample.probs.shape[:-1], np.int64)
            sums = _core.metrics.argmax_diagonal(sample).T
            self._argmax = sums / sums[1].sum()
        else:
            self._argmax = self.decoded(None)
        self._mass = self.metric.mass(self._argmax)
        self.of_argmax = self.metric.value(self._argmax)

    def dinkelbach(self) -> tuple[_Table, bool]:
        """The best table, and whether it ended by itself."""
        tally = self._argmax
        value = self.of_argmax
        has_ended = False
        for _ in range(MOST_STEPS):
            gains = self.metric.gains(tally)
            (tally,) = self._vertices([gains])
            table = _Table(gains, self.metric.value(tally))
            if has_ended := not self.beats(table.value, value):
                break
            value = table.value
        return table, has_ended

    def frank_wolfe(self) -> _Table | None:
        """The best table, if any beats argmax."""
        best = None
        for table in self._tables():
            if self.beats(table.value, self.of_argmax if best is None else best.value):
                best = table
        return best

    def beats(self, value: float, other: float) -> bool:
        return value - other > rounding(self._sample.probs.dtype) * self.metric.size(other)

    def decoded(self, costs: Array | None) -> Array:
        """The tally of decoding under `costs`, or by argmax."""
        probs, kind, _ = self._sample
        loss = _zero_one(self.classes) if costs is None else [Block("dense", costs)]
        actions = np.asarray(_core.flat.decode(probs, kind, loss, None, False)[0])
        if self.metric.reads_diagonal:
            return self._with_mass(*_core.metrics.diagonal(self._sample, actions).T)
        counts = _core.metrics.confusion(self._sample, actions).T
        return self.metric.tally(counts / counts.sum())

    def _tables(self) -> list[_Table]:
        """Those of one climb, and then of the other. The two share each pass over the rows."""
        first: list[_Table] = []
        second: list[_Table] = []
        climbs = self._climb(self._argmax, first), self._climb(None, second)
        wanted = {climb: next(climb) for climb in climbs}
        while wanted:
            for climb, vertex in zip([*wanted], self._vertices([*wanted.values()]), strict=True):
                del wanted[climb]
                with suppress(StopIteration):
                    wanted[climb] = climb.send(vertex)
        return first + second

    def _climb(self, tally: Array | None, tables: list[_Table]) -> _Climb:
        """From `tally`, or from the inverse class shares. It appends to `tables`."""
        gains: Gains
        if tally is None:
            gains = inverse_shares(self._mass)
            tally = yield gains
            tables.append(_Table(gains, self.metric.value(tally)))
        value = self.metric.value(tally)
        for _ in range(MOST_STEPS):
            gains = self.metric.gains(tally)
            vertex = yield gains
            line = (1 - _STEP_SIZES) * tally + _STEP_SIZES * vertex
            values = self.metric.values(line)
            tables.append(_Table(gains, values[0]))
            step = values.argmax()
            if values[step] - value <= LEAST_PROGRESS * self.metric.size(value):
                return
            tally = line[step]
            value = values[step]

    def _vertices(self, tables: Sequence[Gains]) -> list[Array]:
        """For each table, the tally of giving each row its action of most gain."""
        if not (self.metric.reads_diagonal and all(isinstance(own, Scaled) for own in tables)):
            return [self.decoded(_as_costs(gains)) for gains in tables]
        sums = _core.metrics.scaled_diagonals(self._sample, *np.stack(tables, axis=1)).T
        return [self._with_mass(*pair) for pair in zip(sums[::2], sums[1::2], strict=True)]

    def _with_mass(self, hits: Array, chosen: Array) -> Array:
        return np.stack([hits / chosen.sum(), chosen / chosen.sum(), self._mass])


def _zero_one(classes: int) -> list[Block]:
    return [Block("zero_one", np.ones(classes))]


def _as_costs(gains: Gains) -> Array:
    """Costs from 0 to 1 that give the same decisions."""
    table = np.diag(gains.scale) + gains.bias[:, None] if isinstance(gains, Scaled) else gains
    costs = table.max(axis=0) - table
    scaled: Array = costs / (costs.max() or 1)
    return scaled
