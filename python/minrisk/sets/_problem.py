"""The shapes and names of the arguments, checked and put as the core takes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, Decision, InputError, Names, as_count, show
from .._inputs import (
    Argument,
    RowOrder,
    as_floats,
    check_classes,
    check_dims,
    check_leading_axes,
    check_row_order,
    for_core,
    is_list_of,
    marks_infeasible,
    order_by_name,
    require,
    with_rows,
)
from ._losses import FBeta, Hamming, Jaccard


class Costs(NamedTuple):
    """Hamming's costs, in the labels' order."""

    false_positive: Array
    false_negative: Array


class CoreLoss(NamedTuple):
    """A loss whose shapes agree with the input. The core reads it by name."""

    costs: Costs | None = None
    """Only Hamming has them."""
    beta: float | None = None
    """Only F-beta has one."""
    empty: float = 1.0


class Feasible(NamedTuple):
    """The sets that each row may take. The core reads it by name."""

    allowed: Array | None
    min_size: Array
    max_size: Array
    mark: bool
    """Whether a row without any is marked, and not refused."""


class Input:
    """Probabilities or samples, against which the other arguments are checked."""

    __slots__ = ("_order", "argument", "batch", "labels", "names", "source", "values")

    def __init__(self, values: Array, source: Argument, inner: int) -> None:
        """`values` are read from `source`, and have `inner` axes for each row of the batch."""
        argument = source.name
        if values.ndim < inner or values.shape[-1] == 0:
            needed = "(..., labels)" if inner == 1 else "(..., samples, labels)"
            raise InputError.about(
                argument, f"has shape {values.shape}; pass {needed}, with at least one label"
            )
        self.values, self.argument, self.source = values, argument, source
        self.batch, self.labels = values.shape[:-inner], values.shape[-1]
        self.names = source.columns
        self._order: RowOrder = {}
        self._check_rows(source, inner)

    def decision(self, members: Array, risks: Any) -> Decision:
        decision = Decision(members.view(bool), risks, self.labels, self.names)
        return with_rows(decision, self.source, self.values.ndim - len(self.batch))

    def loss(self, loss: object) -> CoreLoss:
        if isinstance(loss, Hamming):
            if loss._row_order:
                self._check_rows(Argument(loss, "loss"), 0)
            costs = {key: self._costs(key, *given) for key, given in loss._costs.items()}
            return CoreLoss(Costs(**costs))
        if isinstance(loss, FBeta | Jaccard):
            return CoreLoss(beta=loss.beta if isinstance(loss, FBeta) else None, empty=loss.empty)
        raise InputError.about(
            "loss", f"is {loss!r}; pass minrisk.sets.Hamming(), FBeta() or Jaccard()"
        )

    def feasible(
        self, min_size: object, max_size: object, allowed: object, on_infeasible: object
    ) -> Feasible:
        least = self._size(min_size, "min_size")
        most = self._size(self.labels if max_size is None else max_size, "max_size")
        # Two plain numbers in order are the usual case, and numpy is slow to compare them.
        if least.ndim or most.ndim or int(least) > min(int(most), self.labels):
            given = Argument(min_size, "min_size").array()
            remedy = f"it cannot be above the number of labels, {self.labels}"
            require(least <= self.labels, given, "min_size", remedy)
            fits = least <= most
            shared = tuple(a for a in range(fits.ndim) if not least.ndim or least.shape[a] == 1)
            always_fits = np.reshape(fits.all(shared, keepdims=True), least.shape)
            require(always_fits, given, "min_size", "it cannot be above max_size")
        mask = None if allowed is None else self.booleans(Argument(allowed, "allowed"))
        return Feasible(mask, least, most, marks_infeasible(on_infeasible))

    def booleans(self, given: Argument) -> Array:
        """A set of labels for every row, or one for each."""
        given.check_names(self.names, "the labels")
        self._check_rows(given, 1)
        array = given.booleans()
        self._check_per_label(array, given.name)
        return array

    def actions(self, value: object) -> Array:
        given = Argument(value, "actions")
        array = given.array()
        if array.dtype.kind != "b" and array.size:
            raise InputError.about(
                "actions",
                f"has dtype {array.dtype}; pass a boolean for each label, True for a member (for "
                "0s and 1s, use .astype(bool))",
            )
        return self.booleans(given)

    def weights(self, value: object) -> Array | None:
        if value is None:
            return None
        given = Argument(value, "weights")
        array, count = given.for_core(), self.values.shape[-2]
        if array.shape[-1:] != (count,):
            raise InputError.about(
                "weights", f"has shape {array.shape}; pass one for each of the {count} samples"
            )
        check_leading_axes(array.shape[:-1], self.batch, "weights")
        if self.batch:
            self._check_rows(given, 1)
        else:
            check_row_order((self.source, 1), (given, 0))
        return array

    def size_cost(self, value: object) -> Array:
        given = Argument(value, "size_cost")
        array = given.for_core()
        check_leading_axes(array.shape, self.batch, "size_cost")
        self._check_rows(given, 0)
        return array

    def _check_rows(self, given: Argument, ndim: int) -> None:
        if given.dims:
            check_dims(given, self.argument, self.source.dims)
        if given.is_labelled:
            self._order = check_row_order((given, ndim), known=self._order)

    def _size(self, value: object, argument: str) -> Array:
        """One size, or one per row. Any size beyond the labels means the same."""
        if isinstance(value, int | float | str | None):
            return np.array(min(as_count(value, argument), self.labels + 1), np.int64)
        given = Argument(value, argument)
        sizes = given.integers()
        check_leading_axes(sizes.shape, self.batch, argument)
        self._check_rows(given, 0)
        require(sizes >= 0, sizes, argument, "pass an integer of at least 0")
        return sizes

    def _costs(self, argument: str, costs: Array, names: Names | None) -> Array:
        if names is not None:
            if self.names is None:
                raise InputError.about(
                    argument,
                    f"has the names {show(names)}, but {self.argument} is a bare array, whose "
                    f"column order is unknown; pass {self.argument} as a data frame, or the costs "
                    "as an array in its order",
                )
            costs = costs[..., order_by_name(names, self.names, argument, self.argument)]
        if costs.ndim == 0:
            return costs[None]
        if costs.ndim > 1 and costs.shape[-1] == 1:
            check_leading_axes(costs.shape[:-1], self.batch, argument)
        else:
            self._check_per_label(costs, argument)
        return costs

    def _check_per_label(self, array: Array, argument: str) -> None:
        if array.shape[-1:] != (self.labels,):
            raise InputError.about(
                argument,
                f"has shape {array.shape}; give it one entry for each of the {self.labels} labels",
            )
        check_leading_axes(array.shape[:-1], self.batch, argument)


def per_label(probs: object, kind: str) -> Input:
    """A probability or log-odds for each label."""
    if not isinstance(kind, str) or kind not in ("probs", "logits"):
        raise InputError.about(
            "kind",
            f"is {kind!r}; each label needs a probability of its own, so use 'probs', or 'logits' "
            "for log-odds",
        )
    given = Argument(probs, "probs")
    if isinstance(given.values, list | tuple):
        refuse_distribution_per_label(given.values, kind)
    return Input(given.for_core(), given, 1)


def refuse_distribution_per_label(items: Sequence[object], kind: str) -> None:
    """scikit-learn's multi-label `predict_proba`, whose labels would be read as the batch."""
    for item in items:
        table = np.asarray(item) if _is_table(item) else item
        if (
            not isinstance(table, np.ndarray)
            or table.shape[1:] not in ((1,), (2,))
            or not table.size
        ):
            return
        values = as_floats(table, "probs")
        with np.errstate(all="ignore"):
            totals = (np.exp(values) if kind == "logits" else values).sum(axis=1)
        if not np.allclose(totals, 1, rtol=0, atol=0.015):
            return
    if items:
        given = "np.exp of each array" if kind == "logits" else "probs"
        raise InputError.about(
            "probs",
            "is a list of one distribution per label, as from scikit-learn's multi-label "
            f"predict_proba; convert it with minrisk.estimate.from_multilabel({given}). If it is a "
            "batch of (rows, labels) arrays, pass np.stack(probs)",
        )


def _is_table(item: Any) -> bool:
    """Whether `item` is a list of equally long lists of numbers."""
    return is_list_of(item, 1) and all(
        is_list_of(row, 0) and len(row) == len(item[0]) for row in item
    )


def distribution(probs: object, kind: str) -> Input:
    """A distribution over classes."""
    source = Argument(probs, "probs")
    given = Input(source.for_core(), source, 1)
    check_classes(given.labels, kind, "probs")
    return given


def sampled(samples: object, loss: object) -> Input:
    """Sampled sets, which may not be decoded under every loss."""
    if isinstance(loss, Jaccard):
        raise InputError.about(
            "loss",
            "is Jaccard, whose best set is intractable to find from samples; use FBeta, or pick "
            "the best of a list of sets with minrisk.candidates.decode and a function of two sets",
        )
    source = Argument(samples, "samples")
    given = Input(_zeros_and_ones(source.array()), source, 2)
    if given.values.shape[-2] == 0:
        raise InputError.about("samples", f"has shape {given.values.shape}; pass at least one")
    return given


def _zeros_and_ones(array: Array) -> Array:
    """Indicators are read in place, where `for_core` would widen them to float64."""
    if array.dtype.kind == "b" or (array.dtype == np.int64 and array.flags.aligned):
        return array
    if array.dtype in (np.int8, np.uint8) and array.view(np.uint8).max(initial=0) <= 1:
        return array.view(bool)
    return for_core(array, "samples")
