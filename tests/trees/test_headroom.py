"""A tree adds up a score for each word, so it needs a wider integer than any one score does."""

import minrisk as mr
import numpy as np
import pytest
from minrisk import _core


@pytest.mark.parametrize("projective", [False, True])
@pytest.mark.parametrize("sign", [-1, 1])
def test_large_scores_of_one_sign(projective, sign):
    words = np.arange(20)
    scores = sign * np.random.default_rng(0).uniform(0.5, 1, (20, 21))
    options = {"kind": "logits", "projective": projective}
    heads = mr.reference.trees.Posterior(scores, **options).best().action
    _core.force_kernel("exact")
    for octaves in [*range(52, 66), *range(180, 194)]:
        post = mr.trees.Posterior(np.ldexp(scores, octaves), **options)
        np.testing.assert_array_equal(post.best().action, heads)
        np.testing.assert_allclose(post.marginals()[words, heads], 1, 1e-9)
        total = np.ldexp(scores[words, heads].sum(), octaves)
        np.testing.assert_allclose(post.log_partition(), total, 1e-9)
