"""The tree of least expected loss."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._base import MASK_GAP, Decision, InputError
from ..._inputs import marks_infeasible
from ..._verify.layout import entry
from ..._verify.numbers import exact, rounded
from ..._verify.outputs import checked_risk, filled, refuse_infeasible
from ..._verify.values import Index
from .._problem import Arguments, read_problem
from ._sentences import Sentence, Sentences, Tree, Values

# Below this share of the costs, 1 minus a marginal has too few digits to give a risk.
_CONFIDENT = 1e-4


def decode(post: Arguments, loss: object, *, on_infeasible: str = "raise") -> Decision:
    """The possible tree with the least expected cost of wrong arcs. See `minrisk.trees.decode`.

    Examples
    --------
    >>> post = mr.reference.trees.Posterior([[0.4, 0.0, 0.6], [0.3, 0.7, 0.0]])
    >>> mr.reference.trees.decode(post, "hamming").action
    array([0, 1])
    """
    model, costs = read_problem(post, loss)
    batch, mark = Sentences(post), marks_infeasible(on_infeasible)
    trees = filled(batch.item_shapes(model.tree_shape), -1, np.int64)
    risks = filled(batch.batch, math.inf, np.float64)
    for index in batch:
        sentence, own = batch.sentence(index), word_costs(batch, costs, index)
        usable = sentence.scores
        if model.kind == "logits":
            usable = unmasked(sentence, sentence.best(sentence.scores) or [])
        tree = sentence.best(negated_risks(sentence, own, usable))
        if tree is None:
            refuse_infeasible("sentence", index, mark)
            continue
        batch.write_tree(trees, index, tree)
        risks[index] = checked_risk(rounded(sum(map(exact, word_risks(sentence, own, tree)))))
    return model.decision(trees, risks[()])


def word_costs(batch: Sentences, costs: Any, index: Index) -> list[float]:
    if costs is None:
        return [1.0] * batch.words(index)
    entries = [entry(costs, index, (word,)) for word in range(batch.words(index))]
    for cost, place in entries:
        if not abs(cost) <= float(np.finfo(batch.dtype.name).max):
            problem = f"is {cost}; it must be finite in {batch.dtype}, so use smaller units"
            raise InputError.about("loss", problem, place)
    return [cost for cost, _ in entries]


def negated_risks(sentence: Sentence, costs: list[float], usable: Values) -> Values:
    """Minus the expected cost of each `usable` arc; nothing if there is no tree."""
    return {
        (word, head): {r: exact(costs[word - 1] * (own[r] - 1)) for r in usable[word, head]}
        for (word, head), own in (sentence.marginals() or {}).items()
        if usable[word, head]
    }


def word_risks(sentence: Sentence, costs: list[float], tree: Tree) -> list[float]:
    """Each word's cost, times the probability that its arc in `tree` is wrong."""
    marginals, arcs = sentence.marginals() or {}, list(enumerate(tree, 1))
    risks = [costs[w - 1] * (1 - marginals[w, head][relation]) for w, (head, relation) in arcs]
    if sum(map(abs, risks)) >= sum(_CONFIDENT * abs(cost) for cost in costs):
        return risks
    total = sentence.log_total() or 0
    others = [sentence.without(word, *arc).log_total() for word, arc in arcs]
    return [
        0.0 if other is None else cost * math.exp(min(rounded(other - total), 0))
        for cost, other in zip(costs, others, strict=True)
    ]


def unmasked(sentence: Sentence, best: Tree) -> Values:
    """The scores that are not masks, and those of the best tree."""
    by_score = sorted((max(own.values()), word) for (word, _), own in sentence.scores.items())
    largest = {word: score for score, word in by_score}
    gap = exact(MASK_GAP)
    kept = set(enumerate(best, 1))
    return {
        (word, head): {
            relation: score
            for relation, score in own.items()
            if largest[word] - score <= gap or (word, (head, relation)) in kept
        }
        for (word, head), own in sentence.scores.items()
    }
