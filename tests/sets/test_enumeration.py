"""Every set against every truth."""

import itertools

import minrisk as mr
import numpy as np
import pytest
from common import generators as make
from minrisk.sets import FBeta, Hamming, Jaccard

OVERLAPS = [FBeta(), FBeta(0.3, empty=0), FBeta(2.5, empty=0.4), Jaccard(), Jaccard(empty=0)]


def all_sets(labels):
    """By size, and then by their members: the order in which ties fall."""
    listed = (c for k in range(labels + 1) for c in itertools.combinations(range(labels), k))
    return np.array([[label in members for label in range(labels)] for members in listed])


def table(loss, sets, truths):
    """The loss of each set under each truth, by its definition."""
    a, y = sets.astype(float), truths.astype(float)
    if isinstance(loss, Hamming):
        return (a * loss.false_positive) @ (1 - y).T + ((1 - a) * loss.false_negative) @ y.T
    hits, predicted, true = a @ y.T, a.sum(1)[:, None], y.sum(1)
    if isinstance(loss, FBeta):
        above, below = (1 + loss.beta**2) * hits, loss.beta**2 * true + predicted
    else:
        above, below = hits, predicted + true - hits
    return 1 - np.divide(above, below, out=np.full_like(hits, loss.empty), where=below > 0)


def joint(probs, sets):
    return np.where(sets, probs[:, None], 1 - probs[:, None]).prod(-1)


def probabilities(rng, rows, labels):
    probs = rng.random((rows, labels)) ** rng.choice([0.3, 1, 2, 6], (rows, 1))
    return np.where(rng.random(probs.shape) < 0.15, rng.integers(0, 2, probs.shape), probs)


def limits(rng, rows, labels):
    least = rng.integers(0, labels + 1, rows) * (rng.random(rows) < 0.5)
    most = least + rng.integers(0, labels + 2, rows)
    allowed = rng.random((rows, labels)) < 0.75
    return {"min_size": least, "max_size": most, "allowed": allowed, "on_infeasible": "mark"}


def assert_optimal(decision, risks, sets, min_size=0, max_size=99, allowed=True, **_):
    """`decision` has each row's first feasible set of least risk."""
    sizes = sets.sum(1)
    feasible = (sizes >= np.c_[min_size]) & (sizes <= np.c_[max_size])
    feasible = feasible & (sets <= np.atleast_2d(allowed)[:, None]).all(-1)
    risks = np.where(feasible, risks, np.inf)
    first = (risks <= risks.min(1, keepdims=True) + 1e-14).argmax(1)
    np.testing.assert_allclose(decision.risk, risks.min(1), rtol=0, atol=2e-14)
    np.testing.assert_array_equal(decision.action, sets[first])


def losses(rng, labels):
    return [*OVERLAPS, Hamming(), Hamming(*make.costs(rng, 2, labels) / labels)]


@pytest.mark.parametrize("labels", [1, 2, 3, 6, 10])
def test_independent_labels(twin, labels):
    rng, sets = np.random.default_rng(labels), all_sets(labels)
    for loss in losses(rng, labels):
        probs = probabilities(rng, 40, labels)
        risks = joint(probs, sets) @ table(loss, sets, sets).T
        for options in ({}, {"min_size": 1}, {"max_size": 2}, limits(rng, 40, labels)):
            assert_optimal(twin.sets.decode(probs, loss, **options), risks, sets, **options)
        picked = rng.integers(len(sets), size=40)
        own = twin.sets.risk(probs, sets[picked], loss)
        np.testing.assert_allclose(own, risks[np.arange(40), picked], rtol=0, atol=2e-14)


def test_log_odds(twin):
    rng, sets = np.random.default_rng(0), all_sets(7)
    logits = np.where(rng.random((40, 7)) < 0.1, -np.inf, rng.normal(-1, 2, (40, 7)))
    for loss in losses(rng, 7):
        risks = joint(1 / (1 + np.exp(-logits)), sets) @ table(loss, sets, sets).T
        options = limits(rng, 40, 7)
        decision = twin.sets.decode(logits, loss, kind="logits", **options)
        assert_optimal(decision, risks, sets, **options)


def test_ties_go_to_the_smaller_set_and_then_the_lower_labels(twin):
    rng, sets = np.random.default_rng(0), all_sets(5)
    probs = rng.integers(0, 5, (100, 5)) * (rng.random((100, 5)) < 0.6) / 4
    whole = Hamming(make.whole_costs(rng, 5), make.whole_costs(rng, 5))
    for loss in (*OVERLAPS, Hamming(), whole):
        risks = joint(probs, sets) @ table(loss, sets, sets).T
        for options in ({}, limits(rng, 100, 5)):
            assert_optimal(twin.sets.decode(probs, loss, **options), risks, sets, **options)


@pytest.mark.parametrize(("labels", "count"), [(1, 3), (3, 1), (4, 4), (6, 30), (10, 7)])
def test_samples_of_any_joint(twin, labels, count):
    rng, sets = np.random.default_rng(labels), all_sets(labels)
    for loss in losses(rng, labels):
        if isinstance(loss, Jaccard):
            continue
        # Each sample has a density of its own, which makes the labels dependent.
        samples = rng.random((20, count, labels)) < rng.random((20, count, 1)) ** 2
        weights = make.scores(rng, (20, count), "weights", zeros=0.2)
        costs = np.stack([table(loss, sets, truths) for truths in samples])
        risks = np.einsum("rsm,rm->rs", costs, weights / weights.sum(1, keepdims=True))
        for options in ({}, limits(rng, 20, labels)):
            decision = twin.sets.decode_samples(samples, loss, weights=weights, **options)
            assert_optimal(decision, risks, sets, **options)
        assert_optimal(twin.sets.decode_samples(samples, loss), costs.mean(2), sets)


@pytest.mark.parametrize("kind", make.KINDS)
def test_shortlists(twin, kind):
    rng, sets = np.random.default_rng(0), all_sets(7)
    values, cost = make.scores(rng, (50, 7), kind, zeros=0.2), rng.random(50) ** 3 * 1.2
    cost[:5] = 0
    weights = np.exp(values) if kind == "logits" else values
    risks = weights / weights.sum(1, keepdims=True) @ ~sets.T + np.outer(cost, sets.sum(1))
    assert_optimal(twin.sets.shortlist(values, cost, kind=kind), risks, sets)


def test_the_whole_joint_as_samples_gives_the_independent_decision():
    probs, sets = probabilities(np.random.default_rng(0), 30, 9), all_sets(9)
    samples = np.broadcast_to(sets, (30, *sets.shape))
    sampled = mr.sets.decode_samples(samples, FBeta(1.5), weights=joint(probs, sets))
    np.testing.assert_array_equal(sampled.action, mr.sets.decode(probs, FBeta(1.5)).action)
