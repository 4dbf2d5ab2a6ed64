"""Names, shapes, bad input, budgets that cannot be met, and cross_check."""

import functools
import re

import minrisk as mr
import numpy as np
import pandas as pd
import polars as pl
import pytest
from common.checks import assert_checks, infeasible, refused
from common.generators import costs, scores

LOSS = mr.losses.Matrix(
    [[0, 10], [3, 0], [1, 1]],
    rows="action",
    actions=["pay", "block", "review"],
    labels=["ok", "bad"],
)
PROBS = np.array([[0.99, 0.01], [0.8, 0.2], [0.75, 0.25], [0.1, 0.9]])
EXPECTED = ["pay", "pay", "review", "block"]


@pytest.mark.parametrize(
    "capacity",
    [
        {"review": 1},
        {2: 1, "pay": None},
        [None, None, 1],
        (4, np.int8(4), np.float32(1)),
        np.array([np.inf, np.inf, 1]),
        pd.Series({"pay": 4, "block": 4, "review": 1}),
    ],
)
def test_each_way_to_give_a_capacity(twin, capacity):
    assert twin.allocate(PROBS, LOSS, capacity).names() == EXPECTED


def test_a_minimum_takes_the_rows_that_lose_least(twin):
    decision = twin.allocate(PROBS, LOSS, None, minimum={"block": 2})
    assert decision.names() == ["pay", "review", "block", "block"]
    np.testing.assert_allclose(decision.risk, [0.1, 1, 2.25, 0.3])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_shuffled_columns_are_matched_by_name(twin, frame):
    shuffled = frame({"bad": PROBS[:, 1], "ok": PROBS[:, 0]})
    assert twin.allocate(shuffled, LOSS, {"review": 1}).names() == EXPECTED
    assert twin.allocate(shuffled, LOSS, [4, 4, 1]).names() == EXPECTED
    assert twin.allocate(shuffled, "exact", {"ok": 1}).names() == ["ok", "bad", "bad", "bad"]
    assert_checks(twin.allocate, shuffled, LOSS, {"review": 1})
    with refused("probs", (1, 0)):
        twin.allocate(frame({"bad": [0.5, np.nan], "ok": [0.5, 0.5]}), LOSS, None)


def test_integer_names_are_never_taken_for_indices(twin):
    loss = mr.losses.with_reject(mr.losses.ordinal([1, 2, 3]), 0.1)
    probs = pd.DataFrame({3: [0.1, 0.7, 0.2], 1: [0.8, 0.1, 0.7], 2: [0.1, 0.2, 0.1]})
    assert twin.allocate(probs, loss, {"reject": 1}).names() == [1, 3, "reject"]
    assert twin.allocate(probs, loss, [1, None, None, 0]).names() == [1, 3, 2]
    with refused("capacity", match="ambiguous"):
        twin.allocate(probs, loss, {1: 1})
    with refused("minimum", match="ambiguous"):
        twin.allocate(probs, loss, None, minimum={3: 1})
    with pytest.raises(mr.InfeasibleError, match="minimum of action 1 is 4"):
        twin.allocate(probs, loss, None, minimum=[4, 0, 0, 0])


def test_one_row_and_no_rows(twin):
    action, risk = twin.allocate(PROBS[1], LOSS, {"review": 0})
    assert (action.shape, action, risk) == ((), 0, 2)
    action, risk = twin.allocate(np.empty((0, 5, 2), np.float32), LOSS, [0, 0, 0])
    assert (action.shape, action.dtype, risk.dtype) == ((0, 5), np.int64, np.float32)
    with pytest.raises(mr.InfeasibleError, match="the batch has 0 rows"):
        twin.allocate(np.empty((0, 2)), LOSS, None, minimum={"pay": 1})


@pytest.mark.parametrize("argument", ["capacity", "minimum"])
@pytest.mark.parametrize(
    ("limits", "match"),
    [
        (2, "an entry for each of the 3 actions"),
        ([1, 2], "an entry for each of the 3 actions"),
        ([[1, 2, 3]], "shape"),
        ([1, -1, 1], r"\[1\] is -1"),
        ([1, 1, 0.5], r"\[2\] is 0.5; pass a whole number"),
        ([1, np.nan, 1], "nan"),
        ([1, True, 1], "True"),
        ([1, "2", 1], r"\[1\] is '2'"),
        ({"reveiw": 1}, "did you mean 'review'"),
        ({3: 1}, "from 0 to 2"),
        ({"pay": 1, 0: 2}, "both by name and by index"),
        (pd.Series({"review": 1, "pay": 4, "block": 4}), "same order"),
    ],
)
def test_bad_limits_are_refused(twin, argument, limits, match):
    with refused(argument, match=match):
        twin.allocate(PROBS, LOSS, **{"capacity": None, argument: limits})


def test_only_a_capacity_may_be_infinite(twin):
    with refused("minimum", match="inf"):
        twin.allocate(PROBS, LOSS, None, minimum=[np.inf, 0, 0])


def test_a_row_with_nothing_allowed_is_named_by_all_its_axes(twin):
    with infeasible(1, 0):
        twin.allocate(PROBS.reshape(2, 2, 2), LOSS, None, allowed=[[[True] * 3], [[False] * 3]])


ALLOWED = np.array([[1, 0, 0], [1, 1, 0], [1, 1, 0], [0, 0, 1]], bool)


@pytest.mark.parametrize(
    ("capacity", "minimum", "allowed", "message"),
    [
        ([1, 1, 1], None, None, "'block', 'review'] adds up to 3, but the batch has 4 rows; raise"),
        (None, [3, 2, 0], None, "minimum of the actions ['pay', 'block'] adds up to 5, but the"),
        (None, [10**30, 0, 0], None, f"minimum of action 'pay' is {10**30}, but the batch has 4"),
        ({"pay": 1}, {"pay": 2}, None, "minimum of action 'pay' is 2, but its capacity is 1"),
        ({"review": 0}, None, ALLOWED, "action 'review' is 0, but 1 row allows no other action"),
        ([1, 1, 9], None, ALLOWED, "['pay', 'block'] adds up to 2, but 3 rows allow no other"),
        (None, {"review": 2}, ALLOWED, "minimum of action 'review' is 2, but only 1 row allows it"),
        (None, [2, 2, 0], ALLOWED, "['pay', 'block'] adds up to 4, but only 3 rows allow them"),
    ],
)
def test_a_budget_that_cannot_be_met_names_the_limit(twin, capacity, minimum, allowed, message):
    with pytest.raises(mr.InfeasibleError, match=re.escape(message)):
        twin.allocate(PROBS, LOSS, capacity, minimum=minimum, allowed=allowed)


@pytest.mark.parametrize(("source", "rows"), [(mr, 8), (mr, 3000), (mr.reference, 8)])
def test_the_cause_given_is_true(source, rows):
    rng, limits_blamed = np.random.default_rng(0), set()
    for _ in range(60):
        allowed = rng.random((rows, 5)) < rng.random(5) / 2
        allowed[np.arange(rows), rng.choice(5, rows, p=rng.dirichlet(np.ones(5)))] = True
        least = rng.integers(rows // 3 + 1, size=5) * rng.integers(2, size=5)
        limits = {"minimum": least, "capacity": least + rng.integers(rows // 2 + 1, size=5)}
        try:
            source.allocate(scores(rng, (rows, 2)), costs(rng, 5, 2), allowed=allowed, **limits)
        except mr.InfeasibleError as error:
            pattern = r"(\w+) of (?:action|the actions) (.+) (?:is|adds up to) (\d+), \D+(\d+) row"
            limit, actions, total, count = re.match(pattern, str(error)).groups()
            inside = np.isin(range(5), list(map(int, re.findall(r"\d", actions))))
            assert int(total) == limits[limit][inside].sum()
            if limit == "capacity":
                assert int(total) < int(count) == (~allowed[:, ~inside].any(1)).sum()
            else:
                assert int(total) > int(count) == allowed[:, inside].any(1).sum()
            limits_blamed.add(limit)
    assert limits_blamed == {"capacity", "minimum"}


@pytest.mark.parametrize(
    ("action", "problem"),
    [
        ([0, 2, 0, 1], "total risk is 0.5 above the reference's; row 1 has action 2, not 0"),
        ([0, 2, 2, 1], "'review' is used 2 times, but its capacity is 1"),
        ([0, 0, 2, 0], "'block' is used 0 times, but its minimum is 1"),
        ([1, 0, 2, 1], "row 0: action 1 is not feasible"),
    ],
)
def test_cross_check_finds_a_wrong_allocation(action, problem):
    @functools.wraps(mr.allocate)
    def faulty(*args, **kwargs):
        return mr.Decision(np.array(action), mr.risk(PROBS, LOSS)[range(4), action])

    allowed = np.arange(12).reshape(4, 3) != 1
    report = mr.cross_check(faulty, PROBS, LOSS, [4, 4, 1], minimum=[0, 1, 0], allowed=allowed)
    assert not report
    assert problem in repr(report)


def test_cross_check_accepts_another_optimum_and_refuses_to_sample():
    @functools.wraps(mr.allocate)
    def backward(*args):
        return mr.Decision(*(part[::-1] for part in mr.allocate(*args)))

    assert_checks(backward, PROBS[[1, 1, 1]], LOSS, {"review": 1})
    with refused("max_rows", match="depend on each other"):
        mr.cross_check(mr.allocate, PROBS, LOSS, {"review": 1}, max_rows=3)
