"""Losses: the cost of each action under each truth."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from ._arrays import Array, as_finite
from ._cost_table import read_cost_table
from ._errors import InputError
from ._labels import Labels, is_frame, per_label, read_labels
from ._loss import Block, Loss, check_same_rows
from ._loss_intake import as_loss, check_table

__all__ = ["Loss", "Matrix", "binary", "with_reject", "zero_one"]


class Matrix(Loss):
    """A table of costs, with its orientation stated and its names attached.

    Parameters
    ----------
    values : array-like or data frame
        Finite costs, of any sign. Leading axes give one table per row. They are copied.
    rows : {"action", "truth"}
        What the table's rows are. Published tables go either way, so there is no default.
    actions, labels : list or mapping, optional
        The names of the actions and of the truths. A data frame brings its own, and these then
        reorder it by name; `labels` also puts the actions of the same names first, in its order.
        Without `labels`, a loss from a frame accepts only probabilities in a frame.

    Examples
    --------
    >>> loss = mr.losses.Matrix([[0, 1], [5, 0]], rows="truth", labels=["good", "bad"])
    >>> mr.decode([0.7, 0.3], loss).names()
    'bad'
    """

    __slots__ = ()

    def __init__(
        self,
        values: object,
        *,
        rows: str,
        actions: Labels | None = None,
        labels: Labels | None = None,
    ) -> None:
        if not isinstance(rows, str) or rows not in ("action", "truth"):
            raise InputError.about("rows", f"is {rows!r}; use 'action' or 'truth'")
        n_actions, action_names = (0, None) if actions is None else read_labels(actions, "actions")
        n_labels, label_names = (0, None) if labels is None else read_labels(labels)
        needs_names = is_frame(values) and label_names is None
        if is_frame(values):
            table, action_names, label_names = read_cost_table(
                values, rows, action_names, label_names
            )
            check_table(table, "values")
        else:
            table = as_finite(values, "values")
            check_table(table, "values")
            table = table if rows == "action" else table.swapaxes(-1, -2)
        for argument, count, size in zip(
            ("actions", "labels"), (n_actions, n_labels), table.shape[-2:], strict=True
        ):
            if count not in (0, size):
                raise InputError.about(
                    argument,
                    f"has {count} entries, but with rows={rows!r} the table has {size}; "
                    "check rows=, and give one name for each",
                )
        if action_names is None and table.shape[-2] == table.shape[-1]:
            action_names = label_names
        block = Block("dense", np.ascontiguousarray(table))
        super().__init__((block,), action_names, label_names, needs_names)


def binary(false_positive: object, false_negative: object) -> Loss:
    """The loss of a yes-or-no decision, in which class 1 is the positive one.

    Parameters
    ----------
    false_positive, false_negative : float or array-like
        The cost of a false alarm and of a miss: one number, or one per row.

    Examples
    --------
    >>> mr.decode([[0.9, 0.1], [0.95, 0.05]], mr.losses.binary(1, 10)).action
    array([1, 0])
    """
    alarm = as_finite(false_positive, "false_positive")
    miss = as_finite(false_negative, "false_negative")
    check_same_rows(miss.shape, alarm.shape, "false_negative")
    table = np.zeros((*np.broadcast_shapes(alarm.shape, miss.shape), 2, 2))
    table[..., 1, 0] = alarm
    table[..., 0, 1] = miss
    return Loss((Block("dense", table),))


def zero_one(labels: Labels, weights: object = None) -> Loss:
    """No cost for the right label, and a cost for missing it. The matrix is never built.

    Parameters
    ----------
    labels : int, list or mapping
        The number of labels, or their names.
    weights : array-like or mapping, optional
        The cost of missing each truth; 1 by default, and for a label that a mapping leaves out.

    Examples
    --------
    >>> loss = mr.losses.zero_one(["well", "ill"], weights={"ill": 4})
    >>> mr.decode([0.75, 0.25], loss).names()
    'ill'
    """
    count, names = read_labels(labels)
    costs = per_label(1.0 if weights is None else weights, count, names, "weights", default=1.0)
    return Loss((Block("zero_one", costs),), names, names)


def with_reject(
    loss: object, cost: object, *, by_truth: object = None, name: Hashable = "reject"
) -> Loss:
    """`loss` with one more action, the last: declining to decide.

    Parameters
    ----------
    loss : Loss or array-like
        The loss of the other actions.
    cost : float or array-like
        The cost of the new action: one number, or one per row.
    by_truth : array-like or mapping, optional
        A further cost of the new action under each truth.
    name : str
        The new action's name.

    Examples
    --------
    >>> loss = mr.losses.with_reject(mr.losses.zero_one(["cat", "dog"]), 0.2)
    >>> mr.decode([[0.9, 0.1], [0.6, 0.4]], loss).names()
    ['cat', 'reject']
    """
    base = as_loss(loss)
    if not isinstance(name, Hashable) or name in base.actions:
        raise InputError.about("name", f"is {name!r}; pass a name that no other action has")
    offset = as_finite(cost, "cost")
    check_same_rows(offset.shape, base.shape[:-2], "cost")
    extra: Array = per_label(
        0.0 if by_truth is None else by_truth, base.shape[-1], base._label_names, "by_truth", 0.0
    )
    blocks = (*base._blocks, Block("dense", np.ascontiguousarray(extra[None]), offset=offset))
    return Loss(blocks, (*base.actions, name), base._label_names, base._needs_names)
