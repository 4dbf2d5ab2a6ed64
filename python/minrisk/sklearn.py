"""Minimum-risk decisions as a scikit-learn classifier and scorer. Needs the `sklearn` extra."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar

import numpy as np

from ._arrays import Array, as_floats, require
from ._errors import InputError
from ._extras import needs_extra
from ._flat import decode
from ._labels import show
from ._loss import Loss
from ._loss_intake import as_loss
from .evaluate import cost
from .losses import zero_one

with needs_extra("minrisk.sklearn", "sklearn", "scikit-learn>=1.6"):
    import sklearn
    from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.frozen import FrozenEstimator
    from sklearn.metrics import make_scorer
    from sklearn.utils import assert_all_finite, get_tags
    from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_is_fitted, column_or_1d

__all__ = ["MinRiskClassifier", "cost_scorer"]

_HAS_TEMPERATURE_SCALING = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 8)


class MinRiskClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that predicts the action of least expected loss.

    Parameters
    ----------
    estimator : classifier
        Gives the probabilities; it is cloned and fitted. Wrap one that is already fitted in a
        `FrozenEstimator`.
    loss : Loss, array-like or "exact"
        ``[action, truth]``. Named labels are matched to `classes_` by value, in any order. A loss
        without names needs the classes 0..K-1, or booleans.
    calibrate : bool
        Whether to calibrate on out-of-fold predictions, or for a frozen estimator on the data
        passed to `fit`. The estimator may then have only a `decision_function`.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator; with `calibrate`, a `CalibratedClassifierCV` around it.
    classes_ : ndarray
        The truths, in the order of `predict_proba`'s columns.

    Examples
    --------
    >>> from minrisk.sklearn import MinRiskClassifier
    >>> from sklearn.dummy import DummyClassifier
    >>> loss = mr.losses.Matrix([[0, 1], [5, 0]], rows="truth", labels=["good", "bad"])
    >>> model = MinRiskClassifier(DummyClassifier(), loss)
    >>> model.fit([[0]] * 4, ["good", "good", "good", "bad"]).predict([[0]]).tolist()
    ['bad']
    """

    # Under metadata routing these arrive unasked; the estimator's own request governs its fit.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    __metadata_request__predict: ClassVar[dict[str, bool]] = {"loss": True}

    def __init__(self, estimator: Any, loss: object, *, calibrate: bool = False) -> None:
        self.estimator = estimator
        self.loss = loss
        self.calibrate = calibrate

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> MinRiskClassifier:
        """Fit the estimator, which also gets `sample_weight` and any other `params`."""
        if not isinstance(self.calibrate, bool | np.bool_):
            raise InputError.about("calibrate", f"is {self.calibrate!r}; pass True or False")
        loss, estimator = _shared_loss(self.loss, "predict(X, loss=...)"), clone(self.estimator)
        is_frozen = isinstance(estimator, FrozenEstimator)
        if is_frozen:
            check_is_fitted(estimator)
        if self.calibrate or not is_frozen:
            y = column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
        classes = _known_classes(estimator) if is_frozen else unique_labels(y)
        # A loss that does not fit should fail before the training, not after it.
        _match(loss, classes)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        if self.calibrate:
            fitted = _fit_calibrated(estimator, X, y, classes, params)
        else:
            if sklearn.get_config()["enable_metadata_routing"]:
                params = process_routing(self, "fit", **params)["estimator"]["fit"]
            fitted = estimator.fit(X, y, **params)
        if not hasattr(fitted, "predict_proba"):
            raise InputError.about(
                "estimator",
                f"is {self.estimator!r}, which has no predict_proba; pass calibrate=True to "
                "turn its decision_function into probabilities",
            )
        self.estimator_, self.classes_ = fitted, np.asarray(fitted.classes_)
        return self

    def predict(self, X: Any, *, loss: object = None) -> Array:
        """The name of each row's action of least expected loss.

        Parameters
        ----------
        X : array-like
        loss : Loss, array-like or "exact", optional
            Replaces the classifier's loss for this call. It may differ by row.

        Returns
        -------
        ndarray
            Of the dtype of `classes_` if every action is a class; of objects if the names mix
            types, as 0, 1 and "reject" do.
        """
        probs = self.predict_proba(X)
        matched, columns = _match(self.loss if loss is None else loss, self.classes_)
        if columns != list(range(len(matched.labels))):
            in_loss_order = np.zeros((len(probs), len(matched.labels)), probs.dtype)
            in_loss_order[:, columns] = probs
            probs = in_loss_order
        names: Array = _action_names(matched, self.classes_)[decode(probs, matched).action]
        return names

    def predict_proba(self, X: Any) -> Array:
        """The probabilities on which `predict` decides, in the order of `classes_`."""
        check_is_fitted(self)
        return np.asarray(self.estimator_.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean cost, not the accuracy, so that a search picks the cheapest model."""
        return -_mean_cost(y, self.predict(X), loss=self.loss, sample_weight=sample_weight)

    @property
    def n_features_in_(self) -> int:
        """The number of features that the estimator was fitted on."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The names of those features, if they had any."""
        return np.asarray(self.estimator_.feature_names_in_)

    def get_metadata_routing(self) -> Any:
        """Routes the metadata of `fit` to the estimator."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.non_deterministic = inner.non_deterministic
        if inner.classifier_tags is not None:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags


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
    shared = _shared_loss(loss, "minrisk.evaluate.cost, or weigh the rows with sample_weight")
    return make_scorer(_mean_cost, greater_is_better=False, loss=shared)


def _mean_cost(y_true: Any, y_pred: Any, *, loss: object, sample_weight: Any = None) -> float:
    costs = cost(truth=column_or_1d(y_true), action=y_pred, loss=loss, by="name")
    if sample_weight is None:
        return float(costs.mean())
    weights = as_floats(sample_weight, "sample_weight")
    if weights.shape != costs.shape:
        raise InputError.about(
            "sample_weight", f"has shape {weights.shape}; pass one for each of {len(costs)} rows"
        )
    valid = np.isfinite(weights) & (weights >= 0)
    require(valid, weights, "sample_weight", "it must be finite and at least 0")
    if not weights.any():
        raise InputError.about("sample_weight", "is 0 throughout; give some row a weight")
    return float(np.average(costs, weights=weights))


def _is_exact(loss: object) -> bool:
    return isinstance(loss, str) and loss == "exact"


def _shared_loss(loss: object, remedy: str) -> object:
    """Cross-validation splits and shuffles the rows, and would leave a loss's rows behind."""
    if _is_exact(loss):
        return loss
    table = as_loss(loss)
    if table.shape[:-2] not in ((), (1,)):
        raise InputError.about(
            "loss",
            f"has shape {table.shape}, so it differs by row, and cannot follow the rows into "
            f"folds; pass one table here, and the costs of each row to {remedy}",
        )
    return table


def _match(loss: object, classes: Array) -> tuple[Loss, list[int]]:
    """`loss`, and the place of each class among its labels."""
    values = classes.tolist()
    given = zero_one(values) if _is_exact(loss) else as_loss(loss)
    place = {label: index for index, label in enumerate(given.labels)}
    if given._label_names is None and set(values) != set(place):
        raise InputError.about(
            "loss",
            f"has no names for its {len(place)} truths, so it needs the classes 0 to "
            f"{len(place) - 1}, but they are {show(values)}; name them in the loss's order with "
            "minrisk.losses.Matrix(loss, rows='action', labels=[...])",
        )
    if unknown := [value for value in values if value not in place]:
        raise InputError.about(
            "loss",
            f"has the labels {show(given.labels)}, which lack the classes {show(unknown)}; name "
            "its labels with the values that y has",
        )
    # The classes vouch for the order, even of a loss that came from a data frame.
    matched = Loss(given._blocks, given._action_names, given._label_names)
    return matched, [place[value] for value in values]


def _action_names(loss: Loss, classes: Array) -> Array:
    """The actions' names, with each class spelt as it is in `classes`: True, say, and not 1."""
    if loss._action_names is None and loss.shape[-2] != loss.shape[-1]:
        return np.arange(loss.shape[-2])
    place = {value: index for index, value in enumerate(classes.tolist())}
    if all(action in place for action in loss.actions):
        return classes[[place[action] for action in loss.actions]]
    spelt = {value: value for value in place}
    names = [spelt.get(action, action) for action in loss.actions]
    # numpy would turn numbers beside text into text.
    is_uniform = set(map(type, names)) in ({str}, {int}, {float}, {int, float})
    return np.array(names) if is_uniform else np.fromiter(names, object)


def _known_classes(estimator: Any) -> Array:
    classes = getattr(estimator, "classes_", None)
    if classes is None or any(np.ndim(value) for value in classes):
        raise InputError.about(
            "estimator", "has no single list of classes_; pass a classifier with one output"
        )
    return np.asarray(classes)


def _fit_calibrated(estimator: Any, X: Any, y: Any, classes: Array, params: dict[str, Any]) -> Any:
    if set(seen := unique_labels(y).tolist()) != set(classes.tolist()):
        raise InputError.about(
            "y",
            f"has the classes {show(seen)}, but the frozen estimator has "
            f"{show(classes.tolist())}; calibrate on data with all of those and no others",
        )
    method = "temperature" if len(classes) > 2 and _HAS_TEMPERATURE_SCALING else "sigmoid"
    calibrated = CalibratedClassifierCV(estimator, method=method, ensemble=False)
    with warnings.catch_warnings():
        # The weights are meant for the calibration alone if nothing else is fitted.
        warnings.filterwarnings("ignore", "Since FrozenEstimator does not appear to accept sample")
        return calibrated.fit(X, y, **params)
