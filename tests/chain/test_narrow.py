"""Each count of labels that has unrolled kernels, against the exact engine."""

import minrisk as mr
import numpy as np
import pytest
from common import generators as make
from common.checks import PRECISION, assert_close, assert_identical, kernels_used, under_kernel


def posteriors(rng, labels, dtype):
    """Ragged batches that span several blocks, with whole scores so that ties are exact."""
    lengths = np.array([300, 299, 130, 64, 57, 56, 9, 2, 1, *rng.integers(1, 90, size=12)])
    logits = make.whole_scores(rng, (lengths.sum(), labels), dtype)
    transitions, ends = make.whole_scores(rng, (2, labels, labels))
    allowed = rng.random(logits.shape) < 0.8
    allowed[:, 0] = True
    # Several labels lead to one state of this automaton, so contexts start out shared.
    may_follow = np.arange(labels)[:, None] % 3 + np.arange(labels) % 3 < 4
    for options in (
        {"transitions": transitions, "start": ends[0], "end": ends[1]},
        {"transitions": transitions, "allowed": allowed},
        {"given": mr.constraints.transitions(may_follow)},
    ):
        yield mr.chain.Posterior(
            logits, kind="logits", transition_kind="logits", lengths=lengths, **options
        )


@pytest.mark.parametrize("labels", range(2, 14))
def test_every_count_agrees_with_the_exact_engine(level, dtype, labels):
    for post in posteriors(np.random.default_rng(labels), labels, dtype):
        methods = (post.best, post.marginals, post.log_partition, post.pair_marginals)
        with kernels_used() as used:
            best, *sums = (under_kernel("across", method) for method in methods)
        assert used.keys() == {"across"}
        exact_best, *exact_sums = (under_kernel("exact", method) for method in methods)
        assert_identical(best, exact_best)
        for own, exact in zip(sums, exact_sums, strict=True):
            assert_close(own, exact, PRECISION[dtype])
