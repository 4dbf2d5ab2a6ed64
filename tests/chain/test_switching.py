"""A scalar switch cost, which needs no table."""

import minrisk as mr
import numpy as np
import pytest
from common import generators as make
from common.checks import assert_checks, assert_identical, infeasible, refused, under_kernel


@pytest.mark.parametrize("actions", [1, 2, 7, 16, 33, 70])
@pytest.mark.parametrize("cost", [0.125, 0.5, 3, -0.125, -2])
def test_ties_and_all_as_with_its_table(level, dtype, actions, cost):
    rng = np.random.default_rng(actions)
    marginals, loss = make.eighths(rng, (6, 40, 3), dtype), make.whole_costs(rng, actions, 3)
    options = {"allowed": rng.random((6, 40, actions)) < 0.9, "lengths": [40, 0, 1, 2, 9, 39]}
    options["on_infeasible"] = "mark"
    table = cost * (1 - np.eye(actions))
    assert_identical(
        under_kernel("along", mr.chain.decode, marginals, loss, switch_cost=cost, **options),
        under_kernel("exact", mr.chain.decode, marginals, loss, switch_cost=table, **options),
    )


def test_the_support_of_the_start_and_the_end_holds(level, dtype):
    rng = np.random.default_rng(0)
    rows, (start, end) = make.scores(rng, (4, 40), dtype=dtype), rng.random((2, 40)) < 0.2
    post = mr.chain.Posterior(rows, start=start, end=end, transition_kind="weights")
    assert_checks(mr.chain.decode, post, "hamming", switch_cost=0.05)


def test_a_million_actions_need_no_table():
    probs = np.zeros((3, 10**6), np.float32)
    probs[[0, 1, 1, 2], [7, 7, 999_999, 7]] = [1, 0.25, 0.75, 1]
    for cost, path, risk in ((0.125, [7, 999_999, 7], 0.5), (0.5, [7, 7, 7], 0.75)):
        decision = mr.chain.decode(probs, "hamming", switch_cost=cost)
        assert (decision.action.tolist(), decision.risk) == (path, pytest.approx(risk))


def test_a_long_run_in_float32_does_not_drift():
    """Action 1 gains so little at each step that float32 would round much of it away."""
    steps, loss = 30_000, np.ones((40, 2))
    loss[:2] = [[0.5 / steps * 1.0003, 0], [0, 0.5]]
    marginals = np.zeros((steps, 2), np.float32)
    marginals[:, 0], marginals[-1] = 1, [0, 1]
    decision = mr.chain.decode(marginals, loss, switch_cost=10)
    assert (decision.action == 1).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_huge_costs_beside_a_huge_switch_cost_hide_no_others(dtype, sign):
    loss = np.ones((40, 2))
    loss[:, 1], loss[0], loss[5, 0] = 2, [1e19, sign * 1e18], 0.5
    marginals = np.array([[1, 0], [0, 1]], dtype)
    assert mr.chain.decode(marginals, loss, switch_cost=1e20).action.tolist() == [5, 5]


def test_faults_and_dead_ends_are_named():
    probs, allowed = np.full((2, 5, 40), 1 / 40), np.ones((2, 5, 40), bool)
    allowed[1, 3] = False
    with infeasible(1):
        mr.chain.decode(probs, "hamming", switch_cost=1, allowed=allowed)
    probs[0, [1, 4], 2] = np.nan
    with refused("posterior", (0, 1, 2)):
        mr.chain.decode(probs, "hamming", switch_cost=1)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e3])
def test_risks_too_small_to_move_a_float32_still_add_up(kernel, unit):
    """The second action risks 0.999 at once, and then 2e-8 a step; the first, 1 at the end."""
    rows = np.tile(np.float32([1, 2e-8, 0]), (100_000, 1))
    rows[0], rows[-1] = [0.001, 0.999, 0], [0, 0, 1]
    action, risk = mr.chain.decode(rows, [[0, 0, unit], [0, unit, 0]], switch_cost=10 * unit)
    assert not action.any() and risk == pytest.approx(unit, rel=1e-4)
