"""Rounding that falls the same way at each label or step, and so adds up."""

import minrisk as mr
import numpy as np
import pytest
from common.checks import PRECISION, guards_fired


@pytest.mark.parametrize(
    ("dtype", "steps", "lead", "top"),
    [
        ("float32", 512, 1.85e-6, 40),
        ("float32", 200, 1.85e-6, 40),
        ("float32", 512, 4.6e-7, 10),
        ("float32", 512, 1.1e-7, 3),
        ("float64", 100_000, 5.5e-14, 600),
    ],
)
def test_logits_far_below_an_unused_leader(kernel, dtype, steps, lead, top):
    logits = np.tile(np.array([lead, -lead, top], dtype), (steps, 1))
    post = mr.chain.Posterior(logits, np.eye(3), kind="logits", allowed=[True, True, False])
    expected = 1 / (1 + np.exp(-2 * steps * float(logits[0, 0])))
    np.testing.assert_allclose(post.marginals()[:, 0], expected, 0, PRECISION[dtype] / 2)


@pytest.mark.parametrize("steps", [20, 90, 150, 512])
@pytest.mark.parametrize("labels", [9, 50, 300])
@pytest.mark.parametrize("kernel", ["across", "along"], indirect=True)
def test_many_rare_transitions_beside_a_sticky_one(kernel, labels, steps):
    """The first label and the last are alike, but for the order in which their edges are added."""
    start = np.zeros(labels)
    start[[0, -1]] = 0.5
    for rare in (1e-8, 2.5e-8, 5e-8):
        transitions = rare + np.eye(labels) * (1 - labels * rare)
        probs = np.full((steps, labels), 1 / labels, np.float32)
        marginals = mr.chain.Posterior(probs, transitions, start=start).marginals()
        np.testing.assert_allclose(marginals[:, 0], marginals[:, -1], 0, 1e-4)


@pytest.mark.parametrize("steps", [30, 512])
@pytest.mark.parametrize("kernel", ["across", "along"], indirect=True)
def test_many_rare_labels_that_a_constraint_keeps_apart(kernel, steps):
    probs, half = np.full((steps, 1000), 2.5e-8, np.float32), np.arange(1000) < 500
    probs[:, [0, -1]] = 0.5
    given = mr.constraints.transitions(half[:, None] == half)
    marginals = mr.chain.Posterior(probs, given=given).marginals()
    np.testing.assert_allclose(marginals[:, 0], marginals[:, -1], 0, 1e-4)


@pytest.mark.parametrize("labels", [1000, 5000, 128_000])
def test_the_tail_of_a_large_vocabulary_counts(kernel, labels):
    logits = np.full((2, labels), -17, np.float32)
    logits[:, 0] = 0
    log_prob = mr.chain.Posterior(logits, kind="logits").log_prob([0, 0])
    assert log_prob == pytest.approx(-2 * np.log1p((labels - 1) * np.exp(-17)), abs=1e-4)


@pytest.mark.parametrize("kernel", ["across", "along"], indirect=True)
def test_a_wide_step_after_a_narrow_start(kernel):
    labels, rare = 20_000, 2.5e-8
    weights = np.full((2, labels), rare, np.float32)
    weights[:, 0] = 1
    anything = mr.constraints.Automaton(np.zeros((1, labels), int), 0, [0])
    start = np.eye(1, labels)[0]
    post = mr.chain.Posterior(weights, start=start, given=anything, kind="weights")
    with guards_fired() as fired:
        marginals = post.marginals()
    assert marginals[1, 0] == pytest.approx(1 / (1 + (labels - 1) * rare), abs=1e-4)
    assert "chain drift" in fired


@pytest.mark.parametrize(("labels", "steps"), [(9, 200), (37, 128), (64, 128), (384, 64)])
def test_chains_of_the_usual_sizes_stay_in_float32(level, labels, steps):
    rng = np.random.default_rng(0)
    logits = rng.standard_normal((steps, labels), "float32")
    post = mr.chain.Posterior(logits, rng.dirichlet([1] * labels, labels), kind="logits")
    with guards_fired() as fired:
        post.marginals()
    assert not fired


@pytest.mark.parametrize("depth", [130, 250, 520])
def test_two_rivals_far_below_an_unused_leader(kernel, depth):
    steps, losses = 20_000, np.array([9.1e-5, 3.1e-5, 0])
    best = mr.chain.viterbi(
        np.tile(-losses, (steps, 1)).astype(np.float32),
        np.where(np.eye(3), -losses, -np.inf),
        start=[0, 0, -np.inf],
        end=[-depth, -depth, 0],
        kind="logits",
        transition_kind="logits",
    )
    assert (best.action == 1).all()


def test_a_large_transition_that_the_emissions_cancel(kernel):
    """Each label is as likely as the other at every step, whatever came before."""
    transitions = np.array([[0.3, -900.1], [0.3, -900.1]])
    emissions = np.tile([-0.3, 900.1], (200_000, 1))
    options = {"kind": "logits", "transition_kind": "logits", "start": transitions[0]}
    post = mr.chain.Posterior(emissions, transitions, **options)
    assert post.log_partition() == pytest.approx(200_000 * np.log(2), abs=1e-9)


@pytest.mark.parametrize("kernel", ["across", "along"], indirect=True)
def test_many_rare_ways_into_one_label(kernel):
    """The first label and the last each have a crowd of feeders, on opposite sides of them."""
    labels, steps = 1000, 512
    transitions, half = np.zeros((labels, labels)), labels // 2
    transitions[:half, 0] = transitions[half:, -1] = 0.5
    transitions[np.diag_indices(labels)] += 0.5
    start = np.full(labels, 2.5e-8)
    start[[0, -1]] = 1
    weights = np.full((steps, labels), 2, np.float32)
    weights[:, [0, -1]] = 1
    post = mr.chain.Posterior(weights, transitions, start=start / start.sum(), kind="weights")
    with guards_fired() as fired:
        marginals = post.marginals()
    np.testing.assert_allclose(marginals[:, 0], marginals[:, -1], 0, 1e-4)
    assert "chain drift" in fired


@pytest.mark.parametrize("octaves", [2, 6, 12])
@pytest.mark.parametrize("group", [2, 7, 9, 13, 25])
@pytest.mark.parametrize("kernel", ["across", "along"], indirect=True)
def test_additions_and_logits_that_round_the_same_way(kernel, group, octaves):
    """Two groups of labels never mix. One's sums and logits round down, and the other's up."""
    top = np.float32(octaves * np.log(2) - 1e-6)
    lead = 0.49 * np.spacing(top)
    row = np.float32([lead] * group + [-lead] * group + [top])
    transitions = np.zeros((len(row), len(row)))
    transitions[:group, :group], transitions[group:-1, group:-1] = 5.9e-8, 6.1e-8
    transitions[:group, 0], transitions[group:-1, group] = 1, 1 - 2.9e-8
    options = {"kind": "logits", "transition_kind": "weights"}
    options["start"] = np.isin(np.arange(len(row)), [0, group]) / 2
    for steps in range(64, 513, 32):
        single, double = (
            mr.chain.Posterior(np.tile(own, (steps, 1)), transitions, **options).marginals()
            for own in (row, row.astype(float))
        )
        np.testing.assert_allclose(single, double, 0, 1e-4)
