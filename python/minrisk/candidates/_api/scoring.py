"""Scores groups under a built-in loss, in the core."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from functools import cached_property, cmp_to_key
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._base import Array
from .._problem import BuiltIn, Group, Ranking
from .._problem.duplicates import first_alike
from .._problem.equality import ATOMS, Key, comparing, plain, plain_items
from .._problem.losses import NAMED_CHRF
from .ballots import part_of, scaled_weights
from .pairs import ROUNDING, is_less

# With weights no further apart than this, rounding hides no difference in a built-in loss.
_EVEN_WEIGHTS = 1e-4


class Numbered(NamedTuple):
    """A group whose outputs go by number. The core reads it by name."""

    texts: list[Any]
    """Each distinct output, as a string or a list of symbols; none for the loss "exact"."""
    candidates: list[int]
    truths: list[int]
    weights: Array


class BuiltInScorer:
    """One group, with the methods of a `UserScorer`."""

    def __init__(self, group: Group, loss: BuiltIn) -> None:
        self._group, self._loss = group, loss

    @cached_property
    def action_of(self) -> list[int]:
        return first_alike(self._group.candidates, self._loss)

    @property
    def truth_of(self) -> list[int]:
        alone = self._group.truths is self._group.candidates
        return self.action_of if alone else first_alike(self._group.truths, self._loss)

    def estimate(self, actions: list[int], truths: list[int], weights: list[float]) -> Array:
        return risks_of([part_of(self._group, actions, truths, np.array(weights))], self._loss)[0]

    def rank(self, k: int, actions: list[int]) -> Ranking:
        part = part_of(self._group, actions, range(len(self._group.truths)), self._group.weights)
        [best] = rankings_of([part], self._loss, k)
        return best._replace(actions=[actions[place] for place in best.actions])


def risks_of(groups: list[Group], loss: BuiltIn) -> list[Array]:
    """The risk of each candidate, for each of `groups`."""
    if loss == "cosine":
        return [_cosine_risks(group) for group in groups]
    numbered = [_numbered(group, loss) for group in groups]
    risks = _core.candidates.risks(
        numbered, NAMED_CHRF.get(loss, loss) if isinstance(loss, str) else loss
    )
    ends = accumulate((len(group.candidates) for group in groups), initial=0)
    return [risks[start:end] for start, end in pairwise(ends)]


def rankings_of(groups: list[Group], loss: BuiltIn, k: int) -> list[Ranking]:
    """The `k` best distinct candidates, for each of `groups`."""
    pairs = zip(groups, risks_of(groups, loss), strict=True)
    ranked = [(_best(group, loss, risks, k), risks) for group, risks in pairs]
    return [Ranking(best, [risks[action] for action in best]) for best, risks in ranked]


def table_of(group: Group, loss: BuiltIn) -> Array:
    """The loss of every candidate against every truth. Under a rate, it is the errors."""
    sides = [group.candidates, group.truths]
    if loss == "wer":
        sides = [[text.split() for text in texts] for texts in sides]
    singles = [Group(sides[0], [truth], None, group.place) for truth in sides[1]]
    return np.transpose(risks_of(singles, "edit" if loss in ("wer", "cer") else loss))


def _best(group: Group, loss: BuiltIn, risks: Array, k: int) -> list[int]:
    """A heavy truth, against which the best candidates do alike, can hide all the others."""
    weights = group.weights
    is_even = weights is None or weights.min() >= _EVEN_WEIGHTS * weights.max()
    if k == 1 and is_even:
        return [int(risks.argmin())]
    order = np.argsort(risks, kind="stable")
    if k == 1:
        order = order[risks[order] <= risks[order[0]] * (1 + ROUNDING)]
    firsts = first_alike([group.candidates[action] for action in order], loss)
    order = order[list(dict.fromkeys(firsts))]
    if weights is None or is_even:
        return [*order[:k].tolist()]
    best: list[int] = []
    gaps = np.flatnonzero(risks[order[1:]] > risks[order[:-1]] * (1 + ROUNDING))
    for close in np.split(order, gaps + 1)[:k]:
        best += _in_exact_order(group, loss, sorted(close.tolist()), weights)
    return best[:k]


def _in_exact_order(group: Group, loss: BuiltIn, actions: list[int], weights: Array) -> list[int]:
    if len(actions) == 1:
        return actions
    table = table_of(part_of(group, actions, range(len(weights)), weights), loss).tolist()
    losses, listed = dict(zip(actions, table, strict=True)), weights.tolist()

    def compare(action: int, other: int) -> int:
        return -is_less(listed, losses[action], losses[other])

    return sorted(actions, key=cmp_to_key(compare))


def _cosine_risks(group: Group) -> Array:
    truths = None if group.truths is group.candidates else np.asarray(group.truths)
    return _core.candidates.cosine_risks(
        np.asarray(group.candidates), truths, scaled_weights(group)
    )


# Two variation selectors and the keycap are marks to Unicode, but belong to no word.
_EMOJI_MARKS = 0xFE0E, 0xFE0F, 0x20E3


class _Separators(dict[int, int]):
    """For `str.translate`: all but letters, their marks and digits become spaces."""

    def __missing__(self, code: int) -> int:
        is_kept = unicodedata.category(chr(code))[0] in "LMN" and code not in _EMOJI_MARKS
        self[code] = code if is_kept else ord(" ")
        return self[code]


def _numbered(group: Group, loss: BuiltIn) -> Numbered:
    alone = group.truths is group.candidates
    outputs = [*group.candidates, *(() if alone else group.truths)]
    texts: list[Any] = []
    if loss == "exact":
        with comparing(str(loss)):
            numbers = _by_equality(plain(outputs))
    elif set(map(type, outputs)) == {str}:
        numbers, texts = _distinct(outputs)
        if loss == "rouge-l":
            separators = _Separators()
            texts = [text.lower().translate(separators) for text in texts]
    else:
        with comparing(str(loss)):
            numbers, texts = _distinct_sequences(outputs)
    count = len(group.candidates)
    truths = numbers if alone else numbers[count:]
    return Numbered(texts, numbers[:count], truths, scaled_weights(group))


def _distinct(keys: Iterable[Any]) -> tuple[list[int], list[Any]]:
    """The place of each key among the distinct ones, and those."""
    places: dict[Any, int] = {}
    return [places.setdefault(key, len(places)) for key in keys], list(places)


def _by_equality(values: list[Any]) -> list[int]:
    return _distinct(values if ATOMS.issuperset(map(type, values)) else map(Key, values))[0]


def _distinct_sequences(outputs: list[Any]) -> tuple[list[int], list[list[int]]]:
    """As `_distinct`, with a number for each item. An object that recurs is read once."""
    objects = {id(output): output for output in outputs}
    sequences = [plain_items(output) for output in objects.values()]
    symbols = _by_equality(list(chain.from_iterable(sequences)))
    ends = accumulate(map(len, sequences), initial=0)
    numbers, texts = _distinct(tuple(symbols[start:end]) for start, end in pairwise(ends))
    number_of = dict(zip(objects, numbers, strict=True))
    return [number_of[id(output)] for output in outputs], list(map(list, texts))
