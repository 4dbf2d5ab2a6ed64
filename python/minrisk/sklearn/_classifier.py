"""The classifier."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier
from sklearn.utils import assert_all_finite, check_consistent_length, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._base import Array, InputError, as_flag, show
from .._flat import decode
from .._inputs import Argument, check_row_order, is_of
from ._calibration import Calibration, fit_calibration
from ._classes import action_names, match_classes, shared_loss
from ._folds import out_of_fold
from ._metric import check_metric_of, metric_score, names_metric, table_for
from ._scorer import _mean_cost, read_truths, read_weights
from ._scores import check_one_output, probabilities, score_method, scores_of

_SEMI_SUPERVISED = (LabelPropagation, LabelSpreading, SelfTrainingClassifier)


class MinRiskClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that predicts the action of least expected loss.

    Parameters
    ----------
    estimator : classifier
        Gives the probabilities; it is cloned and fitted. Wrap one that is already fitted in a
        `FrozenEstimator`.
    loss : Loss, array-like, "exact" or a metric's name
        ``[action, truth]``. Named labels are matched to `classes_` by value, in any order. A loss
        without names needs the classes 0..K-1, or booleans. For a metric of `losses.for_metric`,
        `fit` finds the table from out-of-fold probabilities, or a frozen estimator's on its data.
    calibrate : bool
        Whether to calibrate on out-of-fold predictions, or for a frozen estimator on the data
        passed to `fit`. The estimator may then have only a `decision_function`.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator, which is not itself calibrated.
    classes_ : ndarray
        The truths, in the order of `predict_proba`'s columns.
    loss_ : MetricMatrix
        The fitted table, if `loss` is a metric.

    Examples
    --------
    >>> from minrisk.sklearn import MinRiskClassifier
    >>> from sklearn.dummy import DummyClassifier
    >>> loss = mr.losses.Matrix([[0, 1], [5, 0]], rows="truth", labels=["good", "bad"])
    >>> model = MinRiskClassifier(DummyClassifier(), loss)
    >>> model.fit([[0]] * 4, ["good", "good", "good", "bad"]).predict([[0]]).tolist()
    ['bad']
    """

    __module__ = "minrisk.sklearn"
    # Under metadata routing these arrive unasked; the estimator's own request governs its fit.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    __metadata_request__predict: ClassVar[dict[str, bool]] = {"loss": True}
    # Plain values, for pickles. The first release's have none: their `estimator_` is calibrated.
    _calibration: dict[str, Any] | None = None
    # The metric that `loss_` was fitted for.
    _metric: str | None = None

    def __init__(self, estimator: Any, loss: object, *, calibrate: bool = False) -> None:
        self.estimator = estimator
        self.loss = loss
        self.calibrate = calibrate

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> MinRiskClassifier:
        """Fit the estimator, which also gets `sample_weight` and any other `params`."""
        as_flag(self.calibrate, "calibrate")
        metric = self.loss if names_metric(self.loss) else None
        loss = None if metric is not None else shared_loss(self.loss, "predict(X, loss=...)")
        estimator = clone(self.estimator)
        is_frozen = isinstance(estimator, FrozenEstimator)
        if is_frozen:
            check_is_fitted(estimator)
        y_given = y
        if self.calibrate or not is_frozen:
            y = read_truths(y, warn=True)
            assert_all_finite(y, input_name="y")
            truths = y if is_frozen else _labelled(y, estimator)
            check_classification_targets(truths)
        classes = _known_classes(estimator) if is_frozen else unique_labels(truths)
        # A loss that does not fit should fail before the training, not after it.
        if metric is None:
            match_classes(loss, classes)
        else:
            check_metric_of(metric, classes)
        weights = read_weights(sample_weight, y_given, len(y)) if self.calibrate else np.empty(0)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        params = {} if is_frozen else self._estimator_params(params)
        fitted = estimator.fit(X, y, **params)
        classes = np.asarray(fitted.classes_)
        if self.calibrate:
            calibration, rows, scores = _calibrated(fitted, X, y, weights, params)
            self._calibration = calibration.stored()
        elif hasattr(fitted, "predict_proba"):
            self._calibration = None
        else:
            raise InputError.about(
                "estimator",
                f"is {self.estimator!r}, which has no predict_proba; pass calibrate=True to "
                "turn its decision_function into probabilities",
            )
        if metric is None:
            self.__dict__.pop("loss_", None)
        elif self.calibrate:
            self.loss_ = table_for(metric, calibration.apply(scores), weights[rows], classes)
        else:
            rows, probs = _held_out(fitted, "predict_proba", X, y, params)
            weights = read_weights(sample_weight, y_given, len(probs if is_frozen else y))
            self.loss_ = table_for(metric, probs, weights[rows], classes)
        self.estimator_, self.classes_, self._metric = fitted, classes, metric
        return self

    def _estimator_params(self, params: dict[str, Any]) -> dict[str, Any]:
        if sklearn.get_config()["enable_metadata_routing"]:
            return dict(process_routing(self, "fit", **params)["estimator"]["fit"])
        is_weighted = self.calibrate and "sample_weight" in params
        if is_weighted and not has_fit_parameter(self.estimator, "sample_weight"):
            warnings.warn(
                f"{type(self.estimator).__name__}.fit has no sample_weight, so the weights count "
                "only in the calibration; metadata routing passes them into a pipeline or a search",
                stacklevel=3,
            )
            del params["sample_weight"]
        return params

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
        if is_of(X, "pandas", "DataFrame", "Series"):
            check_row_order((Argument(X.index.to_series(), "X"), 0), (Argument(loss, "loss"), 0))
        probs = self.predict_proba(X)
        matched, columns = match_classes(self._table(loss), self.classes_)
        if columns != list(range(len(matched.labels))):
            in_loss_order = np.zeros((len(probs), len(matched.labels)), probs.dtype)
            in_loss_order[:, columns] = probs
            probs = in_loss_order
        names: Array = action_names(matched, self.classes_)[decode(probs, matched).action]
        return names

    def _table(self, replacement: object) -> object:
        loss = self.loss if replacement is None else replacement
        if not names_metric(loss):
            return loss
        check_metric_of(loss, self.classes_)
        if loss != self._metric:
            raise InputError.about(
                "loss",
                f"is {loss!r}, for which no table was fitted; make it the classifier's loss and "
                "fit again, or pass a table from minrisk.losses.for_metric",
            )
        return self.loss_

    def predict_proba(self, X: Any) -> Array:
        """The probabilities on which `predict` decides, in the order of `classes_`."""
        check_is_fitted(self)
        if self._calibration is None:
            return probabilities(self.estimator_, X)
        return Calibration.from_stored(self._calibration).predict_proba(self.estimator_, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The metric, or minus the mean cost: not the accuracy, so a search picks by the loss."""
        if names_metric(self.loss):
            return metric_score(self.loss, y, self.predict(X), self.classes_, sample_weight)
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("_calibration") is not None:
            Calibration.from_stored(state["_calibration"])
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.non_deterministic = inner.non_deterministic
        if inner.classifier_tags is not None:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags


def _labelled(y: Array, estimator: Any) -> Array:
    """`y` without the -1s, if they tell a semi-supervised estimator that a row has no label."""
    parts = (estimator, *estimator.get_params().values())
    if y.dtype.kind in "US" or not any(isinstance(part, _SEMI_SUPERVISED) for part in parts):
        return y
    truths: Array = y[y != -1]
    return truths


def _calibrated(
    fitted: Any, X: Any, y: Array, weights: Array, params: dict[str, Any]
) -> tuple[Calibration, Array, Array]:
    """Also the rows that it was fitted on, and their scores."""
    classes, method = np.asarray(fitted.classes_), score_method(fitted)
    if len(classes) < 2:
        raise InputError.about("y", "has only one class; calibrate on data with two or more")
    if isinstance(fitted, FrozenEstimator):
        if set(seen := unique_labels(y).tolist()) != set(classes.tolist()):
            raise InputError.about(
                "y",
                f"has the classes {show(seen)}, but the frozen estimator has "
                f"{show(classes.tolist())}; calibrate on data with all of those and no others",
            )
        check_consistent_length(X, y)
        check_one_output(fitted, X)
    rows, scores = _held_out(fitted, method, X, y, params)
    column = {value: index for index, value in enumerate(classes.tolist())}
    truth = np.array([column[value] for value in y[rows].tolist()])
    return fit_calibration(method, scores, truth, weights[rows]), rows, scores


def _held_out(
    fitted: Any, method: str, X: Any, y: Array, params: dict[str, Any]
) -> tuple[Array, Array]:
    """Rows, and their scores from a model that was not trained on them."""
    classes = np.asarray(fitted.classes_)
    if not isinstance(fitted, FrozenEstimator):
        return out_of_fold(fitted, method, X, y, classes, params)
    scores = scores_of(fitted, method, X, classes)
    return np.arange(len(scores)), scores


def _known_classes(estimator: Any) -> Array:
    classes = getattr(estimator, "classes_", None)
    if classes is None or any(np.ndim(value) for value in classes):
        raise InputError.about(
            "estimator", "has no single list of classes_; pass a classifier with one output"
        )
    return np.asarray(classes)
