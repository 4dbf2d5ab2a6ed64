"""Pairs of labels, the best few paths, and random ones."""

import math
from collections import Counter

import minrisk as mr
import numpy as np
import pytest
from common import enumeration
from common import generators as make
from common.checks import assert_checks, assert_identical, kernels_used, refused, under_kernel
from hypothesis import given, settings
from minrisk import _core
from scipy.stats import chisquare

from .test_enumeration import TWINS, built, counts, kinds, lengths, random_model, rngs, some


@settings(max_examples=100)
@given(rngs, lengths, counts, kinds, kinds)
def test_against_every_path(rng, length, labels, kind, transition_kind):
    model = random_model(rng, length, labels, kind, transition_kind)
    scores, k = enumeration.path_scores(**model), rng.choice([1, 2, 5, 90])
    pairs, total = np.zeros((length, labels, labels)), enumeration.log_total(scores)
    for path, probability in enumeration.joint(scores).items():
        for position in range(1, length):
            pairs[position, path[position - 1], path[position]] += probability
    best = sorted(scores.values(), reverse=True)[:k]
    for twin in TWINS:
        post = twin.chain.Posterior(**built(model))
        np.testing.assert_allclose(post.pair_marginals(on_infeasible="mark"), pairs, atol=1e-12)
        action, score = post.top_k(k, on_infeasible="mark")
        paths = list(map(tuple, action[: len(best)].tolist()))
        assert len(set(paths)) == len(best) and (action[len(best) :] == -1).all()
        assert [scores[path] for path in paths] == pytest.approx(best, abs=1e-12)
        assert score == pytest.approx(best + [-math.inf] * (k - len(best)), abs=1e-12)
        if length and scores:
            assert post.log_prob(action) == pytest.approx(score - total, abs=1e-12)
            assert set(map(tuple, post.sample(10, seed=0).tolist())) <= set(scores)


@settings(max_examples=100)
@given(rngs, lengths, counts)
def test_tied_paths_come_in_lexicographic_order(rng, length, labels):
    model = {
        "emissions": make.whole_scores(rng, (length, labels), zeros=0.1),
        "kind": "logits",
        "transition_kind": "logits",
        **some(rng, transitions=make.whole_scores(rng, (labels, labels), zeros=0.1)),
        **some(rng, given=make.automaton_parts(rng, labels)),
    }
    k = rng.integers(1, 12)
    expected = sorted((-s, list(path)) for path, s in enumeration.path_scores(**model).items())[:k]
    for twin in TWINS:
        action, score = twin.chain.Posterior(**built(model)).top_k(k, on_infeasible="mark")
        assert list(zip(-score, action.tolist(), strict=True))[: len(expected)] == expected


def test_the_same_factors_in_another_order_tie(twin):
    paths = twin.chain.Posterior([[0.7, 0.2, 0.1]] * 9).top_k(10).action
    assert paths.tolist() == [[0] * 9, *np.eye(9, dtype=int)[::-1].tolist()]


def test_a_huge_score_does_not_blur_the_ranks_below_it(twin):
    action, score = twin.chain.Posterior([[0, 1e30], [1, 2]], kind="logits").top_k(4)
    assert (action.tolist(), score.tolist()) == (
        [[1, 1], [1, 0], [0, 1], [0, 0]],
        [1e30, 1e30, 2, 1],
    )
    with refused("emissions", match="overflows"):
        twin.chain.Posterior([[0, -1e308]] * 2, kind="logits").top_k(4)


@pytest.mark.parametrize("per_step", [False, True])
def test_samples_have_the_exact_distribution(twin, per_step):
    rng, draws = np.random.default_rng(0), 200_000 if twin is mr else 4000
    steps = rng.uniform(0.5, 2, (3, 3, 3) if per_step else (3, 3)) * (1 - np.eye(3, k=1))
    model = {"emissions": rng.dirichlet([9] * 3, 3), "transitions": steps, "end": np.arange(1, 4)}
    model |= {"transition_kind": "weights", "given": ([[0, 1, 0], [1, 0, 1]], 0, [0])}
    joint = enumeration.joint(enumeration.path_scores(**model))
    drawn = Counter(map(tuple, twin.chain.Posterior(**built(model)).sample(draws, 1).tolist()))
    assert set(drawn) == set(joint)
    assert chisquare([drawn[p] for p in joint], [draws * p for p in joint.values()]).pvalue > 1e-3


def test_a_seed_fixes_the_draws(level, kernel):
    post = mr.chain.Posterior(np.full((300, 40, 4), 0.25, np.float32))
    drawn = post.sample(2, seed=7)
    assert drawn[1, :, :6].tolist() == [[3, 2, 0, 2, 3, 0], [0, 2, 2, 2, 2, 0]]
    mr.set_num_threads(1 if mr.get_num_threads() > 1 else 3)
    assert_identical(post.sample(2, seed=7), drawn)
    assert len(np.unique(drawn.reshape(600, 40), axis=0)) == 600


def test_other_seeds_draw_anew(twin):
    post = twin.chain.Posterior(np.full((60, 2), 0.5))
    seeds = (0, 0, 1, 2**64 - 1, None, None)
    assert len({post.sample(1, seed).tobytes() for seed in seeds}) == 5


@pytest.mark.parametrize("layout", make.LAYOUTS)
def test_layouts(twin, layout, dtype):
    rng, batch = np.random.default_rng(0), make.Batch(layout, [3, 0, 1, 5])
    rows, steps = make.scores(rng, (9, 2), dtype=dtype), make.scores(rng, (2, 2))
    post = twin.chain.Posterior(batch.lay_out(rows), steps, **batch.options)

    def taken_apart(paths):
        turned = [p.T for p in paths] if layout == "list" else paths.swapaxes(-1, -2)
        return [own.T for own in batch.sequences(turned, -1)]

    best, drawn, pairs = post.top_k(3), post.sample(4, seed=0), post.pair_marginals()
    listed = twin.chain.Posterior(batch.split(rows), steps)
    assert_identical(taken_apart(drawn), listed.sample(4, seed=0))
    for index, own in enumerate(batch.split(rows)):
        alone = twin.chain.Posterior(own, steps)
        assert_identical(taken_apart(best.action)[index], alone.top_k(3).action)
        assert_identical(best.score[index], alone.top_k(3).score)
        np.testing.assert_allclose(batch.sequences(pairs, 0)[index], alone.pair_marginals(), 1e-5)
        expected = [alone.log_prob(path) for path in taken_apart(drawn)[index]]
        assert post.log_prob(drawn)[index] == pytest.approx(expected, abs=1e-5)
    assert_checks(post.top_k, 3)
    assert_checks(post.pair_marginals)
    assert_checks(post.log_prob, best.action)


def test_pairs_on_every_kernel(level, kernel, dtype):
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((19, 6, 5)).astype(dtype)
    rule = mr.constraints.count(5, 0, max=3)
    post = mr.chain.Posterior(logits, make.scores(rng, (5, 5)), kind="logits", given=rule)
    pairs, marginals = post.pair_marginals()[:, 1:], post.marginals()
    tolerance = 1e-5 if dtype == "float32" else 1e-12
    np.testing.assert_allclose(pairs.sum(-1), marginals[:, :-1], atol=tolerance)
    np.testing.assert_allclose(pairs.sum(-2), marginals[:, 1:], atol=tolerance)


def varied_posteriors(dtype):
    """Dense, sparse, constrained and without transitions; narrow, and wider than any vector."""
    rng = np.random.default_rng(0)
    for labels, sizes in ((3, rng.integers(5, 60, size=19)), (18, [9, 7]), (70, [5, 4])):
        rows = make.scores(rng, (sum(sizes), labels), "logits", dtype)
        for options in (
            {"transitions": make.scores(rng, (labels, labels)), "start": np.eye(labels)[1]},
            {"transitions": make.scores(rng, (labels, labels), zeros=0.3)},
            {"given": mr.constraints.parity(labels, 0)},
            {},
        ):
            yield mr.chain.Posterior(rows, kind="logits", lengths=sizes, **options)


@pytest.mark.parametrize("forced", ["across", "along", "pruned"])
def test_vectors_give_the_exact_engines_paths_and_pairs(level, dtype, forced):
    for post in varied_posteriors(dtype):
        with kernels_used() as used:
            drawn = [under_kernel(forced, post.sample, n, seed=1) for n in (1, 40)]
            best, pairs = (
                under_kernel(forced, post.top_k, 7),
                under_kernel(forced, post.pair_marginals),
            )
        assert not used["exact"]
        assert_identical(drawn, [under_kernel("exact", post.sample, n, seed=1) for n in (1, 40)])
        expected = under_kernel("exact", post.top_k, 7)
        assert_identical(best.action, expected.action)
        np.testing.assert_allclose(best.score, expected.score, 0, 1e-10)
        tolerance = 1e-5 if dtype == "float32" else 1e-12
        np.testing.assert_allclose(pairs, under_kernel("exact", post.pair_marginals), 0, tolerance)


@pytest.mark.parametrize("labels", [2, 200])
def test_a_draw_on_a_boundary_is_the_exact_engines(level, labels):
    def drawn(share):
        rows = np.zeros((1, labels))
        rows[0, :2] = share, 1 - share
        return mr.chain.Posterior(rows, np.eye(labels)).sample(1, seed=3)[0, 0]

    low, high = 0.0, 1.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if under_kernel("exact", drawn, middle) else (low, middle)
    with kernels_used() as used:
        assert (drawn(low), drawn(high)) == (1, 0)
    assert used["exact"] == 2


def test_paths_that_only_rounding_parts_keep_their_order(kernel, level):
    rng = np.random.default_rng(0)
    rows, steps = make.scores(rng, (2, 3))[rng.integers(2, size=(20, 30))], make.scores(rng, (3, 3))
    post = mr.chain.Posterior(rows, steps)
    assert_identical(post.top_k(12).action, under_kernel("exact", post.top_k, 12).action)


def test_two_paths_with_the_same_scores_in_another_order_tie(level):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        scores = rng.random(8)
        post = mr.chain.Posterior(np.c_[scores, rng.permutation(scores)], np.eye(2), kind="logits")
        assert post.top_k(2).action[:, 0].tolist() == [0, 1]


def test_paths_through_a_mask_are_ranked_by_their_other_scores(level):
    post = mr.chain.Posterior([[0, -1e30], [1, 2], [3, 1]], kind="logits")
    assert post.top_k(8).action[4:].tolist() == [[1, 1, 0], [1, 0, 0], [1, 1, 1], [1, 0, 1]]


def test_cross_check_takes_a_sequence_with_no_path(twin):
    post = twin.chain.Posterior([[[1, 0], [1, 0]], [[1, 0], [0, 1]]], np.eye(2))
    assert post.sample(1, on_infeasible="mark").tolist() == [[[0, 0]], [[-1, -1]]]
    assert_checks(post.top_k, 2, on_infeasible="mark")


def test_a_generator_gives_the_seed_and_moves_on(twin):
    post = twin.chain.Posterior(np.full((60, 2), 0.5))
    first, second = np.random.default_rng(1), np.random.default_rng(1)
    drawn = post.sample(1, first)
    assert_identical(post.sample(1, second), drawn)
    assert (post.sample(1, first) != drawn).any()


def test_no_paths_asked_for_and_no_sequences(twin):
    post, empty = twin.chain.Posterior(np.full((2, 3, 2), 0.5)), twin.chain.Posterior([])
    assert post.top_k(0).action.shape == post.sample(0).shape == (2, 0, 3)
    assert post.log_prob(post.sample(0)).shape == (2, 0)
    assert empty.top_k(2).action == empty.sample(2) == empty.pair_marginals() == []


def test_bad_arguments(twin):
    post = twin.chain.Posterior(np.full((2, 3, 2), 0.5))
    for count in (-1, 1.0, True, None):
        with refused("k"):
            post.top_k(count)
        with refused("n"):
            post.sample(count)
    for seed in (-1, 2**64, "1", 0.5):
        with refused("seed"):
            post.sample(1, seed)
    for method in (post.top_k, post.sample):
        with pytest.raises(MemoryError):
            method(10**30)
    paths = np.zeros((2, 4, 3), int)
    paths[1, 3, 2] = -1
    with refused("paths", (1, 3, 2)):
        post.log_prob(paths)
    with refused("paths", match=r"\(2, n, 3\)"):
        post.log_prob(paths[:, :, :2])
    listed = twin.chain.Posterior([np.full((3, 2), 0.5)] * 2)
    with refused("paths", (1, 3, 2)):
        listed.log_prob(list(paths))
    with refused("paths"):
        listed.log_prob([paths[0], paths[0, :2]])


@pytest.mark.parametrize("order", [[1, 0, 2], [0, 0, 2], [0, 1, 3]])
def test_cross_check_finds_wrong_ranks(monkeypatch, order):
    top_k = _core.chain.top_k

    def faulty(model, k, mark):
        return tuple(part[order] for part in top_k(model, k + 1, mark))

    monkeypatch.setattr(_core.chain, "top_k", faulty)
    assert not mr.cross_check(mr.chain.Posterior([[0.6, 0.4], [0.9, 0.1]]).top_k, 3)


def test_cross_check_finds_transposed_pairs(monkeypatch):
    pairs = _core.chain.pair_marginals
    monkeypatch.setattr(_core.chain, "pair_marginals", lambda *a: pairs(*a).swapaxes(-1, -2))
    assert not mr.cross_check(mr.chain.Posterior([[0.6, 0.4], [0.9, 0.1]]).pair_marginals)
