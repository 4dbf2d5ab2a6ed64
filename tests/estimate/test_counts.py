"""Probabilities from counts."""

from itertools import pairwise

import minrisk as mr
import numpy as np
import pandas as pd
import pytest
from common.checks import assert_identical, refused
from minrisk.estimate import chain_from_counts, from_counts
from numpy.testing import assert_allclose


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("mle", [6 / 8, 2 / 8, 0]),
        ("map", [6 / 11, 3 / 11, 2 / 11]),
        ("mean", [7 / 14, 4 / 14, 3 / 14]),
    ],
)
def test_each_method(method, expected, dtype):
    probs = from_counts(np.array([[6, 2, 0]], dtype), method=method, concentration=[1, 2, 3])
    assert probs.dtype == dtype
    assert_allclose(probs, [expected], 1e-6)


def test_counts_whose_sum_overflows():
    assert from_counts([1e308, 1e308]).tolist() == [0.5, 0.5]


def test_names_are_kept_and_matched(frame):
    counts = frame([[6, 2]], "ba")
    for concentration in ({"a": 1, "b": 3}, pd.Series({"a": 1, "b": 3})):
        probs = from_counts(counts, method="mean", concentration=concentration)
        assert (type(probs), list(probs.columns)) == (type(counts), ["b", "a"])
        assert probs.to_numpy().tolist() == [[0.75, 0.25]]
    assert from_counts(pd.Series([5, 5, 2, 5]).value_counts()).to_dict() == {5: 0.75, 2: 0.25}


def test_a_list_of_sequences():
    counts = [np.array([[1, 3], [2, 0]]), np.array([[1, 1]])]
    expected = [np.array([[0.25, 0.75], [1, 0]]), np.array([[0.5, 0.5]])]
    assert_identical(from_counts(counts), expected)
    with refused("counts", (1, 0), "all zero"):
        from_counts([counts[0], 0 * counts[1]])


def test_undefined_estimates():
    with refused("counts", (1,), "all zero.*method='mean'"):
        from_counts([[1, 0], [0, 0]])
    with refused("counts", (), "MAP estimate is undefined"):
        from_counts([0, 0], method="map")
    with refused("counts", (1,), "MAP estimate is undefined"):
        from_counts([4, 0], method="map", concentration=0.5)
    assert from_counts([0, 0], method="mean").tolist() == [0.5, 0.5]
    assert from_counts([2, 1], method="map", concentration=0.5).tolist() == [0.75, 0.25]


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_a_bad_count_or_concentration(value):
    with refused("counts", (0, 1)):
        from_counts([[1, value]], method="mean", concentration=2)
    with refused("concentration", (1,)):
        from_counts([1, 1], method="mean", concentration=[1, value])


def test_bad_options():
    with refused("method"):
        from_counts([1, 1], method="laplace")
    for concentration in (0, [1, 1, 1], "1", None):
        with refused("concentration"):
            from_counts([1, 1], method="mean", concentration=concentration)


@pytest.mark.parametrize(
    ("names", "by"), [([0, 1, 2], None), (["z", "a", "m"], None), ([2, 0, 1], "name")]
)
def test_a_chain_counts_no_step_between_sequences(names, by):
    generator = np.random.default_rng(0)
    paths = [generator.integers(3, size=size) for size in (0, 5, 1, 0, 9, 30, 0)]
    starts, steps = np.ones(3), np.ones((3, 3))
    for path in filter(len, paths):
        starts[path[0]] += 1
        for step in pairwise(path):
            steps[step] += 1
    named = [[names[label] for label in path] for path in paths]
    for given, how in ((named, by), (iter(named), by), (pd.Series(named), by), (paths, "index")):
        start, transitions = chain_from_counts(given, names, method="mean", by=how)
        assert_allclose(start, starts / starts.sum())
        assert_allclose(transitions, steps / steps.sum(1, keepdims=True))


def test_a_chain_from_one_sequence_or_a_batch():
    start, transitions = chain_from_counts([0, 0, 1, 1], 2)
    assert (start.tolist(), transitions.tolist()) == ([1, 0], [[0.5, 0.5], [0, 1]])
    start, transitions = chain_from_counts(np.array([[0, 0], [1, 1]]), 2)
    assert (start.tolist(), transitions.tolist()) == ([0.5, 0.5], [[1, 0], [0, 1]])


@pytest.mark.parametrize(("method", "path"), [("mle", [0, 1, 1]), ("mean", [0, 1, 0])])
def test_an_unseen_step_is_forbidden_only_by_maximum_likelihood(method, path):
    start, transitions = chain_from_counts([[0, 0, 1, 1]], 2, method=method)
    logits = [[0, 0], [0, 99], [50, 0]]
    assert mr.chain.viterbi(logits, transitions, kind="logits", start=start).action.tolist() == path


def test_bad_sequences():
    with refused("sequences", (1, 0), "did you mean 'wet'"):
        chain_from_counts([["dry", "wet"], ["Wet"]], ["dry", "wet"])
    with refused("sequences", (0, 1)):
        chain_from_counts([[0, -100]], 2)
    with refused("sequences", match="by="):
        chain_from_counts([[1, 2]], [1, 2, 3])
    with refused("sequences", match="no steps from 'wet'.*method='mean'"):
        chain_from_counts([["dry", "wet"]], ["dry", "wet"])
    with refused("sequences", match="no steps from 0 into 0.*MAP"):
        chain_from_counts([[0, 1]], 2, method="map", concentration=0.5)
    with refused("sequences", match="undefined"):
        chain_from_counts([], 2)


def test_an_object_that_is_no_array_is_named():
    with refused("counts", match="is a dict; pass an array"):
        from_counts({"a": 1, "b": 3})
