"""Oracles that list every output. They use nothing of minrisk."""

import itertools
import math
from fractions import Fraction


def distribution(row, kind):
    """Exact probabilities, but for the rounding of exp."""
    weights = [Fraction(math.exp(x) if kind == "logits" else x) for x in row]
    return [weight / sum(weights) for weight in weights]


def risks(probabilities, loss):
    return [sum(p * Fraction(x) for p, x in zip(probabilities, row, strict=True)) for row in loss]


def accepts(parts, path):
    table, state, accepting = parts
    for label in path:
        state = table[state][label]
        if state < 0:
            return False
    return state in accepting


def permitted_paths(labels, length, allowed=None, automaton=None):
    """In lexicographic order."""
    for path in itertools.product(range(labels), repeat=length):
        if allowed is not None and not all(allowed[t][y] for t, y in enumerate(path)):
            continue
        if automaton is None or accepts(automaton, path):
            yield path


def path_scores(
    emissions,
    transitions=None,
    *,
    kind="probs",
    transition_kind="probs",
    start=None,
    end=None,
    allowed=None,
    given=None,
):
    """The log weight of every possible path. `given` is an automaton's parts."""

    def log(value, kind):
        return value if kind == "logits" else math.log(value) if value else -math.inf

    scores = {}
    for path in permitted_paths(emissions.shape[1], len(emissions), allowed, given):
        factors = [
            (transitions[t] if transitions.ndim == 3 else transitions)[pair]
            for t, pair in enumerate(itertools.pairwise(path), 1)
            if transitions is not None
        ]
        factors += [start[y] for y in path[:1] if start is not None]
        factors += [end[y] for y in path[-1:] if end is not None]
        terms = [log(emissions[t, y], kind) for t, y in enumerate(path)]
        terms += [log(factor, transition_kind) for factor in factors]
        if -math.inf not in terms:
            scores[path] = math.fsum(terms)
    return scores


def log_total(scores):
    return math.log(math.fsum(map(math.exp, scores.values()))) if scores else -math.inf


def joint(scores):
    total = log_total(scores)
    return {path: math.exp(score - total) for path, score in scores.items()}


def independent_joint(rows):
    """Exact, so that ties are ties."""
    return {
        path: math.prod(Fraction(rows[t][y]) for t, y in enumerate(path))
        for path in permitted_paths(rows.shape[1], len(rows))
    }


def path_risk(actions, joint, tables, switch_costs=None):
    """The expectation over whole truths: no marginal is formed. `tables` has one per position."""
    number = type(next(iter(joint.values())))
    risk = sum(
        p
        * sum(number(tables[t][a][y]) for t, (a, y) in enumerate(zip(actions, truth, strict=True)))
        for truth, p in joint.items()
    )
    pairs = () if switch_costs is None else itertools.pairwise(actions)
    return risk + sum(number(switch_costs[pair]) for pair in pairs)
