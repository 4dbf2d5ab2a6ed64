"""Both twins against exact rational arithmetic over every action."""

import minrisk as mr
import numpy as np
import pytest
from common import enumeration
from common import generators as make
from hypothesis import given
from hypothesis import strategies as st

rngs = st.integers(0, 2**32).map(np.random.default_rng)
sizes = st.integers(1, 5)
TWINS = (mr.reference, mr)


@given(rngs, sizes, st.integers(2, 5), st.sampled_from(make.KINDS))
def test_risk_is_the_expected_loss(rng, actions, classes, kind):
    probs, loss = (
        make.scores(rng, (3, classes), kind, zeros=0.3),
        make.costs(rng, 3, actions, classes),
    )
    expected = [
        enumeration.risks(enumeration.distribution(row, kind), table)
        for row, table in zip(probs, loss, strict=True)
    ]
    for twin in TWINS:
        risks = twin.risk(probs, loss, kind=kind)
        np.testing.assert_allclose(risks, np.array(expected, float), rtol=0, atol=1e-13)


@given(rngs, sizes, sizes)
def test_decode_takes_the_first_allowed_action_of_least_risk(rng, actions, classes):
    probs, loss = make.eighths(rng, (6, classes)), make.whole_costs(rng, actions, classes)
    allowed = rng.random((6, actions)) < 0.7
    expected = []
    for row, feasible in zip(probs, allowed, strict=True):
        risks = enumeration.risks(enumeration.distribution(row, "probs"), loss)
        choices = [(risk, action) for action, risk in enumerate(risks) if feasible[action]]
        expected.append(min(choices, default=(np.inf, -1)))
    for twin in TWINS:
        action, risk = twin.decode(probs, loss, allowed=allowed, on_infeasible="mark")
        assert list(zip(risk.tolist(), action.tolist(), strict=True)) == expected


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.booleans()), min_size=1))
def test_masked_argmin_takes_the_first_allowed_least_value(entries):
    choices = sorted((value, index) for index, (value, allowed) in enumerate(entries) if allowed)
    values, allowed = zip(*entries, strict=True)
    for twin in TWINS:
        index = twin.masked_argmin(values, allowed, on_infeasible="mark")
        assert index == (choices[0][1] if choices else -1)


@given(rngs, st.integers(2, 6), sizes, sizes, st.sampled_from(make.KINDS))
def test_an_additive_loss_needs_only_marginals(rng, count, length, labels, kind):
    outputs, probs = rng.integers(labels, size=(count, length)), make.scores(rng, (count,), kind)
    tables, actions = make.costs(rng, length, 3, labels), rng.integers(3, size=length)
    whole = [[sum(tables[t, actions[t], y] for t, y in enumerate(output)) for output in outputs]]
    (expected,) = enumeration.risks(enumeration.distribution(probs, kind), whole)
    for twin in TWINS:
        risks = twin.risk(twin.marginalize(outputs, probs, labels, kind=kind), tables)
        assert risks[np.arange(length), actions].sum() == pytest.approx(float(expected), abs=1e-12)
