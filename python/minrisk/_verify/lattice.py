"""The textbook recurrences, over any scoring of paths that reads them one label at a time."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from .numbers import Exact, log_sum, rounded

State = Any
Scores = dict[State, Exact]
"""A score for each state that is possible. What is forbidden is absent, never merely unlikely."""
_MOST_TIES = 16


class Lattice(Protocol):
    """A path's score is the sum of its steps'. A state is what later steps need of the past."""

    length: int
    labels: int
    initial: State

    def step(self, position: int, state: State, label: int) -> tuple[State, Exact] | None:
        """The next state and the step's score, or None if `label` cannot come here."""

    def accepts(self, state: State) -> bool:
        """Whether a path may end in `state`."""


def step_scores(lattice: Lattice, path: Sequence[int]) -> list[Exact] | None:
    """The score of each step of `path`, or None if it is forbidden."""
    state, scores = lattice.initial, []
    for position, label in enumerate(path):
        step = lattice.step(position, state, label)
        if step is None:
            return None
        state, score = step
        scores.append(score)
    return scores if lattice.accepts(state) else None


def best_path(lattice: Lattice) -> tuple[list[int], Exact] | None:
    """The lexicographically smallest path of the highest score, or None if there is no path."""
    to_go = backward(lattice, forward(lattice, max), max)
    if lattice.initial not in to_go[0]:
        return None
    state, path = lattice.initial, []
    for position in range(lattice.length):
        wanted, ahead = to_go[position][state], to_go[position + 1]
        label, state = next(
            (label, target)
            for label, target, score in steps(lattice, position, state)
            if target in ahead and score + ahead[target] == wanted
        )
        path.append(label)
    return path, to_go[0][lattice.initial]


def log_partition(lattice: Lattice) -> Exact | None:
    """The log of the summed weights of all paths, or None if there is no path."""
    last = forward(lattice, log_sum)[-1]
    accepted = [score for state, score in last.items() if lattice.accepts(state)]
    return log_sum(accepted) if accepted else None


class Sums(NamedTuple):
    """The log of the summed weights of the ways to each state, from it, and of all paths."""

    lattice: Lattice
    so_far: list[Scores]
    to_go: list[Scores]
    total: Exact


def sums(lattice: Lattice) -> Sums | None:
    """None if there is no path."""
    so_far = forward(lattice, log_sum)
    to_go = backward(lattice, so_far, log_sum)
    total = to_go[0].get(lattice.initial)
    return None if total is None else Sums(lattice, so_far, to_go, total)


def marginals(summed: Sums) -> list[list[float]]:
    """The probability of each label at each position."""
    lattice, so_far, to_go, total = summed
    rows = []
    for position in range(lattice.length):
        shares: list[list[float]] = [[] for _ in range(lattice.labels)]
        ahead = to_go[position + 1]
        for state, before in so_far[position].items():
            for label, target, score in steps(lattice, position, state):
                if target in ahead:
                    shares[label].append(math.exp(rounded(before + score + ahead[target] - total)))
        weights = [math.fsum(share) for share in shares]
        whole = math.fsum(weights)
        rows.append([weight / whole for weight in weights])
    return rows


def pair_marginals(summed: Sums) -> list[list[list[float]]]:
    """The probability of each pair of labels that ends at each position."""
    lattice, so_far, to_go, total = summed
    labels = range(lattice.labels)
    tables = [[[0.0 for _ in labels] for _ in labels] for _ in range(lattice.length)]
    for position in range(1, lattice.length):
        ahead = to_go[position + 1]
        for state, before in so_far[position - 1].items():
            for first, middle, arrival in steps(lattice, position - 1, state):
                for second, target, score in steps(lattice, position, middle):
                    if target in ahead:
                        share = math.exp(rounded(before + arrival + score + ahead[target] - total))
                        tables[position][first][second] += share
    return tables


def transition_counts(summed: Sums) -> list[list[float]]:
    """The mean number of times that each pair of labels occurs."""
    tables, labels = pair_marginals(summed), range(summed.lattice.labels)
    return [[math.fsum(table[a][b] for table in tables) for b in labels] for a in labels]


def entropy(summed: Sums) -> float:
    """By the chain rule: the mean surprise of each step, given the state before it."""
    lattice, so_far, to_go, total = summed
    terms = []
    for position in range(lattice.length):
        ahead = to_go[position + 1]
        for state, before in so_far[position].items():
            for _, target, score in steps(lattice, position, state):
                onward = score + ahead.get(target, 0)
                if target in ahead and (share := math.exp(rounded(before + onward - total))):
                    terms.append(share * rounded(to_go[position][state] - onward))
    return math.fsum(terms)


def top_paths(lattice: Lattice, count: int) -> list[tuple[list[int], Exact]]:
    """The `count` best paths and their scores, or all; equal ones in lexicographic order."""
    # For each state, the best ways to it, as minus the score and the path.
    best: dict[State, list[tuple[Exact, list[int]]]] = {lattice.initial: [(0, [])]}
    for position in range(lattice.length):
        ways: dict[State, list[tuple[Exact, list[int]]]] = defaultdict(list)
        for state, paths in best.items():
            for label, target, score in steps(lattice, position, state):
                ways[target] += [(cost - score, [*path, label]) for cost, path in paths]
        best = {state: sorted(paths)[:count] for state, paths in ways.items()}
    ended = [way for state, paths in best.items() if lattice.accepts(state) for way in paths]
    return [(path, -cost) for cost, path in sorted(ended)[:count]]


def near_best_paths(lattice: Lattice, precision: float) -> Iterator[list[int]]:
    """Some of the paths after the best that could pass for it, given this error at each step."""
    (_, top), *others = top_paths(lattice, _MOST_TIES)
    return (path for path, score in others if rounded(top - score) <= precision * lattice.length)


def sample(summed: Sums, count: int, generator: random.Random) -> list[list[int]]:
    """Independent paths, each as likely as its weight says."""
    lattice, to_go = summed.lattice, summed.to_go
    paths: list[list[int]] = [[] for _ in range(count)]
    for path in paths:
        state = lattice.initial
        for position in range(lattice.length):
            whole, ahead = to_go[position][state], to_go[position + 1]
            onward = [step for step in steps(lattice, position, state) if step[1] in ahead]
            weights = [math.exp(rounded(score + ahead[to] - whole)) for _, to, score in onward]
            label, state, _ = generator.choices(onward, weights)[0]
            path.append(label)
    return paths


def steps(lattice: Lattice, position: int, state: State) -> Iterator[tuple[int, State, Exact]]:
    for label in range(lattice.labels):
        step = lattice.step(position, state, label)
        if step is not None:
            yield label, *step


def forward(lattice: Lattice, combine: Callable[[list[Exact]], Exact]) -> list[Scores]:
    """Before each position and after the last: the combined score of the ways to each state."""
    layers: list[Scores] = [{lattice.initial: 0}]
    for position in range(lattice.length):
        ways = defaultdict(list)
        for state, before in layers[-1].items():
            for _, target, score in steps(lattice, position, state):
                ways[target].append(before + score)
        layers.append({state: combine(scores) for state, scores in ways.items()})
    return layers


def backward(
    lattice: Lattice, reached: list[Scores], combine: Callable[[list[Exact]], Exact]
) -> list[Scores]:
    """For each state that was `reached`: the combined score of the ways from it to the end."""
    layers: list[Scores] = [{state: 0 for state in reached[-1] if lattice.accepts(state)}]
    for position in reversed(range(lattice.length)):
        ahead, layer = layers[-1], {}
        for state in reached[position]:
            onward = steps(lattice, position, state)
            ways = [score + ahead[target] for _, target, score in onward if target in ahead]
            if ways:
                layer[state] = combine(ways)
        layers.append(layer)
    return layers[::-1]
