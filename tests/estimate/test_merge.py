"""Merging labels."""

import numpy as np
import pandas as pd
import pytest
from common.checks import assert_identical, refused
from minrisk.estimate import merge_labels
from numpy.testing import assert_allclose

PROBS = np.array([[0.125, 0.5, 0.375], [0, 1, 0]])
MERGED = np.array([[0.5, 0.5], [1, 0]])


@pytest.mark.parametrize("mapping", [[1, 0, 1], {2: 1, 1: 0, 0: 1}, np.array([1, 0, 1], np.uint8)])
def test_each_kind_stays_that_kind(mapping, dtype):
    probs, merged = PROBS.astype(dtype), MERGED.astype(dtype)
    assert_identical(merge_labels(probs, mapping), merged)
    assert_identical(merge_labels(8 * probs, mapping, kind="weights"), 8 * merged)
    assert_identical(merge_labels([probs[:1], probs], mapping), [merged[:1], merged])
    with np.errstate(divide="ignore"):
        logits, expected = np.log(probs) - 2000, np.log(merged) - 2000
    assert_allclose(merge_labels(logits, mapping, kind="logits"), expected, 1e-7)


def test_a_new_label_with_no_old_one_is_impossible():
    assert merge_labels([0.5, 0.5], [2, 2]).tolist() == [0, 0, 1]
    assert merge_labels([3, 4], [2, 0], kind="logits").tolist() == [4, -np.inf, 3]


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0]])
def test_columns_are_matched_by_name(frame, order):
    probs = frame(PROBS[:, order], np.array(["cat", "car", "dog"])[order].tolist())
    pets = {"dog": "pet", "cat": "pet"}
    for mapping in (pets, pd.Series(pets | {"car": "car"})):
        merged = merge_labels(probs, mapping)
        assert (type(merged), merged.shape) == (type(probs), (2, 2))
        assert merged[["car", "pet"]].to_numpy().tolist() == MERGED.tolist()


def test_integer_names_are_never_taken_for_indices():
    stars = pd.DataFrame(PROBS, columns=[3, 1, 2])
    merged = merge_labels(stars, {1: "low", 2: "high", 3: "high"})
    assert merged[["low", "high"]].to_numpy().tolist() == MERGED.tolist()
    with refused("mapping", match="ambiguous"):
        merge_labels(stars, {1: "low", 2: "low"})


@pytest.mark.parametrize(
    "mapping",
    [
        [0, 1],
        [0, -1, 1],
        [0, 0.5, 1],
        ["a", None, "b"],
        {0: 0, 1: 0},
        {"a": 0},
        {3: 0},
        "abc",
        None,
    ],
)
def test_a_bad_mapping(mapping):
    with refused("mapping"):
        merge_labels(PROBS, mapping)


def test_bad_values():
    with refused("probs", (0,), "kind='weights'"):
        merge_labels(2 * PROBS, [0, 0, 1])
    with refused("probs", (0,), "overflows"):
        merge_labels(np.float32([3e38, 3e38]), [0, 0], kind="weights")
