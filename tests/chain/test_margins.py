"""Chains that need the whole of a guard's margin, and faults that a vector kernel must pass on."""

import minrisk as mr
import numpy as np
import pytest
from common.checks import PRECISION, kernels_used, refused

from .test_guards import RANGE, assert_sums_agree, staying


@pytest.mark.parametrize("octaves", [-40, -20, 0, 40])
def test_a_switch_that_every_path_pays_hides_no_small_lead_in_any_unit(kernel, level, octaves):
    """Only action 0 may end the sequence, and it may come nowhere else."""
    risks, allowed = np.ones((3, 3)), np.array([[0, 1, 1], [0, 1, 1], [1, 0, 0]], bool)
    risks[1, 2] -= 0.004
    action, _ = mr.chain.decode(
        np.ones((3, 1), "float32"),
        np.ldexp(risks[..., None], octaves),
        allowed=allowed,
        switch_cost=np.ldexp(5e5, octaves),
    )
    assert action.tolist() == [2, 2, 0]


@pytest.mark.parametrize("large", [1e8, 8e9, 1e13])
def test_large_steps_that_cancel_leave_the_small_one(kernel, level, large):
    post = mr.chain.Posterior([[large] * 2, [0.1, -np.inf], [-large] * 2], kind="logits")
    np.testing.assert_allclose(post.best().score, 0.1, 1e-9)
    np.testing.assert_allclose(post.log_partition(), 0.1 + np.log(4), 1e-9)


@pytest.mark.parametrize("sequence", [0, 2])
def test_a_fault_behind_the_risks_is_refused_in_any_lane(kernel, level, dtype, sequence):
    """Risks are computed in blocks, from the end. The fault is met after some sound ones."""
    marginals, loss = np.full((3, 4000, 2), 0.5, dtype), np.ones((3, 4000, 3, 2), dtype)
    loss[sequence, 2, 1, 0] = np.nan
    with refused("loss", (sequence, 2, 1, 0)):
        mr.chain.decode(marginals, loss, switch_cost=1)
    marginals[sequence, 2, 1] = -0.5
    with refused("posterior", (sequence, 2, 1)):
        mr.chain.decode(marginals, "hamming", switch_cost=1)


@pytest.mark.parametrize("labels", [4, 8, 16])
def test_the_last_label_of_a_full_vector_falls_behind_and_recovers(kernel, level, dtype, labels):
    logits = np.zeros((1, 10, labels), dtype)
    logits[0, -1, -1], logits[0, :8, -1] = -1.25 * RANGE[dtype], 1.25 * RANGE[dtype] / 8
    assert_sums_agree(logits)


def test_a_total_that_underflows_at_the_first_step(kernel, level, dtype):
    """Only label 0 may start. Label 2 has no weight, so a bound is being carried by then."""
    gaps = RANGE[dtype] // 2 + np.arange(20)
    logits = np.zeros((len(gaps), 2, 3), dtype)
    logits[:, :, 0], logits[:, 1, 2] = -gaps[:, None], -np.inf
    totals = staying(logits, start=[1, 0, 0]).log_partition()
    np.testing.assert_allclose(totals, -2 * gaps, 0, PRECISION[dtype])


@pytest.mark.parametrize("offset", [-1000, 0, 1000])
def test_pairs_ignore_an_offset_of_the_transitions_and_a_label_never_left(kernel, level, offset):
    rng = np.random.default_rng(0)
    logits, transitions = rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
    transitions[2, :2] = logits[3, 2] = -np.inf
    options = {"kind": "logits", "transition_kind": "logits"}
    pairs = mr.chain.Posterior(logits, transitions + offset, **options).pair_marginals()
    expected = mr.reference.chain.Posterior(logits, transitions, **options).pair_marginals()
    np.testing.assert_allclose(pairs, expected, 0, 1e-9)


def test_the_risk_of_a_path_of_several_blocks():
    rng = np.random.default_rng(0)
    marginals, loss = rng.dirichlet([1, 1], 200), rng.random((300, 2))
    path = rng.integers(300, size=200)
    expected = (marginals * loss[path]).sum()
    np.testing.assert_allclose(mr.chain.risk(marginals, path, loss), expected, 1e-9)


def test_an_infeasible_sequence_is_blamed_on_the_model_or_on_the_prediction():
    with pytest.raises(mr.InfeasibleError, match="has no path of non-zero weight"):
        mr.chain.decode(mr.chain.Posterior(np.eye(2), np.eye(2)), "hamming")
    with pytest.raises(mr.InfeasibleError, match="has no feasible prediction"):
        mr.chain.decode(mr.chain.Posterior(np.eye(2)), "hamming", allowed=[False, False])


def test_a_label_that_recovers_by_less_than_a_factor_of_two_a_step(kernel, level):
    weights = np.tile(np.float32([1.99, 1]), (202, 1))
    weights[-2:, 0] = 1e-30
    odds = weights[:, 0].astype(float).prod()
    marginals = mr.chain.Posterior(weights, np.eye(2), kind="weights").marginals()
    np.testing.assert_allclose(marginals[:, 0], odds / (1 + odds), 0, 1e-4)


def test_no_guess_at_a_long_best_path_is_kept_where_paths_never_merge():
    """The table is too large to keep, and the start alone decides every label."""
    start = np.where(np.arange(64) == 37, 0.37, 0.01)
    with kernels_used() as used:
        best = staying(np.broadcast_to(0.0, (270_000, 64)), start=start).best()
    assert (best.action == 37).all()
    assert not used["exact"]
