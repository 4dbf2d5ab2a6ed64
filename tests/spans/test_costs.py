"""Costs far from 1."""

import minrisk as mr
import numpy as np
import pytest
from common.checks import refused

from .schemes import BIO, triples


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_span_beats_a_worse_one_inside_it_in_any_units(engine, unit):
    truths = [["B-X", "I-X", "I-X"], ["O", "B-X", "O"]]
    weights = np.ones((3, 3))
    weights[0, 1] = 1.5
    post = mr.chain.Posterior(weights, kind="weights", given=mr.constraints.one_of(BIO, truths))
    decision = engine.spans.decode(post, BIO, false_positive=unit, false_negative=3 * unit)
    assert triples(decision.spans) == [(0, 3, "X")]


@pytest.mark.parametrize("probability", [0.3, 0.9])
def test_a_risk_that_overflows_is_refused(probability):
    post = mr.chain.Posterior([[1 - probability, probability, 0]] * 30)
    with refused("false_negative", match="overflows"):
        mr.spans.decode(post, BIO, false_positive=1e308, false_negative=1e308)


@pytest.mark.parametrize("wrong", [1, 8])
def test_a_sure_span_is_found_at_every_step_whatever_a_false_one_costs(kernel, wrong):
    """Each is followed by quiet steps, and some end where a block of steps does."""
    tags = (np.arange(3000) % 3 == np.arange(3)[:, None]).astype(int)
    post = mr.chain.Posterior(np.eye(3)[tags])
    np.testing.assert_array_equal(mr.spans.decode(post, BIO, false_positive=wrong).action, tags)
