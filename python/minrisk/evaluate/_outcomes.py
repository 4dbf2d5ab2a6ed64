"""Reads truths, actions and a loss, and matches their shapes and names."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._base import Array, Best, Decision, InputError, Names, show
from .._inputs import (
    Argument,
    as_finite,
    as_floats,
    as_labels,
    check_by,
    check_leading_axes,
    check_row_order,
    is_missing,
    is_sequence_list,
    names_agree,
    order_by_name,
    pack,
    require,
    to_indices,
)
from ..losses import zero_one
from ..losses._fit import as_loss, named_after
from ..losses._loss import Loss
from ._entries import entries


class Outcomes:
    """The truths, and the loss that judges `actions`: ``{argument's name: its value}``."""

    def __init__(
        self,
        truth: object,
        actions: Mapping[str, object],
        loss: object,
        mask: object,
        by: str | None,
    ) -> None:
        check_by(by)
        given = Argument(truth, "truth")
        values, self.layout = pack(given, as_labels)
        self.real = self.layout.read_mask(mask)
        self._order = check_row_order((given, 0))
        actions = {name: self._in_row_order(own, name) for name, own in actions.items()}
        self._actions = {name: _unless_sets(own, name, given) for name, own in actions.items()}
        self._by = by
        if isinstance(loss, str) and loss in ("exact", "hamming"):
            self.loss = self._zero_one(values)
        else:
            self.loss = self._read_loss(Argument(loss, "loss"))
        self.truth = self._indices(values, self.loss._size[1], self.loss._label_names, "truth")

    def costs(self, argument: str) -> Array:
        """The cost at each position of the actions called `argument`."""
        return self.costs_of(self.read_action(argument))

    def costs_of(self, action: Array) -> Array:
        with np.errstate(all="ignore"):
            costs = entries(self.loss, *map(np.atleast_1d, (action, self.truth, self.real)))
        costs = costs.reshape(self.layout.shape)
        with self.layout.locating("loss"):
            require(np.isfinite(costs), costs, "loss", "the cost at that position must be finite")
        return costs

    def _in_row_order(self, action: object, argument: str) -> object:
        """The actions and the loss must agree on the rows, even if the truths have no index."""
        if isinstance(action, Decision | Best):
            rows = getattr(action, "_rows", None) or {}
            check_row_order((self.layout.source, 0), known=rows)
            given = Argument(SimpleNamespace(_row_order=rows), argument)
        else:
            action = given = Argument(action, argument)
        self._order = check_row_order((given, 0), known=self._order)
        return action

    def _indices(self, values: Array, count: int, names: Names | None, argument: str) -> Array:
        with self.layout.locating(argument):
            return to_indices(values, self.real, count, names, argument, self._by)

    def read_action(self, argument: str) -> Array:
        action, count, names = self._actions[argument], self.loss._size[0], self.loss._action_names
        if not isinstance(action, Decision | Best):
            values = self.layout.read(Argument(action, argument), as_labels)
            self._check_indices_are_clear(values, argument)
            return self._indices(values, count, names, argument)
        # A result knows what its indices mean, whatever `by` says of the truths.
        own, by = action._names, "index"
        values = self.layout.read(Argument(action.action, argument), as_labels)
        if own and (not names_agree(own, names) if names else set(own) == set(range(count))):
            named = np.fromiter((*own, -1), object)[values.ravel()]
            values, by = named.reshape(values.shape), "name"
        with self.layout.locating(argument):
            return to_indices(values, self.real, count, names, argument, by)

    def _check_indices_are_clear(self, values: Array, argument: str) -> None:
        """An argmax counts a frame's columns, which a decision has matched to the loss by name."""
        labels = self.loss._label_names
        if self._by is not None or labels is None or values.dtype.kind not in "iuf":
            return
        for other, action in self._actions.items():
            columns = getattr(action, "_columns", None) if isinstance(action, Decision) else None
            if columns and columns != labels and set(columns) == set(labels):
                raise InputError.about(
                    argument,
                    f"holds indices, which could count the loss's labels {show(labels)} or the "
                    f"columns {show(columns)} behind {other}; pass names, as from idxmax(axis=1)",
                )

    def _read_loss(self, given: Argument) -> Loss:
        loss = given.values
        if isinstance(loss, Loss | str) or loss is None or callable(loss) or given.is_frame:
            fitted = as_loss(given)
        else:
            # A table for each position is read in place, and may hold anything at padding.
            if self.layout.bounds is not None and is_sequence_list(loss, 2):
                table = self.layout.read(given, as_floats, ndim=2)
            else:
                table = given.floats()
            fitted = named_after(given, as_finite(table, "loss") if table.ndim == 2 else table)
        check_leading_axes(fitted.shape[:-2], self.layout.shape, "loss")
        check_row_order((self.layout.source, 0), (given, 0), known=self._order)
        return fitted

    def _zero_one(self, truth: Array) -> Loss:
        """Exact-match loss, over the results' names or else the labels that occur."""
        columns, orders = {"truth": truth}, []
        for argument, action in self._actions.items():
            if isinstance(action, Decision | Best) and action._names:
                orders.append(action._names)
            else:
                given = action.action if isinstance(action, Decision | Best) else action
                columns[argument] = self.layout.read(Argument(given, argument), as_labels)
        if orders:
            return zero_one(self._all_names(orders, columns))
        found = {argument: _distinct(values[self.real]) for argument, values in columns.items()}
        has_numbers = {a: any(isinstance(x, Real) for x in own) for a, own in found.items() if own}
        for argument, own in has_numbers.items():
            if own != has_numbers.get("truth", own):
                raise InputError.about(
                    argument,
                    "and truth mix indices with names, which this loss cannot match; pass both in "
                    "one way, or use losses.zero_one(labels)",
                )
        labels = list(dict.fromkeys(label for own in found.values() for label in own))
        if self._by != "name":
            labels = [label for label in labels if not (isinstance(label, Real) and label < 0)]
        self._by = "name"
        self._actions = {name: self.layout.split(columns[name]) for name in self._actions}
        return zero_one(labels or 1)

    def _all_names(self, orders: list[Names], unnamed: dict[str, Array]) -> Names:
        """Every name in `orders`. Where they disagree, an index would mean nothing."""
        names = tuple(dict.fromkeys(name for order in orders for name in order))
        if self._by != "name" and any(order != names[: len(order)] for order in orders):
            for argument, values in unnamed.items():
                if any(isinstance(label, Real) for label in _distinct(values[self.real])):
                    raise InputError.about(
                        argument,
                        "holds indices, but the results have their names in different orders; "
                        "pass names, or use losses.zero_one(labels)",
                    )
        return names


def _unless_sets(action: object, argument: str, truth: Argument) -> object:
    """Decoded sets are a yes or no for each label, so their names belong to the columns."""
    if not isinstance(action, Decision) or getattr(action.action, "dtype", None) != np.bool_:
        return action
    columns = truth.columns if len(truth.axes) > 1 else None
    if columns is None or action._names is None:
        return action.action
    return action.action[..., order_by_name(action._names, columns, argument, "truth")]


def _distinct(values: Array) -> list[Any]:
    items = values.tolist() if values.dtype.kind == "O" else np.unique(values).tolist()
    hashable = (item for item in items if isinstance(item, Hashable))
    return [item for item in dict.fromkeys(hashable) if not is_missing(item)]
