"""Inputs that only the fast twin can take, with answers known in closed form."""

import math

import minrisk as mr
import numpy as np
import pytest
from common.checks import assert_identical, kernels_used, under_kernel

MILLION = 1_000_000
LOGITS = {"kind": "logits", "transition_kind": "logits"}


def test_a_million_tiny_pieces_of_evidence_add_up():
    logits = np.tile(np.float32([0, -1e-6]), (MILLION, 1))
    marginals = mr.chain.Posterior(logits, np.eye(2), kind="logits").marginals()
    np.testing.assert_allclose(marginals[:, 1], 1 / (1 + math.e), rtol=0, atol=1e-4)


def test_an_unreachable_leader_does_not_drown_the_others():
    logits = np.tile(np.float32([0, 0.01, 1]), (MILLION, 1))
    transitions = [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]
    best = mr.chain.viterbi(logits, transitions, kind="logits", start=[0.5, 0.5, 0])
    assert (best.action == 1).all()


def test_a_million_float32_steps_match_float64():
    rng = np.random.default_rng(0)
    logits, transitions = rng.standard_normal((MILLION, 3), "float32"), rng.dirichlet([1] * 3, 3)
    narrow = mr.chain.Posterior(logits, transitions, kind="logits")
    wide = mr.chain.Posterior(logits.astype(float), transitions, kind="logits")
    assert np.abs(narrow.marginals() - wide.marginals()).max() < 1e-4
    path, score = narrow.best()
    own = logits[np.arange(MILLION), path].sum(dtype=float)
    own += np.log(transitions[path[:-1], path[1:]]).sum()
    assert own == pytest.approx(wide.best().score, rel=1e-7)
    assert score == pytest.approx(own, rel=1e-6)
    risk = mr.chain.risk(wide, mr.chain.decode(narrow, "hamming").action, "hamming")
    assert risk == pytest.approx(mr.chain.decode(wide, "hamming").risk, rel=1e-7)


@pytest.mark.parametrize("paths_merge", ["often", "never"])
def test_a_best_path_whose_table_is_too_large_to_keep(paths_merge):
    """Whole numbers add up exactly, so that even the ties must fall alike."""
    logits = np.random.default_rng(2).integers(-2, 3, (150_000, 3)).astype(float)
    given = mr.constraints.duration(3, min=1, max=40)
    if paths_merge == "never":
        given = mr.constraints.duration(3, min=1, max=20) & mr.constraints.parity(3, 0)
    post = mr.chain.Posterior(logits, 2 * np.eye(3), **LOGITS, given=given)
    with kernels_used() as used:
        best = post.best()
    assert used == {"along": 1}
    assert_identical(best, under_kernel("exact", post.best))


def test_70000_labels():
    path = [69_999, 65_536, 300, 0]
    logits = np.zeros((4, 70_000), np.float32)
    logits[range(4), path] = 20
    post = mr.chain.Posterior(logits, kind="logits")
    assert post.best().action.tolist() == path
    assert post.marginals().argmax(1).tolist() == path
    assert mr.chain.decode(post, "hamming").action.tolist() == path
    assert mr.decode(logits, "exact", kind="logits").action.tolist() == path


def test_costs_in_large_units_stay_on_the_vector_kernels():
    rng = np.random.default_rng(1)
    logits = 2 * rng.standard_normal((64, 128, 3), "float32")
    post = mr.chain.Posterior(logits, kind="logits", given=mr.constraints.tagging(["O", "B", "I"]))
    with kernels_used() as used:
        mr.chain.decode(post, 10_000 * rng.random((3, 3)))
    assert used.total() >= 64
    assert used["exact"] == 0
