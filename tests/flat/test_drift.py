"""Float32 sums of many equal terms, each of which rounds the same way."""

import minrisk as mr
import numpy as np
import pytest

CLASSES = 4_000_000


def two_leaders(rest):
    probs = np.full(CLASSES, rest, np.float32)
    probs[:2] = (1 - rest * (CLASSES - 2)) / 2
    return probs, probs / probs.sum(dtype=float)


@pytest.mark.parametrize("rest", [1e-10, 2e-10, 1 / CLASSES])
def test_millions_of_classes(level, rest):
    probs, exact = two_leaders(rest)
    np.testing.assert_allclose(mr.risk(probs, "exact")[:3], 1 - exact[:3], 3e-5)
    costs = np.ones((2, CLASSES), np.float32)
    costs[0, :2] = 0
    np.testing.assert_allclose(mr.risk(probs, costs), [exact[2:].sum(), 1], 3e-5)


@pytest.mark.parametrize("cancelled", [0.5, 0.65, 0.95])
def test_a_reject_cost_that_cancels_most_of_a_long_sum(kernel, cancelled):
    probs = np.full((64, 256), 1.41e-7, np.float32)
    probs[:, 0] = 1 - 1.41e-7 * 255
    cost = np.full(64, -1.3 * cancelled)
    loss = mr.losses.with_reject(np.ones((1, 256)), cost, by_truth=np.full(256, 1.3))
    np.testing.assert_allclose(mr.risk(probs, loss)[:, -1], 1.3 + cost, 1e-4)
