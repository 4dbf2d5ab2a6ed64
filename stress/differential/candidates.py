"""Calls on lists of candidates."""

from __future__ import annotations

from typing import Any, NamedTuple

from .call import Call
from .draw import Draw

_ALPHABETS = ["ab", "ab ", "abc  .,", "aé€😀 \t\u00a0\u2003\x1c", "the cat's (mat)!"]


class _Table(NamedTuple):
    """A loss of the user's, over outputs that are indices."""

    costs: list[list[float]]

    def __call__(self, action: int, truth: int) -> float:
        return self.costs[action][truth]


def risk(draw: Draw) -> Call:
    loss = _loss(draw)
    candidates, truths, weights = _group(draw, loss)
    return Call((candidates, loss), {"truths": truths, "weights": weights})


def decode(draw: Draw) -> Call:
    call = risk(draw)
    return call._replace(exact_ties=draw.ties)


def decode_batch(draw: Draw) -> Call:
    loss = _loss(draw)
    groups = [_group(draw, loss) for _ in range(draw.pick([0, 1, 1, 2, 2, 3]))]
    candidates, truths, weights = ([group[part] for group in groups] for part in range(3))
    return Call((candidates, loss), {"truths": truths, "weights": weights}, draw.ties)


def _loss(draw: Draw) -> Any:
    if draw.chance(0.2):
        return _Table(draw.spoiled(draw.costs((4, 4))).tolist())
    ratios = [] if draw.ties else ["wer", "cer", "chrf", "chrf++"]
    return draw.pick(["exact", "edit", "edit", *ratios])


def _group(draw: Draw, loss: Any) -> tuple[list[Any], list[Any] | None, Any]:
    """The candidates, the truths and the weights."""
    count, true_count, longest = draw.between(1, 3), draw.between(1, 3), 7
    if draw.large:
        count, true_count, longest = draw.pick([(2, 1, 140), (200, 1, 30), (2, 70, 9), (9, 9, 12)])
    elif draw.medium:
        count, true_count, longest = draw.pick([(2, 1, 40), (9, 1, 6), (1, 33, 4)])
    if draw.bad and draw.chance(0.1):
        count = 0
    alphabet = draw.pick(_ALPHABETS)
    stem = [draw.pick(alphabet) for _ in range(draw.between(0, longest))]
    join = draw.pick(["".join, "".join, list, tuple]) if loss in ("exact", "edit") else "".join

    def output() -> Any:
        """Near the others, as samples are, so that they share n-grams or are equal."""
        if isinstance(loss, _Table):
            return draw.between(0, 3)
        change = draw.pick([0, 0.1, 0.3, 1])
        edited = (
            draw.pick(alphabet) * draw.between(0, 2) if draw.chance(change) else c for c in stem
        )
        return join("".join(edited))

    candidates = [output() for _ in range(count)]
    truths = None if count < 4 and draw.chance(0.5) else [output() for _ in range(true_count)]
    size = len(candidates if truths is None else truths)
    has_weights = size and (draw.ties or draw.chance(0.5))
    return candidates, truths, draw.given(draw.scores((size,), "weights")) if has_weights else None
