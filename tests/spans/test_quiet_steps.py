"""The vector kernels show spans only the steps where one is likely. The exact engine shows all."""

import minrisk as mr
import numpy as np
import pytest
from common.checks import PRECISION, kernels_used, under_kernel

from .schemes import PREFIXES, labels_of


def mostly_outside(rng, labels, dtype):
    lengths = np.array([400, 257, 56, 57, 1, *rng.integers(1, 70, size=14)])
    logits = rng.normal(size=(lengths.sum(), len(labels)))
    is_quiet = rng.random(len(logits) // 3 + 1).repeat(3)[: len(logits)] < 0.7
    logits[is_quiet, labels.index("O")] += 12
    logits[~is_quiet] *= 4
    return mr.chain.Posterior(logits.astype(dtype), kind="logits", lengths=lengths)


def assert_same_spans(own, exact, dtype):
    fields = ["sequence", "start", "stop", "type"]
    assert len(own) > 20
    assert own[fields].tolist() == exact[fields].tolist()
    np.testing.assert_allclose(own["prob"], exact["prob"], rtol=0, atol=PRECISION[dtype])


@pytest.mark.parametrize("scheme", PREFIXES)
@pytest.mark.parametrize("vectors", ["across", "along"])
def test_leaving_steps_out_loses_no_span(level, dtype, scheme, vectors):
    labels = labels_of(scheme, "XY")
    arguments = (mostly_outside(np.random.default_rng(0), labels, dtype), labels)

    def both(function, **options):
        with kernels_used() as used:
            own = under_kernel(vectors, function, *arguments, scheme=scheme, **options)
        assert used.keys() == {vectors}
        return own, under_kernel("exact", function, *arguments, scheme=scheme, **options)

    for least in (0.003, 0.3):
        assert_same_spans(*both(mr.spans.probabilities, min_prob=least), dtype)
    for missed in (1, {"X": 20}):
        own, exact = both(mr.spans.decode, false_negative=missed)
        assert_same_spans(own.spans, exact.spans, dtype)
        np.testing.assert_array_equal(own.action, exact.action)
        np.testing.assert_allclose(own.risk, exact.risk, rtol=0, atol=20 * PRECISION[dtype])
