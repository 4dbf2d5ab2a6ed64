"""The mean cost of any classifier's predictions."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer
from sklearn.utils.validation import column_or_1d

from .._base import Array, InputError
from .._inputs import Argument, check_row_order, is_of, require
from .._inputs.arrays import missing
from ..estimate._calibrate import check_weights
from ..evaluate import cost
from ._classes import shared_loss


def cost_scorer(loss: object) -> Any:
    """A scorer that gives minus the mean cost of any classifier's predictions.

    Parameters
    ----------
    loss : Loss, array-like or "exact"
        Truths and predictions are matched by value to its labels and its actions.

    Returns
    -------
    scorer
        For ``scoring=``. With `sample_weight` it takes the weighted mean.

    Examples
    --------
    >>> from minrisk.sklearn import cost_scorer
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 4, [0, 0, 0, 1]
    >>> cost_scorer(mr.losses.binary(1, 10))(DummyClassifier().fit(X, y), X, y)
    -2.5
    """
    shared = shared_loss(loss, "minrisk.evaluate.cost, or weigh the rows with sample_weight")
    return make_scorer(_mean_cost, greater_is_better=False, loss=shared)


def _mean_cost(y_true: Any, y_pred: Any, *, loss: object, sample_weight: Any = None) -> float:
    costs = cost(truth=read_truths(y_true), action=y_pred, loss=loss, by="name")
    if sample_weight is None:
        return float(costs.mean())
    return float(np.average(costs, weights=read_weights(sample_weight, y_true, len(costs))))


def read_truths(y: Any, warn: bool = False) -> Array:
    # Left to scikit-learn, a null in a chunked dictionary would become a class.
    if is_of(y, "pyarrow", "ChunkedArray", "Table"):
        y = Argument(y, "y").array()
        require(~missing(y), y, "y", "leave out the rows that have no class")
    truths: Array = column_or_1d(y, warn=warn)
    return truths


def read_weights(sample_weight: Any, y: Any, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    given = Argument(sample_weight, "sample_weight")
    check_row_order((Argument(y, "y"), 0), (given, 0))
    weights = given.floats()
    if weights.shape not in ((), (rows,)):
        raise InputError.about(
            "sample_weight", f"has shape {weights.shape}; pass one for each of {rows} rows"
        )
    check_weights(weights)
    return np.broadcast_to(weights, rows)
