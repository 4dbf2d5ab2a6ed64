"""The distribution over a chain's paths."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import chain as fast
from ..._arrays import marks_infeasible
from ..._errors import InputError
from ..._results import Best
from ...chain._model import Inputs, read_model
from ...constraints import Automaton
from .._values import Index, filled
from . import _lattice
from ._model import Chain, Chains, Paths, checked_score, refuse_infeasible


class Posterior(fast.Posterior):
    """A distribution over label sequences. See `minrisk.chain.Posterior`.

    It inherits only the constructor, which keeps the arguments and checks their shapes. The
    `decode` and `risk` of either twin take either twin's posterior.

    Examples
    --------
    >>> post = mr.reference.chain.Posterior([[0.6, 0.4], [0.3, 0.7]], [[0.9, 0.1], [0.1, 0.9]])
    >>> post.best().action
    array([1, 1])
    """

    __module__ = "minrisk.reference.chain"
    __slots__ = ()

    def best(self, *, on_infeasible: str = "raise") -> Best:
        """The most probable path; of equal ones, the lexicographically smallest."""
        return _best(read_posterior(self), marks_infeasible(on_infeasible))

    def marginals(self, *, on_infeasible: str = "raise") -> Any:
        """The probability of each label at each position, laid out like the emissions."""
        mark = marks_infeasible(on_infeasible)
        model = read_posterior(self)
        layout = model.layout
        result = layout.result(0, layout.dtype, model.labels)
        for sequence in layout.sequences():
            rows = _lattice.marginals(model.chain(sequence))
            if rows is None:
                refuse_infeasible(sequence, mark)
            else:
                layout.write(result, sequence, rows)
        return result

    def log_partition(self) -> Any:
        """The logarithm of each sequence's total weight; -inf if it has no path."""
        model = read_posterior(self)
        totals = filled(model.layout.batch, 0, np.float64)
        for sequence in model.layout.sequences():
            totals[sequence] = log_partition(model.chain(sequence), sequence)
        return totals[()]

    def log_prob(self, paths: object) -> Any:
        """The log-probability of one path per sequence; -inf for an impossible one."""
        model = read_posterior(self)
        chosen = Paths(model.layout, paths, "paths", model.labels, model.names)
        totals = filled(model.layout.batch, 0, np.float64)
        for sequence in model.layout.sequences():
            totals[sequence] = log_prob(model.chain(sequence), chosen.at(sequence), sequence)
        return totals[()]


def viterbi(
    emissions: object,
    transitions: object = None,
    *,
    constraint: Automaton | None = None,
    on_infeasible: str = "raise",
    **options: Any,
) -> Best:
    """The most probable path that meets `constraint`. See `minrisk.chain.viterbi`.

    Examples
    --------
    >>> even = mr.constraints.parity(2, 1)
    >>> mr.reference.chain.viterbi([[0.6, 0.4], [0.1, 0.9]], constraint=even).action
    array([1, 1])
    """
    if "given" in options:
        raise InputError.about("given", "belongs to Posterior; viterbi calls it constraint=")
    inputs = Inputs(emissions, transitions, given=constraint, **options)
    checked = read_model(inputs, given_as="constraint")
    mark = marks_infeasible(on_infeasible)
    return _best(Chains(inputs, checked), mark)


def read_posterior(posterior: fast.Posterior) -> Chains:
    return Chains(posterior._inputs, read_model(posterior._inputs))


def log_partition(chain: Chain, sequence: Index) -> float:
    total = _lattice.log_partition(chain)
    return -math.inf if total is None else checked_score(total, sequence)


def log_prob(chain: Chain, path: list[int], sequence: Index) -> float:
    scores, total = _lattice.step_scores(chain, path), _lattice.log_partition(chain)
    if scores is None or total is None:
        return -math.inf
    return checked_score(sum(scores) - total, sequence)


def _best(model: Chains, mark: bool) -> Best:
    layout = model.layout
    paths, scores = layout.result(-1, np.int64), filled(layout.batch, -math.inf, np.float64)
    for sequence in layout.sequences():
        best = _lattice.best_path(model.chain(sequence))
        if best is None:
            refuse_infeasible(sequence, mark)
        else:
            layout.write(paths, sequence, best[0])
            scores[sequence] = checked_score(best[1], sequence)
    return Best(paths, scores[()], model.labels, model.names)
