"""The checks of dependency trees."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from .._base import InputError, show
from .._verify.comparison import (
    PRECISION,
    Comparison,
    differs,
    implausible,
    malformed,
    malformed_pair,
)
from .._verify.layout import part
from .._verify.numbers import exact, rounded
from .._verify.outputs import refuse_infeasible
from .._verify.sentences import (
    compare_log_probs,
    compare_totals,
    log_partition,
    score_allowance,
    wrong_marginals,
)
from .._verify.values import Index
from ._problem import Arguments, read_problem
from ._reference._decode import negated_risks, unmasked, word_costs, word_risks
from ._reference._posterior import entropy
from ._reference._sentences import Sentence, Sentences, Tree, Values, read_tree
from ._reference._several import best_trees


def _best(result: Any, self: Arguments, on_infeasible: str) -> Comparison:
    batch = Sentences(self)

    def goal(sentence: Sentence, _: Index) -> tuple[Values, list[float] | None]:
        return sentence.scores, None

    return _chosen_trees(result, batch, on_infeasible, "score", goal)


def _decode(result: Any, post: Any, loss: object, on_infeasible: str) -> Comparison:
    batch, (_, costs) = Sentences(post), read_problem(post, loss)

    def goal(sentence: Sentence, index: Index) -> tuple[Values, list[float] | None]:
        own = word_costs(batch, costs, index)
        if batch.model.kind != "logits":
            return negated_risks(sentence, own, sentence.scores), own
        best = sentence.best(sentence.scores) or []
        if unmasked(sentence, []) != sentence.scores:
            # Which masks are lifted depends on the best tree, and a near-tie may fall either way.
            heads = claimed_best()
            claimed = best if heads is None else read_tree(part(heads, index)[: sentence.words])
            terms, most = (sentence.terms(sentence.scores, tree) for tree in (claimed, best))
            shortfall = PRECISION[batch.dtype] * sentence.words
            if terms and most and rounded(sum(most) - sum(terms)) <= shortfall:
                best = claimed
        return negated_risks(sentence, own, unmasked(sentence, best)), own

    @cache
    def claimed_best() -> Any:
        try:
            return post.best(on_infeasible="mark").action
        except InputError:  # A score may overflow where a risk does not.
            return None

    return _chosen_trees(result, batch, on_infeasible, "risk", goal)


def _marginals(result: Any, self: Arguments, on_infeasible: str) -> Comparison:
    batch = Sentences(self)

    def problems(index: Index) -> Iterator[str]:
        arcs, table = batch.sentence(index).marginals(), part(result, index)
        if arcs is None:
            refuse_infeasible("sentence", index, on_infeasible == "mark")
        expected = np.full(table.shape, np.nan)
        batch.write_marginals(expected, arcs or {})
        return wrong_marginals(table, expected, batch)

    faults = malformed("the result", result, batch.item_shapes(tuple), batch.dtype)
    return Comparison("sentence", batch.batch, faults, problems)


def _log_partition(result: Any, self: Arguments) -> Comparison:
    batch = Sentences(self)

    def target(index: Index) -> tuple[float, float]:
        sentence = batch.sentence(index)
        best = sentence.best(sentence.scores)
        return log_partition(sentence, index), score_allowance(batch, sentence, best)

    return compare_totals("the log partition", result, batch, target)


def _log_prob(result: Any, self: Arguments, heads: object) -> Comparison:
    batch = Sentences(self)
    trees = batch.model.read_heads(heads)
    return compare_log_probs(result, batch, lambda i: (batch.sentence(i), batch.tree(trees, i)))


def _entropy(result: Any, self: Arguments, on_infeasible: str) -> Comparison:
    batch = Sentences(self)

    def target(index: Index) -> tuple[float, float]:
        allowance = PRECISION[batch.dtype] * batch.words(index)
        return entropy(batch, index, on_infeasible == "mark"), allowance

    return compare_totals("the entropy", result, batch, target)


def _top_k(result: Any, self: Arguments, k: int, on_infeasible: str) -> Comparison:
    batch = Sentences(self)

    def problems(index: Index) -> Iterator[str]:
        sentence, seen = batch.sentence(index), []
        best = best_trees(sentence, max(k, 1))
        if not best:
            refuse_infeasible("sentence", index, on_infeasible == "mark")
        for rank, action in enumerate(part(result[0], index)):
            name, total = f"the score at rank {rank}", float(result[1][(*index, rank)])
            if (action[sentence.words if rank < len(best) else 0 :] != -1).any():
                yield f"rank {rank} is {show(action.tolist())}, but must be -1 where it has no arc"
            if rank >= len(best):
                yield from differs(name, total, -math.inf, 0)
                continue
            tree = read_tree(action[: sentence.words])
            terms = sentence.terms(sentence.scores, tree)
            if terms is None or tree in seen:
                yield f"rank {rank}, {show(action.tolist())}, is impossible or comes twice"
                return
            seen.append(tree)
            gap = rounded(best[rank][1] - sum(terms))
            if abs(gap) > PRECISION[batch.dtype] * sentence.words:
                yield f"rank {rank}, {show(action.tolist())}, is off the reference's by {gap!r}"
            allowance = score_allowance(batch, sentence, tree)
            yield from differs(name, total, rounded(sum(terms)), allowance)

    shapes = batch.item_shapes(batch.model.stacked_shape(k))
    faults = malformed_pair(result, shapes, (*batch.batch, k))
    return Comparison("sentence", batch.batch, faults, problems)


def _sample(result: Any, self: Arguments, n: int, seed: object, on_infeasible: str) -> Comparison:
    batch = Sentences(self)

    def problems(index: Index) -> Iterator[str]:
        sentence = batch.sentence(index)
        if (total := sentence.log_total()) is None:
            refuse_infeasible("sentence", index, on_infeasible == "mark")
        outputs = sentence.words * math.log((sentence.words + 1) * (batch.model.relations or 1))
        for number, action in enumerate(part(result, index)):
            name = f"sample {number}, {show(action.tolist())},"
            if (action[0 if total is None else sentence.words :] != -1).any():
                yield f"{name} must be -1 where it has no arc"
            if total is not None:
                terms = sentence.terms(sentence.scores, read_tree(action[: sentence.words]))
                own = -math.inf if terms is None else rounded(sum(terms) - total)
                yield from implausible(name, own, outputs)

    shapes = batch.item_shapes(batch.model.stacked_shape(n))
    faults = malformed("the result", result, shapes, np.int64)
    return Comparison("sentence", batch.batch, faults, problems)


def _chosen_trees(
    result: Any,
    batch: Sentences,
    on_infeasible: str,
    name: str,
    goal: Callable[[Sentence, Index], tuple[Values, list[float] | None]],
) -> Comparison:
    """Trees with their "score" or "risk". `goal` gives what they maximise, and any costs."""
    sign = -1 if name == "risk" else 1

    def problems(index: Index) -> Iterator[str]:
        sentence = batch.sentence(index)
        values, costs = goal(sentence, index)
        action, total, best = part(result[0], index), float(result[1][index]), sentence.best(values)
        if best is None:
            refuse_infeasible("sentence", index, on_infeasible == "mark")
        if (action[len(best or ()) :] != -1).any():
            yield f"the action is {show(action.tolist())}, but must be -1 where there is no arc"
        if best is None:
            yield from differs(f"the {name} of a sentence with no tree", total, -sign * math.inf, 0)
            return
        tree = read_tree(action[: sentence.words])
        own, wanted = (show(t if batch.labeled else [head for head, _ in t]) for t in (tree, best))
        terms, most = sentence.terms(values, tree), sum(sentence.terms(values, best) or ())
        if terms is None:
            yield f"{own} is not a possible tree; the reference has {wanted}"
            return
        value = rounded(sign * sum(terms))
        if math.isinf(value):
            yield f"the {name} of the tree {own} overflows float64, which must be refused"
        if costs is None:
            shortfall = PRECISION[batch.dtype] * sentence.words
            rounding = score_allowance(batch, sentence, tree)
        else:
            shortfall, value, rounding = _risk_allowances(batch, sentence, costs, tree, best)
        # Scores that both trees share excuse nothing, however large.
        if rounded(most - sum(terms)) > shortfall:
            yield f"the tree {own} has {name} {value!r}, but {wanted} has {rounded(sign * most)!r}"
        yield from differs(f"the {name} of the tree", total, value, rounding)

    faults = malformed_pair(result, batch.item_shapes(batch.model.tree_shape), batch.batch)
    return Comparison("sentence", batch.batch, faults, problems)


def _risk_allowances(
    batch: Sentences, sentence: Sentence, costs: list[float], tree: Tree, best: Tree
) -> tuple[float, float, float]:
    """How far `tree` may fall short of `best`; its risk; and how far that may be off."""
    precision, risks = PRECISION[batch.dtype], word_risks(sentence, costs, tree)
    differing = [cost for cost, own, other in zip(costs, tree, best, strict=True) if own != other]
    shortfall = sum(precision * abs(cost) + sys.float_info.min for cost in differing)
    underflow = sum(1e-50 * abs(cost) + sys.float_info.min for cost in costs)
    risk = rounded(sum(map(exact, risks)))
    return shortfall, risk, underflow + sum(precision * abs(own) for own in risks)


CHECKS: dict[str, Callable[..., Comparison]] = {
    "trees.decode": _decode,
    "trees.Posterior.best": _best,
    "trees.Posterior.marginals": _marginals,
    "trees.Posterior.entropy": _entropy,
    "trees.Posterior.top_k": _top_k,
    "trees.Posterior.sample": _sample,
    "trees.Posterior.log_partition": _log_partition,
    "trees.Posterior.log_prob": _log_prob,
}
