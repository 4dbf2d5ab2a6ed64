"""The gap of a large or an empty mask, against its bounds worked out pixel by pixel.

They are far from tight, so enumeration would not notice one that is too small by half.
"""

import minrisk as mr
import numpy as np
import pytest

BETAS = [0.5, 1, 2, None]


def loss_of(beta):
    return mr.sets.Jaccard() if beta is None else mr.sets.FBeta(beta)


def ceiling(probs, beta, ratio):
    """No mask scores more, whatever its count, even a fraction."""
    mass, counts = probs.sum(), np.geomspace(1, probs.size, 200_000)
    slack = mass if beta is None else beta**2 * (1 + mass)
    hits = np.minimum(np.minimum(counts * probs.max(), mass), ratio * (counts + slack))
    if beta is None:
        return (hits / (counts + np.maximum(mass - hits - 1, 0))).max()
    return ((1 + beta**2) * hits / (counts + beta**2 * max(mass - 1, 1))).max()


@pytest.mark.parametrize("beta", BETAS)
def test_a_large_mask_can_gain_only_by_dropping_its_least_likely_pixels(beta):
    probs = np.random.default_rng(0).random(1000)
    found = mr.masks.decode(probs, loss_of(beta), spatial=1)
    members, mass = probs[found.action], probs.sum()
    if beta is None:
        ratio = members.sum() / (members.size + mass)
        odds = ratio / (1 - ratio) * mass * (mass + 1) / (mass - 2) ** 2
        limit = odds / (1 + odds)
        sure = members[members > limit]
        slope = 1 / (1 - limit) / (sure.size + mass - sure.sum() + 1)
    else:
        slack = beta**2 * (1 + mass)
        ratio = members.sum() / (members.size + slack)
        limit = ratio * (1 + mass) * (2 + mass) / (mass - 1) ** 3 * (slack + 1) / beta**2
        sure = members[members > limit]
        slope = (1 + beta**2) / (sure.size + slack + 1)
    assert sure.size < members.size
    most = (members.size - sure.size) * (limit - members.min()) * slope
    assert found.gap == pytest.approx(most, rel=1e-9)


@pytest.mark.parametrize("beta", BETAS)
@pytest.mark.parametrize("top", [0.001, 0.004])
def test_an_empty_mask_is_as_far_from_the_ceiling_as_its_gap_says(beta, top):
    probs = top * np.random.default_rng(0).random(3000)
    found = mr.masks.decode(probs, loss_of(beta), spatial=1)
    least = (1 - probs.max()) ** (probs.sum() / probs.max())
    assert not found.action.any()
    assert found.gap == pytest.approx(max(ceiling(probs, beta, probs.max()) - least, 0), abs=1e-6)


def test_a_large_beta_is_decoded_exactly_at_a_larger_size():
    probs = np.random.default_rng(0).random(200)
    found, exact = mr.masks.decode(probs, loss_of(4), spatial=1), mr.sets.decode(probs, loss_of(4))
    assert found.gap == 0
    assert found.risk == pytest.approx(exact.risk, rel=1e-13)


@pytest.mark.parametrize("probs", [np.full(2000, 1e-4), np.r_[0.3, np.zeros(1999)]])
def test_a_stated_presence_leaves_a_gap_to_the_chance_that_pixels_give_the_empty_mask(probs):
    found = mr.masks.decode(probs, loss_of(1), spatial=1, present=0.4)
    most = min(np.exp(-probs.sum()), 1 - probs.max())
    assert not found.action.any()
    assert found.gap == pytest.approx(most - 0.6)
