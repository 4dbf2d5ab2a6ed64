"""Every span's probability, from the paths through it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ..._verify.comparison import PRECISION
from ..._verify.lattice import (
    Lattice,
    State,
    Sums,
    backward,
    best_path,
    forward,
    near_best_paths,
    steps,
    sums,
)
from ..._verify.numbers import Exact, log_sum, rounded
from ..._verify.outputs import checked_score
from ..._verify.values import Index
from ...chain._problem import Arguments, Model
from ...chain._reference._model import Acceptor, Chains
from ...chain._reference._support import Support
from ...constraints._tagging import Tagging
from .._problem import OTHER_SCHEME_ODDS, Scheme


class Span(NamedTuple):
    """`start` and `stop` count the real positions only."""

    start: int
    stop: int
    type: str


class Truth(NamedTuple):
    """The true spans of one sequence, if its tags follow `scheme`."""

    scheme: Scheme
    length: int
    spans: dict[Span, float]
    """The probability of every span for which it is not zero."""
    against: dict[Span, float]
    """The probability that each of those is not true, as a sum over what else could be."""
    supported: set[Span]
    """Those that need no mask but the best path's."""


class Problem:
    """A posterior over well-formed tags, read one sequence at a time."""

    def __init__(self, post: Arguments, checked: Model, schemes: Sequence[Scheme]) -> None:
        self._schemes = schemes
        self._model = Chains(post._inputs, checked)
        self.layout, self.scheme = self._model.layout, self._schemes[0]
        self._rules = [Acceptor(own.well_formed, self._model.labels) for own in self._schemes]

    def truth(self, sequence: Index) -> Truth | None:
        """None if there is no well-formed path."""
        return next(self.truths(sequence))

    def truths(self, sequence: Index) -> Iterator[Truth | None]:
        """The truth, and then any under a scheme or best path that rounding could choose."""
        chain = self._model.chain(sequence)
        readings = [
            (scheme, summed, rules)
            for scheme, rules in zip(self._schemes, self._rules, strict=True)
            if (summed := sums(_WellFormed(chain, rules)))
        ]
        if len(readings) == 2:
            lead = rounded(readings[1][1].total - readings[0][1].total)
            lead -= math.log(OTHER_SCHEME_ODDS)
            is_close = abs(lead) <= PRECISION[self.layout.dtype] * chain.length
            readings = (readings[::-1] if lead > 0 else readings)[: 1 + is_close]
        if not readings:
            yield None
        for scheme, summed, rules in readings:
            checked_score(summed.total, "emissions", sequence)
            spans, openings = _spans(summed, scheme.tagging)
            truth = Truth(scheme, chain.length, spans, _against(spans, openings), set(spans))
            if not (Support(chain).has_masks and (best := best_path(summed.lattice))):
                yield truth
                continue
            for path in _with_near_ties(summed.lattice, best[0], PRECISION[self.layout.dtype]):
                lattice = _WellFormed(chain, rules, Support(chain, path))
                yield truth._replace(supported=_possible(lattice, scheme.tagging, spans))


def _with_near_ties(lattice: Lattice, best: list[int], precision: float) -> Iterator[list[int]]:
    yield best
    yield from near_best_paths(lattice, precision)


def _spans(
    summed: Sums, tagging: Tagging
) -> tuple[dict[Span, float], list[dict[str | None, float]]]:
    """Each span's probability; and at each position, that of opening each type, or none."""
    lattice, so_far, to_go, total = summed
    types = tagging.types

    def share(score: Exact) -> float:
        return math.exp(rounded(score - total))

    ended: dict[Span, list[float]] = defaultdict(list)
    openings = []
    # By the start of a span that reaches this far, and by state: the score of the ways there.
    within: dict[tuple[int, State], Exact] = {}
    for position in range(lattice.length):
        ahead, ways, opened = to_go[position + 1], defaultdict(list), defaultdict(list)
        onward = {
            state: [s for s in steps(lattice, position, state) if s[1] in ahead]
            for state in so_far[position]
        }
        for state, before in so_far[position].items():
            for label, target, score in onward[state]:
                name = None if _joins(tagging, state[0], label) else types[label]
                opened[name].append(share(before + score + ahead[target]))
                if name is not None:
                    ways[position, target].append(before + score)
        openings.append({name: math.fsum(shares) for name, shares in opened.items()})
        for (start, state), before in within.items():
            for label, target, score in onward[state]:
                if _joins(tagging, state[0], label):
                    ways[start, target].append(before + score)
                else:
                    span = Span(start, position, str(types[state[0]]))
                    ended[span].append(share(before + score + ahead[target]))
        within = {key: log_sum(scores) for key, scores in ways.items()}
        # What is too unlikely for a float adds nothing to any probability from here on.
        within = {key: score for key, score in within.items() if share(score + ahead[key[1]])}
    for (start, state), score in within.items():
        ended[Span(start, lattice.length, str(types[state[0]]))].append(share(score))
    return {span: min(math.fsum(own), 1.0) for span, own in ended.items() if any(own)}, openings


def _joins(tagging: Tagging, before: int | None, label: int) -> bool:
    """Whether two neighbouring tags of a well-formed sequence are in one span."""
    return (
        before is not None
        and tagging.types[before] == tagging.types[label]
        and tagging.roles[before] + tagging.roles[label] in ("BI", "II", "BE", "IE")
    )


def _possible(lattice: Lattice, tagging: Tagging, spans: Collection[Span]) -> set[Span]:
    """Those of `spans` that some path has, however unlikely it is."""
    on_paths = backward(lattice, forward(lattice, max), max)
    last_stop = {span.start: span.stop for span in sorted(spans)}
    found = set()
    # Each state, with the start of its span if that is of interest.
    within: set[tuple[int | None, State]] = {(None, lattice.initial)}
    for position in range(lattice.length):
        earlier, within = within, set()
        for start, state in earlier:
            for label, target, _ in steps(lattice, position, state):
                if target not in on_paths[position + 1]:
                    continue
                if _joins(tagging, state[0], label):
                    is_of_interest = start is not None and position < last_stop.get(start, 0)
                    within.add((start if is_of_interest else None, target))
                    continue
                within.add((None if tagging.types[label] is None else position, target))
                if start is not None:
                    found.add(Span(start, position, str(tagging.types[state[0]])))
    for start, state in within:
        if start is not None:
            found.add(Span(start, lattice.length, str(tagging.types[state[0]])))
    return found.intersection(spans)


def _against(
    spans: dict[Span, float], openings: list[dict[str | None, float]]
) -> dict[Span, float]:
    """Subtracting from 1 would lose the digits of a likely span's complement."""
    against = {span: 1 - p for span, p in spans.items()}
    likely = {span.start: span for span, p in spans.items() if p > 0.75}
    others = {
        start: [p for name, p in openings[start].items() if name != span.type]
        for start, span in likely.items()
    }
    for span, p in spans.items():
        if (own := likely.get(span.start)) and own.type == span.type and own != span:
            others[span.start].append(p)
    return against | {span: math.fsum(others[start]) for start, span in likely.items()}


class _WellFormed:
    """The paths of a chain that the scheme accepts. A state starts with the latest label."""

    def __init__(self, chain: Lattice, rules: Acceptor, support: Support | None = None) -> None:
        self._chain, self._rules = support or chain, rules
        self.length, self.labels = chain.length, chain.labels
        self.initial: State = (None, rules.start, chain.initial)

    def step(self, position: int, state: State, label: int) -> tuple[State, Exact] | None:
        rule = self._rules.table[state[1]][label]
        step = None if rule < 0 else self._chain.step(position, state[2], label)
        return None if step is None else ((label, rule, step[0]), step[1])

    def accepts(self, state: State) -> bool:
        return state[1] in self._rules.accept and self._chain.accepts(state[2])
