"""One long sequence in windows, against the exact engine."""

import minrisk as mr
import numpy as np
import pytest
from common import generators as make
from common.checks import (
    PRECISION,
    assert_identical,
    infeasible,
    kernels_used,
    refused,
    under_kernel,
)
from minrisk import _core

STEPS, LABELS = 3000, 9


def logits(dtype, steps=STEPS, labels=LABELS, seed=0):
    return 2 * np.random.default_rng(seed).standard_normal((steps, labels)).astype(dtype)


def sticky(leaving, labels=LABELS):
    return np.eye(labels) * (1 - leaving) + leaving / labels


def assert_exact(post, dtype, kernel="across", method=None):
    """Each call's result is the exact engine's, and came from `kernel`."""
    tolerance = PRECISION[dtype] / 4
    loss = make.costs(np.random.default_rng(1), *[post._model().classes] * 2)
    calls = {"decode": lambda: mr.chain.decode(post, loss)}
    calls |= {name: getattr(post, name) for name in ("best", "marginals", "log_partition")}
    for name, call in calls.items():
        if method not in (None, name):
            continue
        with kernels_used() as used:
            result = call()
        # The baseline has too few lanes for windows to pay at these lengths.
        assert kernel is None or kernel in used or _core.simd() == "baseline", name
        expected = under_kernel("exact", call)
        if name in ("best", "decode"):
            np.testing.assert_array_equal(result.action, expected.action)
            result, expected = tuple(result)[1], tuple(expected)[1]
        np.testing.assert_allclose(result, expected, tolerance * (name != "marginals"), tolerance)


@pytest.mark.parametrize("leaving", [1, 0.5])
def test_a_chain_that_forgets_goes_across(level, dtype, leaving):
    ends = {"start": np.eye(LABELS)[1], "end": np.linspace(0, 1, LABELS)}
    post = mr.chain.Posterior(logits(dtype, 4001), sticky(leaving), kind="logits", **ends)
    assert_exact(post, dtype)


@pytest.mark.parametrize("option", ["holes", "allowed", "bio", "per step", "none", "probs"])
def test_options(level, dtype, option):
    rng, rows = np.random.default_rng(2), logits(dtype)
    options = {
        "holes": {"mask": rng.random(STEPS) < 0.8},
        "allowed": {"allowed": (rng.random(rows.shape) < 0.7) | (np.arange(LABELS) == 0)},
        "bio": {"given": mr.constraints.tagging(make.bio_labels(4)), "transitions": None},
        "per step": {"transitions": make.scores(rng, (STEPS, LABELS, LABELS), dtype=dtype)},
        "none": {"transitions": None},
        "probs": {"emissions": make.scores(rng, rows.shape, dtype=dtype), "kind": "probs"},
    }
    model = {"emissions": rows, "transitions": sticky(0.5), "kind": "logits"} | options[option]
    assert_exact(mr.chain.Posterior(**model), dtype)


def test_a_quiet_stretch_widens_the_margins_around_it(level, dtype):
    rows = logits(dtype, 20_000)
    rows[16_900:17_100] = 0
    assert_exact(mr.chain.Posterior(rows, sticky(0.5), kind="logits"), dtype, method="marginals")
    rows[16_900:17_100] = logits(dtype, 200, seed=1) / 100
    assert_exact(mr.chain.Posterior(rows, sticky(0.5), kind="logits"), dtype, method="best")


@pytest.mark.parametrize("place", [0, STEPS // 2, -1])
def test_one_step_decides_a_chain_that_never_forgets(level, dtype, place):
    rows = np.zeros((STEPS, 3), dtype)
    rows[place] = [0, 1, 0.5]
    post = mr.chain.Posterior(rows, np.eye(3), kind="logits")
    assert_exact(post, dtype, kernel=None)


def test_faint_evidence_at_every_step_adds_up(level):
    rows = np.zeros((40_000, 2))
    rows[:, 1] = 1e-12
    marginals = mr.chain.Posterior(rows, np.eye(2), kind="logits").marginals()
    np.testing.assert_allclose(marginals[:, 1], 0.5 + 1e-8, 0, 1e-9)


def test_ties_keep_their_rule(level, dtype):
    rng = np.random.default_rng(3)
    rows, steps = make.whole_scores(rng, (STEPS, 9), dtype), make.whole_scores(rng, (9, 9))
    post = mr.chain.Posterior(rows, steps, kind="logits", transition_kind="logits")
    with kernels_used() as used:
        best = post.best()
    assert used == {"across": 1}
    assert_identical(best, under_kernel("exact", post.best))


def test_threads_change_no_bit(dtype):
    post = mr.chain.Posterior(logits(dtype, 150_000, 9), sticky(0.1, 9), kind="logits")

    def results(threads):
        mr.set_num_threads(threads)
        return [post.best(), post.marginals(), post.log_partition()]

    alone = results(1)
    for threads in (2, 5):
        assert_identical(results(threads), alone)


@pytest.mark.parametrize("method", ["best", "marginals"])
def test_faults_and_dead_ends_are_named(method):
    rows = logits("float32")
    call = getattr(mr.chain.Posterior(rows, sticky(0.5), kind="logits", copy=False), method)
    rows[2321] = -np.inf
    with infeasible():
        call()
    rows[[1210, 2000], 1] = np.nan
    with refused("emissions", (1210, 1)):
        call()


def test_windows_that_agree_before_a_seam_may_both_be_wrong(dtype):
    """A stretch keeps one label. Each window sees its middle, but only one of its ends."""
    for middle in range(100, 1100, 25):
        rows, tables = np.zeros((1200, 2), dtype), np.full((1200, 2, 2), 0.5, dtype)
        rows[[middle - 60, middle, middle + 60], 1] = 2, -3, 2
        tables[middle - 59 : middle + 61] = np.eye(2)
        post = mr.chain.Posterior(rows, tables, kind="logits")
        assert under_kernel("across", post.best).action.sum() == 121
        share = under_kernel("across", post.marginals)[middle, 1]
        assert share == pytest.approx(1 / (1 + np.exp(-1)), abs=PRECISION[dtype])
