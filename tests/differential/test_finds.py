"""Faults that the differential run found, each on its smallest input."""

import minrisk as mr
import numpy as np
import pytest
from common.checks import refused

TAGS = ["O", "B-X"]


@pytest.mark.parametrize("huge", [1e308, -1e308])
def test_whatever_needs_a_chains_total_weight_refuses_one_that_overflows(twin, huge):
    post = twin.chain.Posterior([np.zeros((1, 2)), np.full((2, 2), huge)], kind="logits")
    paths = [[0], [0, 0]]
    for call in (
        post.marginals,
        post.pair_marginals,
        lambda: post.sample(1),
        lambda: post.log_prob(paths),
        lambda: twin.chain.decode(post, "hamming"),
        lambda: twin.chain.risk(post, paths, "hamming"),
        lambda: twin.spans.decode(post, TAGS),
        lambda: twin.spans.probabilities(post, TAGS),
    ):
        with refused("emissions", (1,), match="overflows"):
            call()


def test_of_two_faults_both_twins_name_the_same(twin):
    with refused("end", (1,)):
        twin.chain.Posterior([[0.5, 0.5]], end=[1.5, np.nan]).best()
    with refused("actions"):
        twin.chain.risk(twin.chain.Posterior([[0.5, 0.5]], start=[np.nan, 1]), [0, 0], "hamming")
    with refused("actions"):
        twin.sets.risk([0.5, 0.5], [True] * 3, mr.sets.Hamming([1, 1, 1]))


def test_an_overflowed_score_does_not_pass_for_the_references(monkeypatch):
    post = mr.chain.Posterior(np.full((2, 2), 1e308), kind="logits")
    overflowed = mr.Best(np.zeros(2, np.int64), np.float64(np.inf))
    monkeypatch.setattr(mr.chain.Posterior, "best", lambda self: overflowed)
    assert "overflows" in repr(mr.cross_check(post.best))
