"""The exact engine picks its width of integer, and its unit, by the size of the scores."""

import minrisk as mr
import numpy as np
import pytest
from common.checks import under_kernel


@pytest.mark.parametrize("projective", [False, True])
def test_scaling_by_a_power_of_two_changes_no_best_tree(projective):
    scores = np.random.default_rng(0).uniform(-1, 1, (12, 13))

    def heads(octaves):
        post = mr.trees.Posterior(np.ldexp(scores, octaves), kind="logits", projective=projective)
        return post.best().action.tolist()

    expected = heads(0)
    for octaves in [-900, -300, -70, *range(200), 500, 900]:
        assert under_kernel("exact", heads, octaves) == expected, octaves
