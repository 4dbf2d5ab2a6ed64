"""Chains that need the whole of a guard's margin, and faults that a vector kernel must pass on."""

import minrisk as mr
import numpy as np
import pytest
from common.checks import refused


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


@pytest.mark.parametrize("sequence", [0, 1, 3, 8])
def test_a_fault_behind_the_risks_is_refused_in_any_lane(kernel, level, dtype, sequence):
    marginals, loss = np.full((9, 4, 2), 0.5, dtype), np.ones((9, 4, 3, 2), dtype)
    loss[sequence, 2, 1, 0] = np.nan
    with refused("loss", (sequence, 2, 1, 0)):
        mr.chain.decode(marginals, loss, switch_cost=1)
    marginals[sequence, 2, 1] = -0.5
    with refused("posterior", (sequence, 2, 1)):
        mr.chain.decode(marginals, "hamming", switch_cost=1)
