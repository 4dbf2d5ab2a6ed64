"""Costs near the largest float."""

import numpy as np
import pytest
from minrisk.sets import Hamming


def test_many_samples_times_a_huge_cost_do_not_overflow(twin):
    samples = np.arange(100)[:, None] < [60, 90, 20]
    action, risk = twin.sets.decode_samples(samples, Hamming(1e308, 1e308), max_size=1)
    assert action.tolist() == [False, True, False]
    assert risk == pytest.approx(0.9e308)
