import itertools

import minrisk as mr
import numpy as np
import pandas as pd
import pytest
from languages import assert_language, runs_of, sequences
from minrisk.constraints import count, duration, one_of, parity, runs, transitions

ABC = ["a", "b", "c"]
BOUNDS = [(low, high) for low in range(4) for high in (None, *range(low, 4))]


def within(value, low, high):
    return low <= value and (high is None or value <= high)


@pytest.mark.parametrize("seed", range(20))
def test_transitions(seed):
    rng = np.random.default_rng(seed)
    allowed, start, end = (rng.random(shape) < 0.7 for shape in ((3, 3), 3, 3))

    def steps_allowed(s):
        return all(allowed[step] for step in itertools.pairwise(s))

    assert_language(transitions(allowed), steps_allowed, 5)
    assert_language(
        transitions(allowed, start, end),
        lambda s: not s or (steps_allowed(s) and start[s[0]] and end[s[-1]]),
        5,
    )


def test_transitions_from_a_frame():
    frame = pd.DataFrame(np.triu(np.ones((3, 3), bool)), index=ABC, columns=ABC)
    assert transitions(frame) == mr.constraints.pattern(ABC, "a* b* c*")
    with pytest.raises(mr.InputError, match="same order"):
        transitions(frame.iloc[::-1])
    with pytest.raises(mr.InputError, match="same order"):
        transitions(frame, start=pd.Series([True, False, False], ABC[::-1]))


@pytest.mark.parametrize("even", [True, False])
def test_parity(even):
    assert_language(parity(ABC, "b", even), lambda s: (s.count(1) % 2 == 0) == even, 6)


@pytest.mark.parametrize(("n_labels", "label"), [(1, 0), (2, 0), (3, 1)])
@pytest.mark.parametrize(("low", "high"), BOUNDS)
def test_count_and_runs(n_labels, label, low, high):
    def n_runs(sequence):
        return sum(own == label for own, _ in runs_of(sequence))

    longest = 8 if n_labels < 3 else 5
    counted = count(n_labels, label, low, high)
    assert_language(counted, lambda s: within(s.count(label), low, high), longest)
    separate = runs(n_labels, label, low, high)
    assert_language(separate, lambda s: within(n_runs(s), low, high), longest)


def lasting(lows, highs, open_ends):
    def predicate(sequence):
        found = runs_of(sequence)
        cut = (0, len(found) - 1) if open_ends else ()
        return all(
            within(length, 1 if place in cut else lows[label], highs[label])
            for place, (label, length) in enumerate(found)
        )

    return predicate


@pytest.mark.parametrize("open_ends", [False, True])
@pytest.mark.parametrize(("low", "high"), [bounds for bounds in BOUNDS if bounds[1] != 0])
def test_duration(low, high, open_ends):
    for n_labels in (1, 2):
        shared = duration(n_labels, low, high, open_ends=open_ends)
        assert_language(shared, lasting([low] * 2, [high] * 2, open_ends), 9)
    mixed = duration(ABC, {"a": 2, 2: low}, {"c": high, "a": 3}, open_ends=open_ends)
    assert_language(mixed, lasting([2, 1, low], [3, None, high], open_ends), 6)
    assert mixed == duration(ABC, np.array([2, 1, low]), [3, None, high], open_ends=open_ends)


@pytest.mark.parametrize("size", [0, 1, 2, 5, 20, 100])
def test_one_of(size):
    candidates = list(sequences(3, 4))
    listed = [candidates[i] for i in np.random.default_rng(size).integers(121, size=size)]
    assert_language(one_of(3, listed), listed.__contains__, 5)


def test_one_of_takes_any_collection_of_sequences():
    rows = np.array([[0, 2], [1, 1]])
    named = [["a", "c"], ["b", "b"]]
    forms = [rows, rows.T.copy().T, list(rows), named, np.array(named), pd.DataFrame(named)]
    forms += [map(iter, named), {("a", "c"), ("b", "b")}, pd.Series(named)]
    assert {one_of(ABC, form) for form in forms} == {mr.constraints.pattern(ABC, "a c | b b")}
    assert_language(one_of(2, [[]]), lambda s: not s, 3)


def test_labels_in_every_form():
    assert count({"1": "b", "0": "a"}, "b", max=1) == count(np.array(["a", "b"]), 1, max=1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: transitions([[1, 0], [0, 1]]), "allowed has dtype int"),
        (lambda: transitions([[True, False]]), r"allowed has shape \(1, 2\)"),
        (lambda: transitions([[True]], start=[0]), "start has dtype int"),
        (lambda: transitions([[True]], end=[True, True]), r"end has shape \(2,\)"),
        (lambda: parity(2, 2), "label is 2"),
        (lambda: parity(2, 1, "odd"), "even is 'odd'"),
        (lambda: parity([1, 2, 3], 1), "ambiguous"),
        (lambda: count(["city", "zip"], "zap"), "did you mean 'zip'"),
        (lambda: count(2, 1, min=-1), "min is -1"),
        (lambda: count(2, 1, max=1.5), "max is 1.5"),
        (lambda: runs(2, 1, 3, 2), r"min is 3, which is above max \(2\)"),
        (lambda: duration(ABC, {"b": 3}, 2), "min is 3 for label 'b'"),
        (lambda: duration(ABC, max={"b": 0}), "to forbid a label, use count"),
        (lambda: duration(ABC, {"d": 2}), "min is 'd', which is not a label"),
        (lambda: duration(ABC, {"a": 2, 0: 3}), "both by name and by index"),
        (lambda: duration(ABC, [1, 2]), "min has 2 entries"),
        (lambda: duration(ABC, 2.5), "min is 2.5"),
        (lambda: duration(ABC, pd.Series([1, 2, 3], ABC[::-1])), "same order"),
        (lambda: one_of(ABC, "abc"), "pass a list of label sequences"),
        (lambda: one_of(ABC, ["abc"]), r"sequences\[0\] is 'abc'"),
        (lambda: one_of(3, [0, 1]), r"sequences\[0\] is 0"),
        (lambda: one_of(3, [[0], [], [1, 3]]), r"sequences\[2, 1\] is 3"),
        (lambda: one_of(3, np.array([[0, 1], [-1, 0]])), r"sequences\[1, 0\] is -1"),
        (lambda: one_of(ABC, [["a"], ["B"]]), r"sequences\[1, 0\] is 'B'.*did you mean 'b'"),
        (lambda: one_of(3, [[[0, 1]]]), "flat list"),
        (lambda: one_of(ABC, [[["a", "x"]]]), "flat list"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(mr.InputError, match=message):
        build()
