"""The reasons for a decision, a row at a time."""

from __future__ import annotations

import math
from operator import sub

import numpy as np

from .._flat._problem import read_choices
from .._flat._reference import Choices, decode
from .._inputs import Argument, with_rows
from .._verify.numbers import expectation, first_least_mean
from .._verify.outputs import filled
from .._verify.tables import Tables
from .._verify.values import Index
from ._problem import outside, read_range, without_marking
from ._result import Explanation, Reasons, explained


def explain(
    probs: object,
    loss: object,
    *,
    low: object = None,
    high: object = None,
    allowed: object = None,
    kind: str = "probs",
) -> Explanation:
    """Each row's decision, with its reasons. See `minrisk.explain`.

    Examples
    --------
    >>> mr.reference.explain([0.75, 0.25], [[0, 4], [1, 0]]).by_truth
    array([0.75, 0.  ])
    """
    rows = Rows(probs, loss, low, high, allowed, kind)
    with without_marking():
        decision = decode(probs, loss, allowed=allowed, kind=kind)
    batch, dtype = rows.choices.rows.batch, rows.choices.rows.dtype
    runner_up, margin = filled(batch, -1, np.int64), filled(batch, math.inf, dtype)
    by_truth = filled((*batch, rows.choices.rows.width), 0, dtype)
    stable = filled(batch, True, np.bool_)
    for index in np.ndindex(batch):
        action = int(decision.action[index])
        runner_up[index] = rival = rows.runner_up(index, action)
        margin[index] = rows.margin(index, action, rival)
        by_truth[index] = rows.by_truth(index, action)
        if rows.ends:
            stable[index] = rows.least_lead(index, action) >= 0
    reasons = Reasons(runner_up[()], margin[()], by_truth, stable[()] if rows.ends else None)
    return with_rows(explained(decision, reasons), Argument(probs, "probs"))


class Rows:
    """The arguments of `explain`."""

    def __init__(
        self, probs: object, loss: object, low: object, high: object, allowed: object, kind: str
    ) -> None:
        given, costs = Argument(probs, "probs"), Argument(loss, "loss")
        rows, fitted, _, _ = read_choices(
            given, costs, Argument.or_none(allowed, "allowed"), -1, kind
        )
        has_range = read_range(given, costs, fitted, rows.shape, low, high)
        # Every shape is checked before any number is.
        self.choices = Choices(probs, loss, allowed, -1, kind)
        ends = (Argument(low, "low"), Argument(high, "high")) if has_range else ()
        self.ends = [Tables(end.values, rows.shape[-1]) for end in ends]

    def rivals(self, index: Index, action: int) -> list[int]:
        return [rival for rival in self.choices.allowed(index) if rival != action]

    def runner_up(self, index: Index, action: int) -> int:
        if not (rivals := self.rivals(index, action)):
            return -1
        weights, table = self.choices.weights(index), self.choices.tables.at(index)
        return rivals[first_least_mean(weights, [table[rival] for rival in rivals])]

    def margin(self, index: Index, action: int, rival: int) -> float:
        if rival < 0:
            return math.inf
        weights, table = self.choices.weights(index), self.choices.tables.at(index)
        return max(expectation(weights, list(map(sub, table[rival], table[action]))), 0.0)

    def by_truth(self, index: Index, action: int) -> list[float]:
        weights, costs = self.choices.weights(index), self.choices.tables.at(index)[action]
        total = math.fsum(weights)
        return [weight / total * cost for weight, cost in zip(weights, costs, strict=True)]

    def least_lead(self, index: Index, action: int) -> float:
        """Over the nearest rival, with the action at its dearest and each rival at its least."""
        table, (low, high) = self.choices.tables.at(index), (end.at(index) for end in self.ends)
        for own, costs in enumerate(table):
            for truth, cost in enumerate(costs):
                if not low[own][truth] <= cost:
                    raise outside("low", (*index, own, truth), low[own][truth], cost)
                if not cost <= high[own][truth]:
                    raise outside("high", (*index, own, truth), high[own][truth], cost)
        leads = (list(map(sub, low[rival], high[action])) for rival in self.rivals(index, action))
        weights = self.choices.weights(index)
        return min((expectation(weights, lead) for lead in leads), default=math.inf)
