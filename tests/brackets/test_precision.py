"""Scores of any size, masks, long sentences and small risks."""

import math

import minrisk as mr
import numpy as np
import pytest
from common.checks import PRECISION, assert_checks, assert_close, kernels_used, refused

from .oracle import left_branching

MASKS = [-1e4, -1e9, "lowest"]


def logits(dtype, batch, words, labels, scale=1):
    shape = (batch, words, words + 1, labels)
    return (scale * np.random.default_rng(shape).standard_normal(shape)).astype(dtype)


def mask_for(dtype, mask):
    return np.finfo(dtype).min if mask == "lowest" else mask


def assert_all_check(post, **options):
    for method in (post.best, post.marginals, post.log_partition, post.entropy):
        assert_checks(method, max_rows=3)
    assert_checks(post.log_prob, post.best().action, max_rows=3)
    assert_checks(mr.brackets.decode, post, **options, max_rows=3)


@pytest.mark.parametrize("scale", [1e-30, 1, 30, 1e3, 1e6, 1e12, 1e35])
def test_logits_of_any_scale(dtype, level, scale):
    lengths = np.arange(19) % 4 + 4
    post = mr.brackets.Posterior(logits(dtype, 19, 7, 3, scale), lengths=lengths)
    assert_all_check(post, false_negative=[1, 2, 3], null=0)


@pytest.mark.parametrize("mask", MASKS)
def test_masks_that_a_tree_avoids_are_like_minus_infinity_and_as_fast(dtype, mask):
    scores = logits(dtype, 16, 9, 3)
    allowed = np.random.default_rng(0).random(scores.shape) < 0.5
    allowed[(slice(None), *left_branching(9, 9).T)] = True
    masked = mr.brackets.Posterior(np.where(allowed, scores, mask_for(dtype, mask)).astype(dtype))
    expected = mr.brackets.Posterior(scores, allowed=allowed)
    # With no cost for a miss, a masked `null` would be the best choice for every span.
    options = {"false_negative": 0, "null": 2}
    with kernels_used() as used:
        assert_close(masked.best(), expected.best(), 0)
        assert_close(masked.marginals(), expected.marginals(), 0)
        assert_close(*(mr.brackets.decode(post, **options) for post in (masked, expected)), 0)
    assert set(used) == {"across"}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("spans", [[(2, 3)], [(0, 5)], [(0, 4), (1, 5), (0, 3), (0, 2)]])
def test_masks_that_no_tree_avoids_hide_nothing(dtype, mask, spans):
    scores = logits(dtype, 9, 5, 2)
    plain = scores.copy()
    for start, stop in spans:
        scores[:, start, stop], plain[:, start, stop] = mask_for(dtype, mask), 0
    post = mr.brackets.Posterior(scores)
    assert_all_check(post)
    if len(spans) == 1:
        expected = mr.brackets.Posterior(plain)
        assert_close(post.marginals(), expected.marginals(), PRECISION[dtype] / 10)
        assert_close(mr.brackets.decode(post), mr.brackets.decode(expected), 1e-9)


def test_a_huge_reward_masks_only_what_it_rules_out(engine):
    scores = logits("float64", 1, 6, 2)[0]
    rewarded, allowed = scores.copy(), np.ones(scores.shape, bool)
    rewarded[1, 4, 1] = 1e9
    allowed[1, 4, 0] = allowed[0, 2:4] = allowed[2:4, 5:] = False
    posts = engine.brackets.Posterior(rewarded), engine.brackets.Posterior(scores, allowed=allowed)
    assert_close(*(engine.brackets.decode(post, null=0) for post in posts), 1e-9)


@pytest.mark.parametrize(("gap", "label"), [(745, 1), (746, 0)])
def test_where_a_logit_becomes_a_mask(engine, gap, label):
    halves = engine.brackets.Posterior([[[0, 0, 0], [0, -gap, 0]]])
    assert engine.brackets.decode(halves, false_negative=0, null=1).names() == [(0, 1, label)]


@pytest.mark.parametrize("margin", [20, 60, 300])
@pytest.mark.parametrize("costs", [(1e9, 1), (1, 1e9), (1e9, 0)])
def test_a_tiny_risk_keeps_its_digits(engine, margin, costs):
    # One other tree, and one other label on each of five spans, each lower by the margin.
    scores = np.full((3, 4, 2), -margin, np.float32)
    scores[tuple(left_branching(3, 3).T)] = 0
    scores[1, 3, 1] = -np.inf
    post = engine.brackets.Posterior([scores] * 4)
    trees, risks = engine.brackets.decode(post, false_positive=costs[0], false_negative=costs[1])
    assert trees[0].tolist() == left_branching(3, 3).tolist()
    np.testing.assert_allclose(risks, 6 * sum(costs) * math.exp(-margin), rtol=1e-7)


@pytest.mark.parametrize(("batch", "words"), [(1, 300), (4, 200), (8, 128)])
@pytest.mark.parametrize("value", [0.1, -30])
def test_a_long_flat_sentence_counts_its_trees(dtype, batch, words, value):
    post = mr.brackets.Posterior(np.full((batch, words, words + 1, 2), value, dtype))

    def trees(width):
        return math.comb(2 * width - 2, width - 1) // width

    entropy = math.log(trees(words)) + (2 * words - 1) * math.log(2)
    total = entropy + (2 * words - 1) * float(np.dtype(dtype).type(value))
    shares = [trees(w) * trees(words - w + 1) / trees(words) / 2 for w in range(1, words + 1)]
    with kernels_used() as used:
        np.testing.assert_allclose(post.log_partition(), total, rtol=PRECISION[dtype] / 100)
        np.testing.assert_allclose(post.entropy(), entropy, rtol=1e-11)
        np.testing.assert_allclose(post.marginals()[-1, 0, 1:, 1], shares, rtol=PRECISION[dtype])
        assert post.best().action[-1, 1::2, 1].tolist() == list(range(1, words))
    assert "exact" not in used


@pytest.mark.parametrize("scale", [3, 100])
def test_float32_is_within_its_tolerance_on_long_sentences(scale):
    scores = logits("float32", 8, 128, 4, scale)
    single, double = mr.brackets.Posterior(scores), mr.brackets.Posterior(np.float64(scores))
    np.testing.assert_allclose(single.marginals(), double.marginals(), rtol=0, atol=1e-5)
    np.testing.assert_allclose(single.best().score, double.best().score, rtol=0, atol=1e-3)


def test_a_total_that_overflows_is_refused(engine):
    post = engine.brackets.Posterior(np.full((2, 2, 3, 1), 1e308), lengths=[1, 2])
    for method in (post.best, post.log_partition):
        with refused("scores", (1,), match="overflows"):
            method()
    assert post.marginals()[1, 0, 2, 0] == 1


@pytest.mark.parametrize("labels", [1, 3, 8, 9, 21])
def test_a_lone_sentence_takes_the_lowest_of_tied_labels(level, labels):
    scores = np.random.default_rng(labels).integers(0, 3, (6, 7, labels)).astype(float)
    fast, slow = mr.brackets.Posterior(scores), mr.reference.brackets.Posterior(scores)
    np.testing.assert_array_equal(fast.best().action, slow.best().action)
    np.testing.assert_allclose(fast.marginals(), slow.marginals(), atol=1e-12)


def test_many_moderate_scores_that_a_huge_one_cancels(level):
    scores = np.zeros((16, 40, 41, 1), np.float32)
    scores[:, np.arange(40), np.arange(1, 41)] = 7500
    scores[:, 0, 40] = -4e5
    trees = math.comb(78, 39) // 40
    totals = mr.brackets.Posterior(scores).log_partition()
    np.testing.assert_allclose(totals, -1e5 + math.log(trees), 1e-9)


def test_a_sum_of_equal_scores_overflows_no_fixed_point():
    sizes = 2.0 ** np.arange(60, 260)
    scores = np.ones((len(sizes), 20, 21, 1)) * -sizes[:, None, None, None]
    np.testing.assert_allclose(mr.brackets.Posterior(scores).log_partition(), -39 * sizes, 1e-12)
