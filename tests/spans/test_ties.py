"""Ties between long spans, and between spans whose tags depend on their neighbours."""

from collections import Counter

import minrisk as mr
import numpy as np
import pytest

from .schemes import PREFIXES, labels_of
from .test_enumeration import risk_of, taggings


@pytest.mark.parametrize("scheme", PREFIXES)
def test_ties_between_two_likely_taggings(scheme):
    """No span gains exactly nothing here, so the outside label can come anywhere in the order."""
    rng, ties = np.random.default_rng(0), 0
    for _ in range(5):
        labels = tuple(rng.permutation(labels_of(scheme, "X")).tolist())
        marked = taggings(labels, scheme, 5)
        long = [
            path for path, spans in marked.items() if sum(b - a for a, b, _ in spans) > len(spans)
        ]
        for _ in range(20):
            truths = [long[index] for index in rng.choice(len(long), 2, replace=False)]
            spans = Counter(span for path in truths for span in marked[path])
            spans = Counter({span: times / 2 for span, times in spans.items()})
            risks = sorted(
                (risk_of(own, spans, {"X": 1}, {"X": 3}), path)
                for path, own in marked.items()
                if all(span in spans for span in own)
            )
            ties += risks[0][0] == risks[1][0]
            given = mr.constraints.one_of(labels, truths)
            post = mr.chain.Posterior(np.ones((5, len(labels))), kind="weights", given=given)
            action, risk = mr.spans.decode(post, labels, scheme=scheme, false_negative=3)
            assert (risk, tuple(action)) == risks[0]
    assert ties > 20
