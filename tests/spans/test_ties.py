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


def test_neighbours_that_no_tags_can_spell_are_not_both_taken(engine):
    labels = ["O", "I-X"]
    given = mr.constraints.one_of(labels, [["I-X", "O"], ["O", "I-X"]])
    post = mr.chain.Posterior([[0.5, 0.5]] * 2, given=given)
    action, risk = engine.spans.decode(post, labels, scheme="IOB1", false_negative=3)
    assert (action.tolist(), risk) == ([0, 1], pytest.approx(2))


def test_a_sequence_inherits_nothing_from_the_one_before():
    rng, labels = np.random.default_rng(1), labels_of("IOB1")
    batch = [rng.dirichlet(np.ones(len(labels)), length) for length in range(12, 1, -1)]
    options = {"scheme": "IOB1", "false_negative": 20}
    together = mr.spans.decode(mr.chain.Posterior(batch), labels, **options)
    for probs, action in zip(batch, together.action, strict=True):
        alone = mr.spans.decode(mr.chain.Posterior(probs), labels, **options)
        np.testing.assert_array_equal(action, alone.action)
