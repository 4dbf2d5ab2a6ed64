"""Cases with known answers."""

import math

import minrisk as mr
import numpy as np
import pytest
from common.checks import assert_checks
from minrisk.sets import FBeta, Hamming, Jaccard


@pytest.mark.parametrize(
    ("probs", "loss", "options", "members", "score"),
    [
        ([0.2, 0.1], FBeta(), {}, [], 0.72),
        ([0.2, 0.1], FBeta(empty=0), {}, [0], 0.193333),
        ([0.2, 0.1], FBeta(empty=0), {"min_size": 2}, [0, 1], 0.193333),
        ([0.45] * 4, FBeta(), {}, [0, 1, 2, 3], 0.577657),
        ([0.83, 0.38, 0.36], FBeta(), {}, [0, 1, 2], 0.646154),
        ([0.83, 0.38, 0.36], FBeta(), {"max_size": 2}, [0], 0.644191),
        ([0.83, 0.38, 0.36], FBeta(), {"min_size": 2, "max_size": 2}, [0, 1], 0.644073),
        ([0.5, 0.2, 0.9], FBeta(), {"allowed": [True, True, False]}, [0, 1], 0.340333),
        ([0.0, 0.0], Jaccard(empty=0), {}, [], 0),
        ([-0.0, 0.0], FBeta(), {"min_size": 1}, [0], 0),
    ],
)
def test_worked_examples(twin, probs, loss, options, members, score):
    decision = twin.sets.decode(probs, loss, **options)
    assert decision.names() == members
    assert 1 - decision.risk == pytest.approx(score, abs=2e-6)


@pytest.mark.parametrize("loss", [FBeta(), FBeta(1e-200), FBeta(1e200), Jaccard(), Hamming()])
def test_certain_labels_are_decoded_at_no_risk(twin, loss):
    truth = np.arange(70) % 3 == 0
    action, risk = twin.sets.decode(truth.astype(float), loss, min_size=24)
    assert (action.tolist(), risk) == (truth.tolist(), 0)


@pytest.mark.parametrize(
    ("loss", "share"), [(FBeta(), (1 / 3, 1 / 5)), (Jaccard(), (1 / 2, 1 / 3)), (Hamming(), (1, 1))]
)
def test_a_tiny_risk_keeps_its_digits(twin, loss, share):
    """At this size, the truth has at most one surprise."""
    decision = twin.sets.decode([60, -61, 200], loss, kind="logits")
    expected = share[0] * math.exp(-60) + share[1] * math.exp(-61)
    assert decision.names() == [0, 2]
    assert decision.risk == pytest.approx(expected, rel=1e-12, abs=0)
    nothing = twin.sets.decode([1e-30, 2e-30], loss)
    assert (nothing.names(), nothing.risk) == ([], pytest.approx(3e-30, rel=1e-12, abs=0))


@pytest.mark.parametrize("loss", [FBeta(), Jaccard(), Hamming(2, 3)])
def test_labels_keep_their_rank_where_probabilities_vanish_or_round_to_one(twin, loss):
    assert twin.sets.decode([-60, -50, -70], loss, kind="logits", min_size=1).names() == [1]
    assert twin.sets.decode([50, 60, 40], loss, kind="logits", max_size=1).names() == [1]


def test_the_best_set_need_not_be_a_sample_or_follow_the_marginals(twin):
    """Label 0 is the least likely, but it comes alone."""
    samples = [[1, 0, 0, 0, 0], [0, 1, 1, 1, 1]]
    decision = twin.sets.decode_samples(samples, FBeta(), weights=[0.4, 0.6], max_size=1)
    assert (decision.names(), decision.risk) == ([0], pytest.approx(0.6))
    decision = twin.sets.decode_samples([[1, 1, 0], [0, 1, 1], [1, 0, 1]], FBeta())
    assert (decision.names(), decision.risk) == ([0, 1, 2], pytest.approx(0.2))


@pytest.mark.parametrize("scale", [5e-324, 1, 4e307])
def test_the_scale_of_the_weights_changes_nothing(twin, scale):
    for loss, risk in ((FBeta(), 1 / 7), (Hamming(), 3 / 7)):
        decision = twin.sets.decode_samples([[1, 1], [1, 0]], loss, weights=[3 * scale, 4 * scale])
        assert (decision.names(), decision.risk) == ([0], pytest.approx(risk))


def test_a_shortlist_leaves_out_a_class_that_only_equals_the_cost(twin, dtype):
    for probs in ([0.1, 0.2, 0.7], [0.7, 0.2, 0.1]):
        decision = twin.sets.shortlist(np.array(probs, dtype), 0.1)
        assert decision.action.tolist() == [p > 0.1 for p in probs]
        assert decision.risk == pytest.approx(0.3)
    assert twin.sets.shortlist([0.5, 0.5], 0.5).names() == []


def f1(predicted, gold):
    return 200 * (predicted & gold).sum(1) / (predicted.sum(1) + gold.sum(1))


def mean_f1(predicted, gold):
    return round(f1(predicted, gold).mean(), 1)


@pytest.mark.parametrize(
    ("name", "threshold", "exact", "non_empty"),
    [("bibtex", 33.2, 40.9, 49.8), ("yeast", 60.7, 64.9, 64.9)],
)
def test_real_posteriors(data, name, threshold, exact, non_empty):
    """Logistic regression on the Mulan collection (bibtex: Katakis et al. 2008)."""
    with np.load(data / f"multilabel_{name}.npz") as arrays:
        probs, gold = arrays["probs"], arrays["gold"].astype(bool)
    assert mean_f1(mr.sets.decode(probs, Hamming()).action, gold) == threshold
    assert mean_f1(mr.sets.decode(probs, FBeta()).action, gold) == exact
    assert mean_f1(mr.sets.decode(probs, FBeta(), min_size=1).action, gold) == non_empty
    assert_checks(mr.sets.decode, probs, FBeta(), max_rows=10)


@pytest.mark.parametrize(
    ("name", "non_empty", "tuned"), [("bibtex", True, 48.3), ("yeast", False, 64.6)]
)
def test_the_tuned_threshold_that_the_manual_compares_with(data, name, non_empty, tuned):
    with np.load(data / f"multilabel_{name}.npz") as arrays:
        probs, gold, fold = arrays["probs"], arrays["gold"].astype(bool), arrays["fold"]
    top = mr.sets.decode(probs, Hamming(), min_size=1, max_size=1).action & non_empty
    scores = np.array([f1((probs > cut) | top, gold) for cut in np.arange(1, 100) / 100])
    best = {own: scores[:, fold != own].mean(1).argmax() for own in set(fold)}
    assert round(np.mean([scores[best[own], row] for row, own in enumerate(fold)]), 1) == tuned
