"""A metric's name as the classifier's loss."""

from __future__ import annotations

from typing import Any, TypeGuard

import numpy as np
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_consistent_length

from .._base import Array, InputError, show
from ..estimate._calibrate import check_weights
from ..losses._for_metric import fit_table
from ..losses._metric_problem import METRICS, MetricMatrix, Sample, check_metric, check_table_size
from ..losses._metrics import Pairs, read_metric
from ._scorer import read_truths, read_weights


def names_metric(loss: object) -> TypeGuard[str]:
    """Any other text than "exact" is meant as one."""
    return isinstance(loss, str) and loss != "exact"


def check_metric_of(metric: str, classes: Array) -> None:
    if metric not in METRICS:
        raise InputError.about(
            "loss",
            f"is {metric!r}; pass 'exact', an [action, truth] array, a loss from minrisk.losses, "
            f"or one of the metrics {', '.join(map(repr, METRICS))}",
        )
    check_metric(metric, len(classes), "loss")
    check_table_size(len(classes), "y")
    if metric == "quadratic_kappa" and any(isinstance(own, str) for own in classes.tolist()):
        raise InputError.about(
            "loss",
            f"is {metric!r}, which needs ordered classes, but they are the text "
            f"{show(classes.tolist())}; number them in their order",
        )


def table_for(metric: str, probs: Array, weights: Array, classes: Array) -> MetricMatrix:
    """The table of held-out `probs`. A metric takes the classes in sorted order."""
    check_weights(weights)
    order = np.argsort(classes)
    sample = Sample(probs[:, order].astype(np.float64), "probs", weights / weights.max())
    return fit_table(sample, metric, tuple(classes[order].tolist()))


def metric_score(metric: str, y: Any, actions: Array, classes: Array, sample_weight: Any) -> float:
    truth = read_truths(y)
    check_consistent_length(truth, actions)
    weights = read_weights(sample_weight, y, len(truth))
    labels = unique_labels(classes, truth)
    measure = read_metric(metric, len(labels), "loss")
    shares = weights / weights.max()
    pairs = Pairs(
        truth=np.searchsorted(labels, truth),
        action=np.searchsorted(labels, actions),
        weights=shares / shares.sum(),
        pool=np.zeros(len(truth), np.int64),
    )
    return measure.value(measure.tally_pairs(pairs)[0])
