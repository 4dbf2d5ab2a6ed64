"""Temperature scaling."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._labels import Names, order_by_name, show
from .._observed import as_labels, check_by, refuse_numbers, to_indices
from .._stored import check_format
from ..chain import Posterior
from ..chain._decode import refuse_layout_options
from ..chain._model import read_model
from ..chain._sequences import Sequences
from ._held_out import BinaryRows, HeldOut, Paths, Rows, tempered, with_logits
from ._search import fit
from ._table import Table, below_top, has_no_sequences, log_scores, read_table, softmax

_FORMAT = 1
_CHAIN = "chain"
_NO_BEST_TEMPERATURE = {
    0.0: "posterior separates the truths perfectly, so the likelihood rises without end as the "
    "temperature falls; calibrate on more data, which the model was not trained on",
    math.inf: "posterior does no better than chance, so the likelihood rises without end with the "
    "temperature; check that truth and posterior have the same class order",
    1.0: "every temperature gives the truths the same likelihood; calibrate on more varied data",
}


class Calibrator:
    """A fitted temperature and bias. Make one with `calibrate`, and call it on new posteriors.

    Calibrated log scores are ``log(p) / temperature``, plus `bias` for the second of two classes.
    """

    __module__ = "minrisk.estimate"
    __slots__ = ("_bias", "_classes", "_names", "_takes", "_temperature")

    def __init__(
        self, temperature: float, bias: float, takes: str, classes: int, names: Names | None
    ) -> None:
        self._temperature = temperature
        self._bias = bias
        self._takes = takes
        self._classes = classes
        self._names = names

    @property
    def temperature(self) -> float:
        """Above 1 for a model that was overconfident."""
        return self._temperature

    @property
    def bias(self) -> float:
        """What is added to the log-odds of the second of two classes; 0 with more classes."""
        return self._bias

    def __call__(self, posterior: Any) -> Any:
        """Calibrated probabilities in the form of `posterior`, or a calibrated `Posterior`.

        Parameters
        ----------
        posterior : array-like, data frame, list of sequences, or chain.Posterior
            Of the kind that this was fitted on. A frame's columns may come in any order.
        """
        if isinstance(posterior, Posterior) != (self._takes == _CHAIN):
            wanted = "a chain.Posterior" if self._takes == _CHAIN else f"rows of {self._takes}"
            raise InputError.about(
                "posterior",
                f"is a {type(posterior).__name__}, but the calibrator was fitted on {wanted}; "
                "pass the same, or fit another",
            )
        if self._takes == _CHAIN:
            return self._on_chain(posterior)
        if has_no_sequences(posterior):
            return []
        table = read_table(posterior, "posterior", self._takes)
        bias = self._bias_for(table)
        hint = f"pass {self._takes}, which the calibrator was fitted on"
        table.check(self._takes, hint)
        scores = below_top(log_scores(table.values, self._takes))
        return table.restore(softmax(tempered(scores, 1 / self._temperature, bias, scores.dtype)))

    def _on_chain(self, posterior: Posterior) -> Posterior:
        # Finds bad values while they are still of the kind that the caller knows.
        posterior.log_partition()
        if has_no_sequences(posterior._inputs.emissions):
            return posterior
        table = _emissions(posterior)
        scores = log_scores(table.values, posterior._inputs.kind)
        scores = tempered(scores, 1 / self._temperature, self._bias_for(table), table.values.dtype)
        with np.errstate(over="ignore"):
            return with_logits(posterior, table.restore(scores))

    def _bias_for(self, table: Table) -> float:
        """The bias of the table's last column, once its classes are known to be the fitted ones."""
        if table.classes != self._classes:
            raise InputError.about(
                "posterior",
                f"has {table.classes} classes, but the calibrator was fitted on {self._classes}; "
                "pass the same model's output",
            )
        indices = tuple(range(self._classes))
        own = self._names or indices
        if table.names and (self._names or set(table.names) == set(indices)):
            order = order_by_name(table.names, own, "posterior", "the data that it was fitted on")
            return self._bias if order[0] == 0 else -self._bias
        if self._bias and own != indices:
            raise InputError.about(
                "posterior",
                f"has no names, so the bias fitted on {show(own)} could go to the wrong class; "
                "name its classes as they were, or fit on bare arrays too",
            )
        return self._bias

    def __repr__(self) -> str:
        bias = f", bias={self._bias:.4g}" if self._classes == 2 else ""
        return f"Calibrator(temperature={self._temperature:.4g}{bias}, takes={self._takes!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _FORMAT} | {slot[1:]: getattr(self, slot) for slot in self.__slots__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state, _FORMAT, "calibrator")
        for slot in self.__slots__:
            setattr(self, slot, state[slot[1:]])


def calibrate(
    posterior: Any,
    truth: object,
    *,
    kind: str = "probs",
    mask: object = None,
    by: str | None = None,
) -> Calibrator:
    """Fit the temperature, and with two classes a bias, that make held-out truths likeliest.

    With two classes this is Platt scaling. A zero stays zero.

    Parameters
    ----------
    posterior : array-like, data frame, list of sequences, or chain.Posterior
        The model's output on data that it was not trained on. For a `Posterior`, the temperature
        applies to the emissions, and the likelihood is that of whole paths.
    truth : array-like, or a list of sequences
        The true label of each row or position, by index or by name.
    kind : {"probs", "logits", "weights"}
        What `posterior` holds, unless it is a `Posterior`.
    mask : array-like, optional
        True or 1 at the rows that count. A `Posterior` brings its own.
    by : {"index", "name"}, optional
        What integers in `truth` are. Needed if the names are integers other than 0..K-1.

    Returns
    -------
    Calibrator
        Call it on new posteriors of the same kind. It has `temperature` and `bias`, and pickles.

    Warns
    -----
    UserWarning
        If truths of probability 0 are left out. If only one of two classes occurs, so that no
        bias is fitted. If the likelihood has no maximum, as when the model makes no error: the
        temperature is then the one nearest 1 that reaches half of the likelihood's bound.

    Examples
    --------
    >>> too_sure = [[0.98, 0.01, 0.01]] * 10
    >>> calibrator = mr.estimate.calibrate(too_sure, [0] * 8 + [1, 2])
    >>> round(calibrator.temperature, 2)
    2.2
    >>> calibrator([0.01, 0.98, 0.01]).round(3)
    array([0.1, 0.8, 0.1])
    """
    check_by(by)
    is_chain = isinstance(posterior, Posterior)
    if has_no_sequences(posterior._inputs.emissions if is_chain else posterior):
        raise InputError.about("posterior", "is empty; pass some held-out data")
    if is_chain:
        refuse_layout_options(kind, None, None)
        table = _emissions(posterior)
        held_out = _paths(posterior, table, truth, mask, by)
    else:
        table = read_table(posterior, "posterior", kind)
        held_out = _rows(table, truth, kind, mask, by)
    seen = np.unique(held_out.truths_in_doubt)
    if table.classes == 2 and len(seen) == 1:
        _warn("truth has only one of the two classes, so no bias is fitted; calibrate on both")
    temperature, bias, limit = fit(held_out, with_bias=table.classes == 2 and len(seen) == 2)
    if limit is not None:
        _warn(f"{_NO_BEST_TEMPERATURE[limit]} (using a temperature of {temperature:.4g})")
    return Calibrator(temperature, bias, _CHAIN if is_chain else kind, table.classes, table.names)


def _emissions(posterior: Posterior) -> Table:
    table = read_table(posterior._inputs.emissions, "posterior", posterior._inputs.kind)
    return table._replace(names=read_model(posterior._inputs).labels)


def _rows(table: Table, truth: object, kind: str, mask: object, by: str | None) -> HeldOut:
    real = table.layout.read_mask(mask)
    filler = np.asarray(1 / table.classes, table.values.dtype)
    table._replace(values=np.where(real[..., None], table.values, filler)).check(kind)
    labels = _read_truth(table, truth, real, by)[real]
    scores = below_top(log_scores(table.values[real], kind))
    kept = scores[np.arange(len(labels)), labels] > -np.inf
    _report_left_out(kept, "truths")
    return (BinaryRows if table.classes == 2 else Rows)(scores[kept], labels[kept])


def _paths(
    posterior: Posterior, table: Table, truth: object, mask: object, by: str | None
) -> HeldOut:
    sequence, real = _positions(read_model(posterior._inputs).sequences)
    sequence, real = sequence.reshape(table.layout.shape), real.reshape(table.layout.shape)
    if mask is not None and not np.array_equal(table.layout.read_mask(mask), real):
        refuse_layout_options("probs", None, mask)
    labels = _read_truth(table, truth, real, by)
    kept = np.asarray(posterior.log_prob(table.layout.split(labels)) > -np.inf)
    counted = real & kept.ravel()[sequence]
    _report_left_out(kept.ravel()[np.unique(sequence[real])], "true paths")
    scores = log_scores(table.values, posterior._inputs.kind)
    return Paths(posterior, scores, table.layout, labels, kept, counted)


def _positions(sequences: Sequences) -> tuple[Array, Array]:
    """The sequence that each position belongs to, and whether it is real."""
    shape, lengths = sequences.positions, sequences.lengths
    real = np.ones(shape, bool) if sequences.mask is None else sequences.mask != 0
    if len(shape) == 2:
        sequence, step = np.indices(shape)
        return sequence, real if lengths is None else step < lengths[:, None]
    if isinstance(sequences.rows, list):
        lengths = np.array([len(rows) for rows in sequences.rows])
    counts = shape if lengths is None else lengths
    return np.repeat(np.arange(len(counts)), counts), real


def _read_truth(table: Table, truth: object, real: Array, by: str | None) -> Array:
    values = table.layout.read(truth, "truth", as_labels)
    # Polars and CSV files can only spell an integer name as text.
    spelt = [(index, str(name)) for index, name in enumerate(table.names or ())]
    if by is None and any(name.isdecimal() and name != str(index) for index, name in spelt):
        refuse_numbers(values[real], table.names or (), "truth")
    with table.layout.locating("truth"):
        return to_indices(values, real, table.classes, table.names, "truth", by)


def _report_left_out(kept: Array, what: str) -> None:
    if not kept.size:
        raise InputError.about("truth", "has no real positions; pass some held-out data")
    if not kept.any():
        raise InputError.about(
            "truth", "has probability 0 throughout; check that its class order is the posterior's"
        )
    if not kept.all():
        _warn(
            f"{kept.size - kept.sum()} of {kept.size} {what} have probability 0, which no "
            "temperature changes, and are left out; if the zeros are rounding, pass logits",
            depth=2,
        )


def _warn(message: str, depth: int = 0) -> None:
    warnings.warn(message, stacklevel=3 + depth)
