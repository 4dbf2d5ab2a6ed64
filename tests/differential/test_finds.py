"""Faults that the differential run found, each on its smallest input."""

import functools

import minrisk as mr
import numpy as np
import pytest
from common.checks import kernels_used, refused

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
    tagged = twin.chain.Posterior([[0.5, 0.5]], start=[np.inf, 1])
    with refused("false_negative"):
        twin.spans.decode(tagged, TAGS, false_negative=-1)
    with refused("min_prob"):
        twin.spans.probabilities(tagged, TAGS, min_prob=2)
    with refused("end", (1,)):
        twin.chain.Posterior([[0.5, 0.5]], end=[1.5, np.nan]).best()
    with refused("actions"):
        twin.chain.risk(twin.chain.Posterior([[0.5, 0.5]], start=[np.nan, 1]), [0, 0], "hamming")
    with refused("paths"):
        twin.chain.Posterior([[0.5, 0.5]], start=[np.nan, 1]).log_prob([0, 0])
    with refused("actions"):
        twin.sets.risk([0.5, 0.5], [True] * 3, mr.sets.Hamming([1, 1, 1]))
    with refused("low"):
        twin.explain([0.5, 0.5], 1e-21 * np.eye(2), low=np.zeros((2, 3)), high=np.eye(2))


def test_an_overflowed_score_does_not_pass_for_the_references(monkeypatch):
    post = mr.chain.Posterior(np.full((2, 2), 1e308), kind="logits")
    overflowed = mr.Best(np.zeros(2, np.int64), np.float64(np.inf))
    monkeypatch.setattr(mr.chain.Posterior, "best", lambda self: overflowed)
    assert "overflows" in repr(mr.cross_check(post.best))


def table(values):
    return mr.losses.Matrix(values, rows="action")


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize(
    ("dtype", "unlikely", "cost", "scale"),
    [
        ("float32", 1e-20, 1e-17, 1e11),
        ("float64", 1e-30, 1e-300, 1e300),
        ("float64", 0.3, 3e-321, 1e307),
        ("float32", 0.3, 1e32, 1.8e-45),
        ("float32", 0.3, 1e32, 1e-50),
    ],
)
def test_a_scale_loses_no_digits(engine, rows, dtype, unlikely, cost, scale):
    probs = np.array([[1 - unlikely, unlikely]] * rows, dtype)
    shared, by_row = [[0, 2 * cost], [0, cost]], np.full((rows, 1, 1), scale)
    for loss in (table(shared) * scale, table([shared] * rows) * by_row):
        decision = engine.decode(probs, loss)
        assert (decision.action == 1).all()
        np.testing.assert_allclose(decision.risk, cost * scale * unlikely, rtol=1e-6)
    for loss in (mr.losses.zero_one(2, [0, cost]), mr.losses.ordinal([0, cost])):
        risks = engine.risk(probs, loss * scale)[:, 0]
        np.testing.assert_allclose(risks, cost * scale * unlikely, rtol=1e-6)


@pytest.mark.parametrize("rows", [1, 40])
def test_a_reject_cost_that_by_truth_cancels_leaves_the_rest(engine, dtype, rows):
    probs = np.array([[1, 1e-20]] * rows, dtype)
    for cost in (1, np.ones(rows)):
        loss = mr.losses.with_reject([[0, 0.5]], cost, by_truth=[-1, 0])
        np.testing.assert_allclose(engine.risk(probs, loss)[:, 1], 1e-20, rtol=1e-6)
        assert (engine.decode(probs, loss).action == 0).all()


@pytest.mark.parametrize("scale", [1e-6, 0, 1e12, 1e25])
def test_ordinary_costs_stay_with_the_vector_kernels_at_any_scale(dtype, scale):
    probs = np.array([[1, 0], [0.25, 0.75]] * 20, dtype)
    with kernels_used() as used:
        mr.risk(probs, table([[0, 5], [1e-3, 1e-20], [0, 0]]) * scale)
    assert set(used) == {"across"}


@pytest.mark.parametrize(("dtype", "weight"), [("float64", 5e-324), ("float32", 1.4e-45)])
def test_subnormal_weights_lose_no_small_cost(engine, dtype, weight):
    cost = 1e-20
    decision = engine.decode(
        np.full((9, 2), weight, dtype), [[1.1 * cost] * 2, [cost] * 2], kind="weights"
    )
    assert (decision.action == 1).all()
    np.testing.assert_allclose(decision.risk, cost, rtol=1e-6)


def test_a_float32_chain_keeps_costs_that_float32_cannot_hold(engine):
    rows = np.array([[[0.25, 0.75], [0.75, 0.25]]] * 2, np.float32)
    loss = mr.losses.zero_one(2) * np.reshape([1, 1e-50], (2, 1, 1, 1))
    for posterior in (rows, engine.chain.Posterior(rows)):
        action, risk = engine.chain.decode(posterior, loss)
        assert action.tolist() == [[1, 0], [1, 0]]
        np.testing.assert_allclose(risk, [0.5, 0.5e-50], rtol=1e-5)
        np.testing.assert_allclose(engine.chain.risk(posterior, action, loss), risk, rtol=1e-5)
    switch_cost = [[1e-50, 1e-50], [0, 1e-50]]
    decision = engine.chain.decode(rows[0], np.zeros((2, 2)), switch_cost=switch_cost)
    assert decision.action.tolist() == [1, 0]


def test_the_loss_of_a_sequence_with_no_path_is_checked(twin):
    post = twin.chain.Posterior([[1.0, 0.0]] * 2, allowed=[False, True])
    loss = [np.eye(2), [[0, np.nan], [1, 0]]]
    with refused("loss", (1, 0, 1)):
        twin.chain.decode(post, loss, on_infeasible="mark")
    with refused("loss", (1, 0, 1)):
        twin.chain.risk(post, [0, 0], loss)
    with refused("actions", (1,)):
        twin.chain.risk(post, [0, 2], "hamming")


@pytest.mark.parametrize("huge", [1e308, -1e308])
def test_a_partial_sum_may_overflow_if_the_total_does_not(engine, huge):
    emissions = [[huge, 0], [huge, 0], [-huge, 0], [-huge, 0]]
    stay = np.eye(2)
    post = engine.chain.Posterior(emissions, stay, kind="logits", start=[0.75, 0.25])
    assert post.best().action.tolist() == [0] * 4
    np.testing.assert_allclose(post.marginals(), [[0.75, 0.25]] * 4)
    np.testing.assert_allclose(np.exp(post.top_k(2).score), [0.75, 0.25])
    np.testing.assert_allclose(np.exp(post.log_prob([0] * 4)), 0.75)


def test_a_possible_path_never_has_a_log_probability_of_minus_infinity(twin):
    with refused("emissions", match="overflows"):
        twin.chain.Posterior([[0, -1e308]] * 2, kind="logits").log_prob([1, 1])


@pytest.mark.parametrize(("cost", "passes"), [(1e-316, True), (1e-290, False)])
def test_only_a_subnormal_total_is_excused_its_last_digits(cost, passes):
    rows = [[0.4, 0.0, 0.6], [0.3, 0.7, 0.0]]
    # Each loss also has the least cost that is accepted as its largest, which no decision pays.
    loss = np.vstack([cost * (1 - np.eye(3)), np.full(3, 1e-20)])
    tagged = mr.chain.Posterior(np.pad(rows, [(0, 0), (0, 1)]))
    costs = {name: {"X": cost, "Y": 1e-20} for name in ("false_positive", "false_negative")}
    for function, args, options in [
        (mr.chain.decode, (rows, loss), {}),
        (mr.trees.decode, (mr.trees.Posterior(rows), [cost, cost]), {}),
        (mr.spans.decode, (tagged, ["O", "B-X", "I-X", "B-Y"]), costs),
    ]:

        @functools.wraps(function)
        def blurred(*args, real=function, **options):
            decision = real(*args, **options)
            decision._value = decision.risk * (1 + 1e-6)
            return decision

        assert mr.cross_check(blurred, *args, **options).ok is passes, function


@pytest.mark.parametrize(("cost", "passes"), [(1e-320, True), (1e-305, False)])
def test_only_subnormal_risks_tie_without_being_near(cost, passes):
    worse = mr.Decision(np.int64(0), np.float64(2 * cost))
    decode = functools.wraps(mr.decode)(lambda *_: worse)
    assert mr.cross_check(decode, [1.0], [[2 * cost], [cost], [1]]).ok is passes


def test_a_logit_whose_probability_is_subnormal_still_counts(engine):
    risk = pytest.approx(np.exp(-712.0) * 1e29, rel=1e-9, abs=0)
    action, least = engine.decode(
        np.tile([0.0, -712.0], (9, 1)), [[0, 2e29], [0, 1e29]], kind="logits"
    )
    assert (action[0], least[0]) == (1, risk)
    assert engine.sets.decode([-712.0], mr.sets.Hamming(1e-300, 1e29), kind="logits").action[0]
    assert engine.sets.risk([-712.0], [False], mr.sets.Hamming(1, 1e29), kind="logits") == risk


@pytest.mark.parametrize("huge", [1e308, -1e308])
def test_no_paths_are_refused_like_any_other_number_of_them(twin, huge):
    with refused("emissions", match="overflows"):
        twin.chain.Posterior(np.full((2, 2), huge), kind="logits").top_k(0)


def test_a_bad_path_is_named_before_a_total_that_overflows(twin):
    post = twin.chain.Posterior(np.full((2, 2), 1e308), kind="logits")
    with refused("paths", (1,)):
        post.log_prob([0, 2])
    with refused("actions", (1,)):
        twin.chain.risk(post, [0, 2], "hamming")


@pytest.mark.parametrize(("other", "passes"), [(-1e-30, True), (-1.0, False)])
def test_a_tree_may_lift_the_masks_of_any_tree_that_ties_with_the_best(monkeypatch, other, passes):
    # Both trees need one mask, since both words want the root.
    post = mr.trees.Posterior([[other, 0, -1e6], [0, -1e6, 0]], kind="logits")
    heads = np.array([0, 1])
    risk = 2 - 2 * post.marginals()[0, heads[0]]
    monkeypatch.setattr(mr.trees.Posterior, "best", lambda *_, **__: mr.Best(heads, np.float64(0)))
    decode = functools.wraps(mr.trees.decode)(lambda *_: mr.Decision(heads, risk))
    assert mr.cross_check(decode, post, "hamming").ok is passes


def test_a_proved_table_is_the_best_however_decode_settles_a_near_tie_of_argmax(engine):
    logits = np.array([[0, 1e-10], [-5, 5], [-5, 5], [5, -5]], np.float32)
    loss = engine.losses.for_metric(logits, "balanced_accuracy", kind="logits")
    assert loss.proved
    assert engine.decode(logits, loss, kind="logits").action.tolist() == [0, 1, 1, 0]


def test_a_tree_is_checked_though_its_score_overflows():
    post = mr.trees.Posterior([[1.7e308, 0, 0], [0, 1.7e308, 0]], kind="logits")
    assert mr.cross_check(mr.trees.decode, post, "hamming")


def test_a_gap_of_0_holds_in_float64_though_only_counts_bind(engine):
    probs = np.array([[0.6, 0.4], [0.6, np.nextafter(np.float32(0.4), 0)]], np.float32)
    slack = mr.Budget([0, 1], 10)
    result = engine.allocate(probs, [[0, 1], [0.75, 0.5]], [1, 1], budgets=[slack])
    assert (result.action.tolist(), result.gap) == ([1, 0], 0)


def test_the_expected_metric_is_that_of_the_table_returned_even_if_it_is_argmaxs(kernel):
    step = 1.0000001192092896
    tied = [-1.69e-08, 2.89e-08, 2.96e-08]
    logits = [[step, -step, step], [0, -2 * step, step], tied, [-step, 0, step]]
    assert mr.cross_check(mr.losses.for_metric, np.float32(logits), "mcc", kind="logits")


def test_spans_may_lift_the_masks_of_any_path_that_ties_with_the_best(kernel):
    weights = np.array([[1, 0, 1], [0, 0.375, 1], [0.375, 1, 1], [0, 1, 0]]) * 63104
    transitions = [[0, -0.405029296875, 65504], [-0.83, 0, -65504], [-65504, -65504, 0]]
    post = mr.chain.Posterior(weights, transitions, kind="weights", transition_kind="logits")
    assert mr.cross_check(mr.spans.probabilities, post, ["B-X", "I-X", "O"], min_prob=0.3)
