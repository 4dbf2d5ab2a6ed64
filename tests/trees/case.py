"""Dependency trees. A size is of sentences, words and relations."""

from functools import partial
from typing import Any

import minrisk as mr
import numpy as np
from common.cases import Case, Workload
from common.draw import Array, Draw, Drawn
from common.inputs import Inputs, Size, lazy, uniform
from contract.calls import MARK, ROWS, WORDS, Call
from minrisk import trees


def _examples(make):
    for variant, relations in (("", ()), ("labeled", (2,))):
        shape, words = (ROWS, WORDS, WORDS + 1, *relations), make.lengths(WORDS)
        # Each word's probabilities sum to 1 over its sentence's own heads.
        scores, allowed = np.zeros(shape), make.rng.random(shape) < 0.75
        for row, word in np.argwhere(np.arange(WORDS) < words[:, None]):
            heads = [head for head in range(words[row] + 1) if head != word + 1]
            probs = make.probs(scores[row, word, heads].size)
            scores[row, word, heads] = probs.reshape(-1, *relations)
            allowed[row, word, word] = True
        tree = {"scores": scores, "lengths": words, "allowed": allowed, "labeled": bool(relations)}
        heads = np.tile(np.arange(WORDS), (ROWS, 1))
        heads = np.stack([heads, heads % 2], -1) if relations else heads
        traits = {"source": "scores", "holds": "factors", "post": "trees", "over_pairs": True}
        call = partial(Call, variant=variant, **traits)
        yield call("trees.Posterior.best", tree)
        yield call("trees.Posterior.marginals", tree, follows=True)
        yield call("trees.Posterior.entropy", tree)
        yield call("trees.Posterior.top_k", tree | {"k": 2})
        yield call("trees.Posterior.sample", tree | {"n": 2, "seed": 0})
        yield call("trees.Posterior.log_partition", tree)
        yield call("trees.Posterior.log_prob", tree | {"heads": heads}, whole=("heads",))
        yield call("trees.decode", tree | {"loss": make.weights(ROWS, WORDS)})


def _two_words(twin):
    return twin.trees.Posterior(np.zeros((2, 3)), kind="logits")


def _best(draw: Draw) -> Drawn:
    sentences = _Sentences(draw, draw.between(125, 132) if draw.large and draw.chance(0.2) else 0)
    return Drawn((sentences.posterior(),), {"on_infeasible": draw.on_infeasible()}, draw.ties)


def _top_k(draw: Draw) -> Drawn:
    arguments = (_Sentences(draw).posterior(), draw.pick([0, 1, 2, 2] if draw.large else [2, 3, 7]))
    return Drawn(arguments, {"on_infeasible": draw.on_infeasible()}, draw.ties)


def _sample(draw: Draw) -> Drawn:
    arguments = (_Sentences(draw).posterior(), draw.pick([0, 1, 2, 5]), draw.between(0, 99))
    return Drawn(arguments, {"on_infeasible": draw.on_infeasible()})


def _marginals(draw: Draw) -> Drawn:
    return Drawn((_Sentences(draw).posterior(),), {"on_infeasible": draw.on_infeasible()})


def _log_partition(draw: Draw) -> Drawn:
    return Drawn((_Sentences(draw).posterior(),), {})


def _log_prob(draw: Draw) -> Drawn:
    sentences = _Sentences(draw)
    trees = [_tree(draw, words, sentences.relations) for words in sentences.lengths]
    return Drawn((sentences.posterior(), sentences.laid_out(trees, -1, 1)), {})


def _decode(draw: Draw) -> Drawn:
    sentences, loss = _Sentences(draw), "hamming"
    posterior = sentences.posterior()
    if draw.chance(0.6):
        costs = [draw.spoiled(draw.costs((words,)), np.nan, np.inf) for words in sentences.lengths]
        loss = sentences.laid_out(costs, np.nan, 1)
    return Drawn((posterior, loss), {"on_infeasible": draw.on_infeasible()})


class _Sentences:
    """The lengths and the layout of a batch, and its number of relations, if it has any."""

    def __init__(self, draw: Draw, words: int = 0) -> None:
        self._draw = draw
        count, shortest, longest = draw.pick([1, 1, 1, 2]), 1, 4
        if words:
            count, shortest, longest = 1, words, words
        elif draw.large:
            count, shortest, longest = draw.pick([(1, 15, 18), (1, 23, 34), (300, 1, 9)])
        elif draw.medium:
            count, shortest, longest = draw.pick([(1, 5, 9), (1, 5, 9), (9, 1, 3)])
        self.lengths = [draw.between(shortest, longest) * draw.chance(0.97) for _ in range(count)]
        self.relations = (draw.between(1, 3),) if draw.chance(0.25) else ()
        self._layout = draw.pick(["list", "padded", "alone" if count == 1 else "padded"])
        self._width = max(self.lengths) + draw.between(0, 1)

    def laid_out(self, pieces: list[Array], padding: float, axes: int) -> Any:
        """An argument from each sentence's own, whose first `axes` run over words and heads."""
        shape = (self._width, self._width + 1)[:axes]
        return self._draw.laid_out(pieces, self._layout, padding, shape)

    def posterior(self) -> mr.trees.Posterior:
        draw, kind = self._draw, self._draw.kind("logits")
        scores = [self._scores(words, kind) for words in self.lengths]
        allowed = [draw.allowed(piece.shape) for piece in scores] if draw.chance(0.2) else None
        return mr.trees.Posterior(
            self.laid_out(scores, np.nan, 2),
            kind=kind,
            lengths=self.lengths if self._layout == "padded" else None,
            labeled=bool(self.relations),
            projective=draw.chance(0.4),
            single_root=draw.chance(0.6),
            allowed=allowed and self.laid_out(allowed, False, 2),
        )

    def _scores(self, words: int, kind: str) -> Array:
        draw, relations = self._draw, max(self.relations, default=1)
        on_itself = np.eye(words, words + 1, 1, bool).repeat(relations, 1)
        rows = draw.scores(on_itself.shape, kind, on_itself if draw.chance(0.7) else None)
        return draw.spoiled(rows.reshape(words, words + 1, *self.relations))


def _tree(draw: Draw, words: int, relations: tuple[int, ...]) -> Array:
    """Mostly a tree with a single root, and now and then any heads at all."""
    heads, attached = draw.rng.integers(words + 1, size=words), []
    for word in draw.shuffled(range(words)) if draw.chance(0.85) else ():
        heads[word] = draw.pick(attached or [0])
        attached.append(word + 1)
    if relations:
        heads = np.stack([heads, draw.rng.integers(relations[0], size=words)], -1)
    return draw.spoiled(heads, -1, words + 3)


class _Arcs(Inputs):
    arcs = lazy(lambda x: x.floats(5 * x.random(x.batch, x.steps, x.steps + 1)))
    labelled = lazy(lambda x: x.floats(x.random(x.batch, x.steps, x.steps + 1, x.labels)))
    # Leaves some sentences without a tree, which only the exact kernel can tell.
    allowed = lazy(lambda x: x.keep(x.random(x.batch, x.steps, x.steps + 1) < 0.6))
    listed = lazy(lambda x: list(x.arcs))
    heads = lazy(lambda x: x.keep(np.tile(np.arange(x.steps), (x.batch, 1))))
    tree = lazy(lambda x: x.posterior(projective=False))
    projective_tree = lazy(lambda x: x.posterior(projective=True))

    def posterior(self, **options):
        """It keeps no copy, so that its arrays can change after it has checked them."""
        options |= {"kind": "logits", "lengths": self.lengths, "copy": False}
        return trees.Posterior(self.arcs, **options)


def _long(batch, words, scale=1, projective=False):
    scores = np.broadcast_to(uniform(words, words + 1) * scale, (batch, words, words + 1))
    return trees.Posterior(scores, kind="logits", projective=projective)


_on = partial(
    Workload, inputs=_Arcs, threaded=Size(60, 36, 2), capped=[Size(5000, 2, 1), Size(1, 150, 1)]
)

CASE = Case(
    enumeration="test_enumeration.py",
    examples=_examples,
    ties={
        "trees.Posterior.best": (lambda m: _two_words(m).best(), [0, 1]),
        "trees.Posterior.top_k": (lambda m: _two_words(m).top_k(2), [[0, 1], [2, 0]]),
        "trees.decode": (lambda m: m.trees.decode(_two_words(m), "hamming"), [0, 1]),
    },
    draws={
        "trees.decode": (_decode, 2),
        "trees.Posterior.best": (_best, 2),
        "trees.Posterior.marginals": (_marginals, 2),
        "trees.Posterior.entropy": (_marginals, 1),
        "trees.Posterior.top_k": (_top_k, 1),
        "trees.Posterior.sample": (_sample, 1),
        "trees.Posterior.log_partition": (_log_partition, 1),
        "trees.Posterior.log_prob": (_log_prob, 1),
    },
    workloads={
        "best": _on(lambda x: x.tree.best()),
        "marginals": _on(lambda x: x.tree.marginals()),
        "entropy": _on(lambda x: x.tree.entropy()),
        "top_k": _on(lambda x: x.tree.top_k(3)),
        "sample": _on(lambda x: x.tree.sample(3, seed=0)),
        "projective sample": _on(lambda x: x.projective_tree.sample(3, seed=0)),
        "log_prob": _on(lambda x: x.tree.log_prob(x.heads)),
        "projective best": _on(lambda x: x.projective_tree.best()),
        "projective decode": _on(lambda x: trees.decode(x.projective_tree, x.row_costs)),
        "list": _on(
            lambda x: trees.Posterior(x.listed, kind="weights").log_partition(), is_list=True
        ),
        "labelled": _on(
            lambda x: trees.decode(
                trees.Posterior(x.labelled, kind="weights", labeled=True), "hamming"
            ),
            capped=[Size(1, 100, 3), Size(1, 2, 20_000)],
        ),
        "allowed": _on(
            lambda x: trees.decode(
                trees.Posterior(x.arcs, kind="logits", allowed=x.allowed), "hamming", **MARK
            )
        ),
    },
    endless={
        "batch": lambda: _long(200_000, 200).log_partition,
        "top_k": lambda: partial(_long(1, 300, projective=True).top_k, 10**4),
        "exact": lambda: _long(1, 1000, 1e30).log_partition,
        "projective": lambda: _long(1, 1000, 1e30, projective=True).log_partition,
    },
    large={
        "long best": lambda: _long(1, 8000).best,
        "long marginals": lambda: _long(1, 2000).marginals,
        "long projective": lambda: _long(1, 1000, projective=True).marginals,
    },
)
