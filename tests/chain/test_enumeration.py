"""Both twins against a list of every path."""

import math

import minrisk as mr
import numpy as np
import pytest
from common import enumeration
from common import generators as make
from hypothesis import given, settings
from hypothesis import strategies as st

TWINS = (mr.reference, mr)
rngs = st.integers(0, 2**32).map(np.random.default_rng)
lengths = st.sampled_from([3, 2, 4, 1, 0])
counts = st.integers(2, 3)
kinds = st.sampled_from(make.KINDS)


def some(rng, **options):
    return {name: value for name, value in options.items() if rng.random() < 0.6}


def random_model(rng, length, labels, kind, transition_kind):
    factors = make.scores(rng, (labels + 2, labels), transition_kind, zeros=0.25)
    per_step = make.scores(rng, (length, labels, labels), transition_kind, zeros=0.25)
    transitions = per_step if rng.random() < 0.3 else factors[2:]
    return {
        "emissions": make.scores(rng, (length, labels), kind, zeros=0.15),
        "kind": kind,
        "transition_kind": transition_kind,
        **some(rng, transitions=transitions, start=factors[0], end=factors[1]),
        **some(rng, allowed=rng.random((length, labels)) < 0.85),
        **some(rng, given=make.automaton_parts(rng, labels)),
    }


def built(options):
    """`options` with each automaton built from its parts."""
    return {
        name: mr.constraints.Automaton(*value) if name in ("given", "constraint") else value
        for name, value in options.items()
    }


def random_limits(rng, length, actions, costs):
    switch_cost = costs(rng, actions, actions) if rng.random() < 0.5 else costs(rng, 1)[0]
    return some(
        rng,
        allowed=rng.random((length, actions)) < 0.85,
        constraint=make.automaton_parts(rng, actions),
        switch_cost=switch_cost,
    )


def risks_of_feasible_paths(joint, tables, limits):
    length, actions, _ = tables.shape
    switch = limits.get("switch_cost", 0)
    switch = switch if np.ndim(switch) else switch * (1 - np.eye(actions))
    paths = enumeration.permitted_paths(
        actions, length, limits.get("allowed"), limits.get("constraint")
    )
    return {path: enumeration.path_risk(path, joint, tables, switch) for path in paths}


@settings(max_examples=200)
@given(rngs, lengths, counts, kinds, kinds)
def test_the_posterior(rng, length, labels, kind, transition_kind):
    model = random_model(rng, length, labels, kind, transition_kind)
    scores = enumeration.path_scores(**model)
    total, top = enumeration.log_total(scores), max(scores.values(), default=-math.inf)
    marginals = np.zeros((length, labels))
    for path, probability in enumeration.joint(scores).items():
        marginals[range(length), path] += probability
    paths = [*list(scores)[-2:], tuple(rng.integers(labels, size=length).tolist())]
    for twin in TWINS:
        post = twin.chain.Posterior(**built(model))
        assert post.log_partition() == pytest.approx(total, abs=1e-12)
        np.testing.assert_allclose(post.marginals(on_infeasible="mark"), marginals, atol=1e-12)
        action, score = post.best(on_infeasible="mark")
        assert score == pytest.approx(top, abs=1e-12)
        assert scores[tuple(action)] == pytest.approx(top) if scores else (action == -1).all()
        for path in paths:
            expected = scores[path] - total if path in scores else -math.inf
            assert post.log_prob(path) == pytest.approx(expected, abs=1e-12)


@settings(max_examples=200)
@given(rngs, lengths, counts)
def test_tied_best_paths_go_to_the_lexicographically_smallest(rng, length, labels):
    factors = make.whole_scores(rng, (labels + 2, labels), zeros=0.1)
    model = {
        "emissions": make.whole_scores(rng, (length, labels), zeros=0.1),
        "kind": "logits",
        "transition_kind": "logits",
        **some(rng, transitions=factors[2:], start=factors[0], end=factors[1]),
        **some(rng, given=make.automaton_parts(rng, labels)),
    }
    scores = enumeration.path_scores(**model)
    expected = min(((-s, path) for path, s in scores.items()), default=(math.inf, (-1,) * length))
    for twin in TWINS:
        action, score = twin.chain.Posterior(**built(model)).best(on_infeasible="mark")
        assert (-score, tuple(action)) == expected


@settings(max_examples=200)
@given(rngs, lengths, counts, counts, kinds, st.booleans())
def test_decoding_a_posterior(rng, length, labels, actions, kind, support):
    model = random_model(rng, length, labels, kind, "probs")
    joint = enumeration.joint(enumeration.path_scores(**model))
    actions = labels if support else actions
    loss = make.costs(rng, *[length][: rng.integers(2)], actions, labels)
    tables = np.broadcast_to(loss, (length, actions, labels))
    limits = random_limits(rng, length, actions, make.costs)
    risks = risks_of_feasible_paths(joint, tables, limits) if joint else {}
    feasible = {path: risk for path, risk in risks.items() if path in joint or not support}
    least = min(feasible.values(), default=math.inf)
    for twin in TWINS:
        post = twin.chain.Posterior(**built(model))
        action, risk = twin.chain.decode(
            post, loss, support=support, on_infeasible="mark", **built(limits)
        )
        assert risk == pytest.approx(least, abs=1e-11)
        assert feasible[tuple(action)] == pytest.approx(least) if feasible else (action == -1).all()
        for path in list(risks)[-2:]:
            own = twin.chain.risk(post, path, loss, switch_cost=limits.get("switch_cost"))
            assert own == pytest.approx(risks[path], abs=1e-11)


@settings(max_examples=120)
@given(rngs, st.sampled_from([3, 2, 1]), counts, counts)
def test_tied_decisions_go_to_the_lexicographically_smallest(rng, length, labels, actions):
    marginals = make.eighths(rng, (length, labels))
    tables = make.whole_costs(rng, length, actions, labels) * rng.integers(2, size=(length, 1, 1))
    limits = random_limits(rng, length, actions, make.whole_costs)
    risks = risks_of_feasible_paths(enumeration.independent_joint(marginals), tables, limits)
    expected = min(((r, path) for path, r in risks.items()), default=(math.inf, (-1,) * length))
    for twin in TWINS:
        action, risk = twin.chain.decode(marginals, tables, on_infeasible="mark", **built(limits))
        assert (float(risk), tuple(action)) == expected
