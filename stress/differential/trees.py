"""Calls on dependency trees."""

from __future__ import annotations

from typing import Any

import minrisk as mr
import numpy as np

from .call import Call
from .draw import Array, Draw


def best(draw: Draw) -> Call:
    sentences = _Sentences(draw, draw.between(125, 132) if draw.large and draw.chance(0.2) else 0)
    return Call((sentences.posterior(),), {"on_infeasible": draw.on_infeasible()}, draw.ties)


def marginals(draw: Draw) -> Call:
    return Call((_Sentences(draw).posterior(),), {"on_infeasible": draw.on_infeasible()})


def log_partition(draw: Draw) -> Call:
    return Call((_Sentences(draw).posterior(),), {})


def log_prob(draw: Draw) -> Call:
    sentences = _Sentences(draw)
    trees = [_tree(draw, words, sentences.relations) for words in sentences.lengths]
    return Call((sentences.posterior(), sentences.laid_out(trees, -1, 1)), {})


def decode(draw: Draw) -> Call:
    sentences, loss = _Sentences(draw), "hamming"
    posterior = sentences.posterior()
    if draw.chance(0.6):
        costs = [draw.spoiled(draw.costs((words,)), np.nan, np.inf) for words in sentences.lengths]
        loss = sentences.laid_out(costs, np.nan, 1)
    return Call((posterior, loss), {"on_infeasible": draw.on_infeasible()})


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
        if self._layout != "padded":
            return pieces if self._layout == "list" else self._draw.stored(pieces[0])
        shape = (len(pieces), *(self._width, self._width + 1)[:axes], *pieces[0].shape[axes:])
        padded = np.full(shape, padding, pieces[0].dtype)
        for slot, piece in zip(padded, pieces, strict=True):
            slot[tuple(map(slice, piece.shape))] = piece
        return self._draw.stored(padded)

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
