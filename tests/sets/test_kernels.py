"""Vector levels, threads, the shortcuts, and sizes beyond enumeration."""

import minrisk as mr
import numpy as np
import pytest
from common import generators as make
from common.checks import assert_checks, assert_close, assert_identical, kernels_used
from minrisk import _core
from minrisk.sets import FBeta, Hamming, Jaccard
from scipy.stats import binom

OVERLAPS = [FBeta(), FBeta(0.2, empty=0), FBeta(4), Jaccard()]


def skewed(rng, rows, labels):
    """From rows in which every label is rare to rows in which most are likely."""
    return rng.random((rows, labels)) ** np.geomspace(0.3, 100, rows)[:, None]


@pytest.mark.parametrize("labels", make.AROUND_WIDTHS)
def test_every_width_at_every_level(labels):
    rng = np.random.default_rng(labels)
    probs, allowed = skewed(rng, 3, labels), rng.random((3, labels)) < 0.8
    samples, costs = rng.random((3, 5, labels)) < probs[:, None], Hamming(rng.random(labels), 0.7)
    options = {"allowed": allowed, "min_size": labels // 4, "on_infeasible": "mark"}

    def results(sets):
        return [
            *(sets.decode(probs, loss, **options) for loss in (FBeta(2), Jaccard(), costs)),
            *(sets.risk(probs - 1, allowed, loss, kind="logits") for loss in (FBeta(), costs)),
            *(sets.decode_samples(samples, loss, **options) for loss in (FBeta(0.7), costs)),
            sets.shortlist(probs, 1 / (labels + 1), kind="weights"),
        ]

    expected = results(mr.reference.sets)
    for level in _core.available_simd():
        _core.cap_simd(level)
        assert_close(results(mr.sets), expected, 1e-13)


def with_and_without_shortcuts(call):
    with kernels_used() as used:
        quick = call()
        _core.force_kernel("exact")
        thorough = call()
        _core.force_kernel(None)
    assert used == {"along": len(quick.risk), "exact": len(quick.risk)}
    assert_close(quick, thorough, 1e-12)


@pytest.mark.parametrize("loss", OVERLAPS, ids=repr)
@pytest.mark.parametrize(("rows", "labels"), [(20_000, 4), (3000, 20), (300, 300), (10, 5000)])
def test_stopping_early_loses_nothing(loss, rows, labels):
    rng = np.random.default_rng(0)
    probs, allowed = skewed(rng, rows, labels), rng.random((rows, labels)) < 0.9
    with_and_without_shortcuts(lambda: mr.sets.decode(probs, loss, allowed=allowed))


@pytest.mark.parametrize("loss", OVERLAPS[:3], ids=repr)
def test_skipping_sizes_loses_nothing(loss):
    rng = np.random.default_rng(0)
    probs = skewed(rng, 60, 150)[:, None] * rng.random((60, 25, 1))
    samples, weights = rng.random(probs.shape) < probs, rng.random(25)
    with_and_without_shortcuts(lambda: mr.sets.decode_samples(samples, loss, weights=weights))


@pytest.mark.parametrize("beta", [1e-300, 1e-9, 1e-3, 1e3, 1e9, 1e300])
def test_extreme_betas(beta):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(12, 9)) * np.geomspace(1, 300, 12)[:, None]
    assert_checks(mr.sets.decode, logits, FBeta(beta), kind="logits")
    assert_checks(mr.sets.risk, logits, rng.random((12, 9)) < 0.5, FBeta(beta), kind="logits")
    assert_checks(mr.sets.decode_samples, logits.reshape(3, 4, 9) > 0, FBeta(beta))


@pytest.mark.parametrize("loss", [FBeta(), Jaccard()], ids=repr)
def test_a_million_labels_in_two_groups(loss):
    """The hits and the misses are then binomial."""
    likely, rare = 200_000, 800_000
    probs = np.repeat([0.9, 0.01], [likely, rare])
    hits, misses = np.arange(179_000, 181_000)[:, None], np.arange(7300, 8700)
    union = likely + misses
    score = hits / union if isinstance(loss, Jaccard) else 2 * hits / (union + hits)
    expected = (binom.pmf(hits, likely, 0.9) * binom.pmf(misses, rare, 0.01) * (1 - score)).sum()
    action, risk = mr.sets.decode(probs, loss)
    np.testing.assert_array_equal(action, probs > 0.5)
    assert risk == pytest.approx(expected, rel=1e-9)


def test_a_thousand_labels_with_zeros_and_ones():
    probs = np.random.default_rng(0).random(1000) ** 200
    probs[::7], probs[::90] = 0, 1
    assert_checks(mr.sets.decode, probs, FBeta(), max_size=100)


def test_threads_change_nothing():
    rng = np.random.default_rng(0)
    probs, samples = skewed(rng, 4000, 100), rng.random((400, 20, 50)) < 0.2

    def results(threads):
        mr.set_num_threads(threads)
        return [
            mr.sets.decode(probs, FBeta()),
            mr.sets.decode(probs, Hamming(), max_size=3),
            mr.sets.risk(probs, probs > 0.5, Jaccard()),
            mr.sets.decode_samples(samples, FBeta()),
            mr.sets.shortlist(probs, 0.02, kind="logits"),
        ]

    assert_identical(results(3), results(1))
