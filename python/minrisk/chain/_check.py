"""The checks of chains."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._base import show
from .._verify.comparison import (
    PRECISION,
    Comparison,
    differs,
    implausible,
    malformed,
    malformed_pair,
)
from .._verify.lattice import (
    Lattice,
    Sums,
    best_path,
    entropy,
    marginals,
    near_best_paths,
    pair_marginals,
    step_scores,
    top_paths,
    transition_counts,
)
from .._verify.layout import Layout, read
from .._verify.numbers import Exact, expectation, rounded
from .._verify.outputs import refuse_infeasible
from .._verify.values import Index
from ..constraints import Automaton
from ._check_streams import STREAM_CHECKS
from ._problem import Arguments
from ._reference._decode import Predictions, Problem
from ._reference._model import checked_sums
from ._reference._paths import Paths
from ._reference._posterior import log_partition, log_probs, paths_to_score, read_posterior
from ._reference._support import Support

_NEGLIGIBLE = 1e-290
"""A marginal below this may count as 0."""
_UNSEEN_SHARE = 1e-20
"""Two paths may tie if their risks differ by less than this share."""

Allowances = Callable[[list[int], list[int]], tuple[float, float]]
"""Of a path and the best one: how far it may fall short, and how far its total may be off."""


def _best(result: Any, self: Arguments, on_infeasible: str) -> Comparison:
    model = read_posterior(self)
    layout = model.layout

    def problems(sequence: Index) -> Iterator[str]:
        chain = model.chain(sequence)
        allowance = partial(_score_allowances, layout, chain)
        return _path_problems(result, layout, sequence, chain, on_infeasible, "score", allowance)

    faults = malformed_pair(result, layout.shapes(), layout.batch)
    return Comparison("sequence", layout.batch, faults, problems)


def _viterbi(
    result: Any,
    emissions: object,
    transitions: object,
    constraint: Automaton | None,
    on_infeasible: str,
    options: dict[str, Any],
) -> Comparison:
    posterior = Arguments(emissions, transitions, given=constraint, **options)
    return _best(result, posterior, on_infeasible)


def _marginals(
    compute: Callable[[Sums], list[Any]],
    axes: int,
    result: Any,
    self: Arguments,
    on_infeasible: str,
) -> Comparison:
    """Probabilities with this many `axes` of labels at each position."""
    model = read_posterior(self)
    layout, own = model.layout, (model.labels,) * axes

    def problems(sequence: Index) -> Iterator[str]:
        summed, expected = checked_sums(model.chain(sequence), sequence), {}
        if summed is None:
            refuse_infeasible("sequence", sequence, on_infeasible == "mark")
        else:
            expected = dict(zip(layout.places(sequence), compute(summed), strict=True))
        for place in layout.slots(sequence):
            allowance = PRECISION[layout.dtype] if place in expected else 0
            values, wanted = (
                np.array(read(result, place)),
                np.array(expected.get(place, np.zeros(own))),
            )
            for at in map(tuple, np.argwhere(~(abs(values - wanted) <= allowance)).tolist()):
                name = f"the marginal at {[*place, *at]}"
                yield from differs(name, float(values[at]), float(wanted[at]), allowance)

    faults = malformed("the result", result, layout.shapes(*own), layout.dtype)
    return Comparison("sequence", layout.batch, faults, problems)


def _expectation(
    compute: Callable[[Sums], Any], axes: int, result: Any, self: Arguments, on_infeasible: str
) -> Comparison:
    """Totals over a sequence's steps, with this many `axes` of labels."""
    model = read_posterior(self)
    layout, own = model.layout, (model.labels,) * axes

    def problems(sequence: Index) -> Iterator[str]:
        summed, wanted, allowance = (
            checked_sums(model.chain(sequence), sequence),
            np.zeros(own),
            0.0,
        )
        if summed is None:
            refuse_infeasible("sequence", sequence, on_infeasible == "mark")
        else:
            wanted[...] = compute(summed)
            allowance = PRECISION[layout.dtype] * summed.lattice.length
        for at, value in np.ndenumerate(result[sequence]):
            name = f"the count at {list(at)}" if at else "the entropy"
            yield from differs(name, float(value), float(wanted[at]), allowance)

    faults = malformed("the result", result, (*layout.batch, *own), np.float64)
    return Comparison("sequence", layout.batch, faults, problems)


def _top_k(result: Any, self: Arguments, k: int, on_infeasible: str) -> Comparison:
    model = read_posterior(self)
    layout = model.layout

    def problems(sequence: Index) -> Iterator[str]:
        chain, seen = model.chain(sequence), set()
        best = top_paths(chain, max(k, 1))
        if not best:
            refuse_infeasible("sequence", sequence, on_infeasible == "mark")
        allowance = partial(_score_allowances, layout, chain)
        for rank in range(k):
            paths = layout.layer(result[0], rank)
            pair, wanted = (paths, result[1][..., rank]), best[rank] if rank < len(best) else None
            for problem in _rank_problems(
                pair, layout, sequence, chain, wanted, "score", allowance
            ):
                yield f"at rank {rank}, {problem}"
            path = tuple(read(paths, place) for place in layout.places(sequence))
            if wanted is not None and path in seen:
                yield f"the path {show(path)} comes twice"
            seen.add(path)

    faults = malformed_pair(result, layout.stacked_shapes(k), (*layout.batch, k))
    return Comparison("sequence", layout.batch, faults, problems)


def _sample(result: Any, self: Arguments, n: int, seed: object, on_infeasible: str) -> Comparison:
    model = read_posterior(self)
    layout = model.layout

    def problems(sequence: Index) -> Iterator[str]:
        chain = model.chain(sequence)
        summed = checked_sums(chain, sequence)
        if summed is None:
            refuse_infeasible("sequence", sequence, on_infeasible == "mark")
        places = [] if summed is None else layout.places(sequence)
        for number in range(n):
            paths = layout.layer(result, number)
            yield from padding_problems(paths, layout, sequence, places)
            if summed is not None:
                path = [read(paths, place) for place in places]
                scores = step_scores(chain, path)
                own = -math.inf if scores is None else rounded(sum(scores) - summed.total)
                outputs = len(path) * math.log(model.labels)
                yield from implausible(f"sample {number}, {show(path)},", own, outputs)

    faults = malformed("the result", result, layout.stacked_shapes(n), np.int64)
    return Comparison("sequence", layout.batch, faults, problems)


def _log_partition(result: Any, self: Arguments) -> Comparison:
    model = read_posterior(self)

    def expected(sequence: Index) -> tuple[float, float]:
        chain = model.chain(sequence)
        return log_partition(chain, sequence), _score_allowance(model.layout, chain, _top(chain))

    return _totals("the log partition", result, model.layout, expected)


def _log_prob(result: Any, self: Arguments, paths: object) -> Comparison:
    model = read_posterior(self)
    layout, (own, paths_of) = model.layout, paths_to_score(model, paths)

    def problems(sequence: Index) -> Iterator[str]:
        chain, chosen = model.chain(sequence), paths_of(sequence)
        top, values = _top(chain), np.ravel(result[sequence]).tolist()
        expected = log_probs(chain, chosen, sequence)
        for path, value, wanted in zip(chosen, values, expected, strict=True):
            allowance = _score_allowance(layout, chain, path or [], top)
            yield from differs("the log-probability", value, wanted, allowance)

    faults = malformed("the log-probability", result, (*layout.batch, *own), np.float64)
    return Comparison("sequence", layout.batch, faults, problems)


def _decode(result: Any, on_infeasible: str, **arguments: Any) -> Comparison:
    problem = Problem(**arguments)
    layout = problem.layout

    def problems(sequence: Index) -> Iterator[str]:
        lattice = problem.predictions(sequence)

        def allowances(path: list[int], best: list[int]) -> tuple[float, float]:
            allowance = partial(_risk_allowance, problem, sequence, lattice)
            shortfall, error = allowance(path, regret=True), allowance(path)
            unseen = _UNSEEN_SHARE * error / PRECISION[layout.dtype]
            return shortfall + allowance(best, regret=True) + unseen, error

        def found() -> list[str]:
            own = _path_problems(
                result, layout, sequence, lattice, on_infeasible, "risk", allowances
            )
            return list(own)

        if (first := found()) and all(found() for _ in _near_ties(layout, lattice)):
            yield from first

    faults = malformed_pair(result, layout.shapes(), layout.batch)
    return Comparison("sequence", layout.batch, faults, problems)


def _risk(result: Any, actions: object, **arguments: Any) -> Comparison:
    problem = Problem(**arguments)
    chosen = Paths(problem.layout, actions, "actions", problem.actions, problem.names)

    def expected(sequence: Index) -> tuple[float, float]:
        risk, lattice = problem.risk(sequence, chosen), problem.predictions(sequence)
        return risk, _risk_allowance(problem, sequence, lattice, chosen.at(sequence))

    return _totals("the risk", result, problem.layout, expected)


def _totals(
    name: str, result: Any, layout: Layout, expected: Callable[[Index], tuple[float, float]]
) -> Comparison:
    """One number per sequence, whose `expected` value comes with its allowance."""
    return Comparison(
        "sequence",
        layout.batch,
        malformed(name, result, layout.batch, np.float64),
        lambda sequence: differs(name, float(result[sequence]), *expected(sequence)),
    )


def _path_problems(
    result: Any,
    layout: Layout,
    sequence: Index,
    lattice: Lattice | None,
    on_infeasible: str,
    name: str,
    allowance_for: Allowances,
) -> Iterator[str]:
    """What is wrong with a returned path and its "score" or "risk", as `name` says."""
    best = None if lattice is None else best_path(lattice)
    if best is None:
        refuse_infeasible("sequence", sequence, on_infeasible == "mark")
    yield from _rank_problems(result, layout, sequence, lattice, best, name, allowance_for)


def padding_problems(
    actions: Any, layout: Layout, sequence: Index, decoded: list[Index]
) -> Iterator[str]:
    """Every place of the sequence that is not `decoded` must hold -1."""
    for place in sorted(set(layout.slots(sequence)) - set(decoded)):
        yield from differs(f"the action at {list(place)}", read(actions, place), -1, 0)


def _rank_problems(
    result: Any,
    layout: Layout,
    sequence: Index,
    lattice: Lattice | None,
    best: tuple[list[int], Exact] | None,
    name: str,
    allowance_for: Allowances,
) -> Iterator[str]:
    """The returned path must score as `best` does, or be absent if that is None."""
    actions, total = result[0], float(result[1][sequence])
    sign = -1 if name == "risk" else 1
    places = [] if best is None else layout.places(sequence)
    yield from padding_problems(actions, layout, sequence, places)
    if lattice is None or best is None:
        yield from differs(f"the {name} of an infeasible sequence", total, -sign * math.inf, 0)
        return
    path = [read(actions, place) for place in places]
    in_range = all(0 <= label < lattice.labels for label in path)
    scores = step_scores(lattice, path) if in_range else None
    if scores is None:
        yield f"the path {show(path)} is not feasible; the reference has {show(best[0])}"
        return
    (shortfall, allowance), own = allowance_for(path, best[0]), rounded(sign * sum(scores))
    if math.isinf(own):
        yield f"the {name} of the path {show(path)} overflows float64, which must be refused"
    if abs(rounded(best[1] - sum(scores))) > shortfall:
        yield (
            f"the path {show(path)} has {name} {own!r}, but {show(best[0])} has "
            f"{rounded(sign * best[1])!r}"
        )
    yield from differs(f"the {name} of the path", total, own, allowance)


def _top(chain: Lattice) -> list[int]:
    best = best_path(chain)
    return [] if best is None else best[0]


def _score_allowance(layout: Layout, chain: Lattice, *paths: list[int]) -> float:
    """Only the steps of `paths` count, so a huge score that no path can use excuses nothing."""
    precision = PRECISION[layout.dtype]
    scores: list[Exact] = [s for path in paths for s in step_scores(chain, path) or ()]
    return precision * chain.length + rounded(sum(map(abs, scores)) // round(1 / precision))


def _score_allowances(
    layout: Layout, chain: Lattice, path: list[int], best: list[int]
) -> tuple[float, float]:
    allowance = _score_allowance(layout, chain, path, best)
    return allowance, allowance


def _risk_allowance(
    problem: Problem,
    sequence: Index,
    predictions: Predictions | None,
    path: list[int],
    regret: bool = False,
) -> float:
    """The precision's share of the expected size of the costs of `path`.

    With `regret`, a cost counts only for what it exceeds the least under that truth by.
    """
    assert predictions is not None
    precision, allowance = PRECISION[problem.layout.dtype], 0.0
    places = problem.layout.places(sequence)
    for place, weights, action in zip(places, predictions.weights, path, strict=True):
        table = problem.table(place)
        least = [min(column) if regret else 0 for column in zip(*table, strict=True)]
        costs = [abs(cost - floor) for cost, floor in zip(table[action], least, strict=True)]
        allowance += precision * expectation(weights, costs)
        allowance += _NEGLIGIBLE * max(costs) + sys.float_info.min
    if (switches := problem.switch_costs) is not None:
        cheapest = min(map(min, switches)) if regret else 0
        paid = sum(abs(switches[a][b] - cheapest) for a, b in pairwise(path))
        allowance += rounded(paid // round(1 / precision))
    return allowance


def _near_ties(layout: Layout, predictions: Predictions | None) -> Iterator[None]:
    """Gives `predictions` in turn the support of each path that could pass for the best one."""
    if predictions is None or predictions.support is None or not predictions.support.has_masks:
        return
    chain = predictions.support.chain
    for path in near_best_paths(chain, PRECISION[layout.dtype]):
        predictions.support = Support(chain, path)
        yield


CHECKS: dict[str, Callable[..., Comparison]] = {
    "chain.viterbi": _viterbi,
    "chain.decode": _decode,
    "chain.risk": _risk,
    "chain.Posterior.best": _best,
    "chain.Posterior.marginals": partial(_marginals, marginals, 1),
    "chain.Posterior.pair_marginals": partial(_marginals, pair_marginals, 2),
    "chain.Posterior.transition_counts": partial(_expectation, transition_counts, 2),
    "chain.Posterior.entropy": partial(_expectation, entropy, 0),
    "chain.Posterior.top_k": _top_k,
    "chain.Posterior.sample": _sample,
    "chain.Posterior.log_partition": _log_partition,
    "chain.Posterior.log_prob": _log_prob,
    **STREAM_CHECKS,
}
