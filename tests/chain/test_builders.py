"""Each kind of constraint, on the truth and on the prediction, against a list of every path."""

import minrisk as mr
import numpy as np
import pytest
from common import enumeration
from common import generators as make
from minrisk import constraints as c

LABELS = ["O", "B", "I"]
RULES = {
    "transitions": c.transitions(np.triu(np.ones((3, 3), bool)), end=[False, True, True]),
    "tagging": c.tagging(LABELS),
    "parity": c.parity(LABELS, "B", even=False),
    "count": c.count(LABELS, "I", min=1, max=2),
    "runs": c.runs(LABELS, "O", min=2),
    "duration": c.duration(LABELS, min=2, max={"O": 3}),
    "open duration": c.duration(LABELS, min=3, open_ends=True),
    "pattern": c.pattern(LABELS, "O* (B I* O*){1,2}"),
    "one_of": c.one_of(LABELS, [[0, 1, 2, 0], [2, 2, 1, 1], [1, 0, 0, 0], [1]]),
    "and": c.tagging(LABELS) & c.count(LABELS, "B", min=2),
    "or": c.runs(LABELS, "O", min=2) | c.duration(LABELS, min=2),
    "not": ~c.tagging(LABELS),
}


@pytest.mark.parametrize("name", RULES)
def test_as_given_and_as_constraint(engine, name):
    rng, rule = np.random.default_rng(0), RULES[name]
    rows, steps, loss = make.scores(rng, (4, 3)), make.scores(rng, (3, 3)), make.costs(rng, 3, 3)
    scores = enumeration.path_scores(rows, steps)
    kept = {path: score for path, score in scores.items() if rule.accepts(path)}
    assert 1 < len(kept) < len(scores)
    given = engine.chain.Posterior(rows, steps, given=rule)
    assert given.log_partition() == pytest.approx(enumeration.log_total(kept))
    assert tuple(given.best().action) == max(kept, key=kept.get)
    constrained = engine.chain.decode(mr.chain.Posterior(rows, steps), loss, constraint=rule)
    for (action, risk), truths in [(engine.chain.decode(given, loss), kept), (constrained, scores)]:
        joint = enumeration.joint(truths)
        least, path = min((enumeration.path_risk(path, joint, [loss] * 4), path) for path in kept)
        assert (tuple(action), risk) == (path, pytest.approx(least))
