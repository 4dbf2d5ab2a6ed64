"""The cost of each decision."""

from __future__ import annotations

from typing import Any

from ._outcomes import Outcomes


def cost(
    *, truth: object, action: object, loss: object, mask: object = None, by: str | None = None
) -> Any:
    """What each action cost, given its truth: ``loss[action, truth]``.

    The arguments are keywords because swapping the first two would give a plausible, wrong answer.

    Parameters
    ----------
    truth : array-like, data frame, or a list of sequences
        The true labels, as indices into ``loss.labels`` or as names.
    action : array-like or Decision
        Laid out like `truth`, as indices into ``loss.actions`` or as names. A `Decision` or a
        `Best` is matched to the loss by its own names.
    loss : array-like, Loss, "exact" or "hamming"
        One table, or one for each position. A structured or scaled loss is never expanded.
    mask : array-like, optional
        True or 1 at the positions that count. Others may hold anything, such as -1 or -100.
    by : {"index", "name"}, optional
        What integers in both `truth` and `action` are. Needed if the loss's names are integers
        other than 0..K-1.

    Returns
    -------
    Float64 costs in the form of `truth`; 0 where masked.

    Examples
    --------
    >>> loss = mr.losses.Matrix([[0, 1], [5, 0]], rows="truth", labels=["good", "bad"])
    >>> decision = mr.decode([[0.9, 0.1], [0.7, 0.3], [0.6, 0.4]], loss)
    >>> mr.evaluate.cost(truth=["bad", "good", "bad"], action=decision, loss=loss)
    array([5., 1., 0.])
    """
    outcomes = Outcomes(truth, {"action": action}, loss, mask, by)
    costs = outcomes.costs("action")
    return outcomes.layout.restore(costs) if costs.ndim else costs[()]
