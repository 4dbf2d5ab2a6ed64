"""One choice per row, under limits that the rows share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import Array
from ._budget import Budget
from ._problem import Arguments, read_arguments
from ._result import Allocation, Proof, allocation
from ._rule import risk_of
from ._spending import locating, regrets, usage_table

_ONE_GROUP = np.zeros(0, np.int64)


class Spending(NamedTuple):
    """A budget as the core takes it."""

    usage: Array
    first: int
    groups: Array


def allocate(
    probs: object,
    loss: object,
    capacity: object = None,
    *,
    budgets: Sequence[Budget] = (),
    minimum: object = None,
    allowed: object = None,
    kind: str = "probs",
) -> Allocation:
    """The actions of least total risk for a batch, within limits on counts and on spending.

    With counts alone it is exact, and of equally good allocations it returns the lexicographically
    smallest. With budgets it is within `.gap` of the best. It never exceeds a limit.

    Parameters
    ----------
    probs : array-like or data frame
        A distribution over the K truths along the last axis. All rows share the limits.
    loss : array-like, Loss or "exact"
        As in `decode`.
    capacity : list or mapping, optional
        The most rows that each action may take: an entry for each action, or ``{action: n}``.
        None, for an action or for all, means no limit, as does leaving an action out.
    budgets : list of Budget, optional
        Limits on money, minutes or error rates.
    minimum : list or mapping, optional
        The fewest rows that each action must take, given in the same way.
    allowed : array-like of bool, optional
        The feasible actions: ``(A,)``, or laid out like the result of `risk`.
    kind : {"probs", "logits", "weights"}

    Returns
    -------
    Allocation
        `action` and `risk`, each shaped like the batch; and `gap`, `prices`, `budget_prices`,
        `spent` and `rule`.

    Raises
    ------
    InfeasibleError
        If no allocation was found. It names the limits at fault, and for budgets says whether it
        is proved that there is none.

    Examples
    --------
    >>> loss = mr.losses.with_reject(mr.losses.zero_one(["ok", "fraud"]), 0.1, name="review")
    >>> probs = [[0.8, 0.2], [0.6, 0.4], [0.3, 0.7]]
    >>> mr.allocate(probs, loss, {"review": 1}).names()
    ['ok', 'review', 'fraud']
    """
    given = read_arguments(probs, loss, capacity, budgets, minimum, allowed, kind)
    if given.usages:
        return _within_budgets(given)
    return allocation(given, *_within_counts(given))


def _within_counts(given: Arguments, in_float64: bool = False) -> tuple[Any, Any, list[float]]:
    """The actions, their risks, and each action's price."""
    with locating(given):
        outcome = _core.allocate.within_counts(given.for_core(), in_float64)
    if isinstance(outcome[0], str):
        raise given.counts.shortfall(*outcome)
    return outcome[0], outcome[1], outcome[2].tolist()


def _within_budgets(given: Arguments) -> Allocation:
    # The counts alone are solved exactly: that names a fault of theirs, and may settle everything.
    relaxed = _within_counts(given, in_float64=True) if given.counted() else None
    costs = regrets(given)
    closed = [action for action, most in enumerate(given.counts.capacity) if most == 0]
    spendings, first = [], 0
    for usage in given.usages:
        groups = _ONE_GROUP if usage.groups is None else usage.groups
        spendings.append(Spending(usage_table(given, usage).ravel(), first, groups))
        first += len(usage.limits)
    for place, action in enumerate(given.counted(), first):
        is_action = np.arange(given.loss.actions) == action
        spendings.append(Spending(is_action.astype(np.float64), place, _ONE_GROUP))
    costs[:, closed] = np.inf
    least, most = np.array(given.bounds(), np.float64).reshape(-1, 2).T
    plan = _core.allocate.within_budgets(
        costs=costs.ravel(),
        width=given.loss.actions,
        budgets=spendings,
        least=least,
        most=most,
        relaxed=None if relaxed is None else np.ravel(relaxed[0]),
    )
    if "actions" not in plan:
        raise given.no_plan(plan["limits"].tolist(), plan["is_proved"])
    action = plan["actions"].reshape(given.rows.shape[:-1])
    proof = Proof(plan["gap"], plan["prices"].tolist(), plan["spent"].tolist())
    count_prices = given.count_prices(proof.prices)
    if relaxed is not None and not any(proof.prices) and np.array_equal(action, relaxed[0]):
        count_prices = relaxed[2]
    return allocation(given, action[()], risk_of(given, action), count_prices, proof)
