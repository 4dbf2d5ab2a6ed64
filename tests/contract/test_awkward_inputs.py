"""Valid inputs in unusual containers, and invalid ones that numpy would trip over."""

import minrisk as mr
import numpy as np
import pandas as pd
import pytest
from common.checks import refused

NAMES = ["a", "b", "c"]
PROBS = np.array([[0.2, 0.5, 0.3], [0.6, 0.3, 0.1], [0.1, 0.1, 0.8]])
LOSS = mr.losses.zero_one(NAMES)


@pytest.mark.parametrize(
    "values",
    [
        [2**53 + 1, 2**53],
        [-(2**62), -(2**62) - 1],
        np.array([2**63 + 1, 2**63], np.uint64),
        [10**30 + 1, 10**30],
        1 + np.array([1, 0], np.longdouble) * np.finfo(np.longdouble).eps,
    ],
)
def test_masked_argmin_tells_apart_what_float64_would_round_together(twin, values):
    assert twin.masked_argmin(values) == 1
    assert twin.masked_argmin(values, [True, False]) == 0


@pytest.mark.parametrize("filler", ["<pad>", np.nan])
@pytest.mark.parametrize("layout", [{"lengths": [3, 2]}, {"mask": [[1, 1, 1], [1, 1, 0]]}])
def test_the_padding_of_named_paths_may_hold_anything(twin, filler, layout):
    post = twin.chain.Posterior([pd.DataFrame(PROBS, columns=NAMES)] * 2, **layout)
    paths = [NAMES, ["a", "b", filler]]
    np.testing.assert_allclose(twin.chain.risk(post, paths, LOSS), [1.7, 1.5])
    np.testing.assert_allclose(np.exp(post.log_prob(paths)), [0.048, 0.06])
    stacked = [[path] * 2 for path in paths]
    np.testing.assert_allclose(np.exp(post.log_prob(stacked)), [[0.048] * 2, [0.06] * 2])


def test_an_unknown_name_in_a_list_is_placed_in_its_sequence(twin):
    with pytest.raises(mr.InputError, match=r"actions\[1, 0\] is 'z'"):
        twin.chain.risk([PROBS, PROBS[:2]], [NAMES, ["z", "a"]], LOSS)


def test_empty_sequences_may_be_empty_lists(twin):
    assert twin.chain.viterbi([[], []], PROBS).score.tolist() == [0, 0]
    only_last = [[], [[False, False, True]] * 3]
    assert twin.chain.viterbi([[], PROBS], allowed=only_last).names() == [[], [2, 2, 2]]
    assert twin.chain.decode([], "hamming", allowed=[True] * 3).action == []
    assert twin.chain.decode([], "hamming", switch_cost=PROBS).action == []


def test_objects_that_are_all_booleans_or_integers_are_read_as_such(twin):
    allowed = pd.DataFrame(PROBS < 0.4).astype("boolean")
    assert twin.decode(PROBS, "exact", allowed=allowed).action.tolist() == [2, 1, 0]
    actions = pd.Series([0, 1, 2], dtype=object)
    assert twin.chain.risk(PROBS, actions, LOSS) == pytest.approx(1.7)


def test_labels_may_be_a_dictionarys_keys_or_arrays_without_axes():
    assert mr.losses.zero_one({"b": 0, "a": 1}.keys()).labels == ("b", "a")
    assert mr.constraints.parity(np.array(3), np.array(1)) == mr.constraints.parity(3, 1)


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("mask", lambda m: m.chain.viterbi(PROBS, mask=pd.array([True, None, False]))),
        ("transitions", lambda m: m.chain.viterbi([], [[1, 0], [1]])),
        ("label", lambda m: mr.constraints.count(NAMES, np.array(NAMES))),
        ("label", lambda m: mr.constraints.count(NAMES, pd.NA)),
        ("labels", lambda m: mr.losses.zero_one([([], 1), "b"])),
        ("weights", lambda m: mr.losses.zero_one(NAMES, {"a": 2, 0: 5})),
        ("name", lambda m: mr.losses.with_reject(LOSS, 1, name=None)),
    ],
)
def test_the_argument_at_fault_is_named(twin, argument, call):
    with pytest.raises(mr.InputError) as caught:
        call(twin)
    assert caught.value.argument == argument


def test_a_bad_item_of_a_list_is_placed_in_it(twin):
    with refused("scores", (1,)):
        twin.trees.Posterior([np.ones((1, 2)), np.array([["a", "b"]])])
    with refused("truth", (1,)):
        mr.evaluate.cost(
            truth=[[0], np.ma.masked_array([0, 1])], action=[[0], [0, 1]], loss="exact"
        )


def test_errors_give_the_remedy(twin):
    with pytest.raises(mr.InputError, match=r"pass list\(emissions\)"):
        twin.chain.viterbi(pd.Series([PROBS, PROBS[:2]]))
    with pytest.raises(TypeError, match="'length'; its options are kind"):
        twin.chain.viterbi(PROBS, length=[3])
    with pytest.raises(MemoryError):
        twin.marginalize([[0, 1]], [1.0], 10**30)
    with pytest.raises(MemoryError, match="use fewer"):
        mr.losses.zero_one(10**30)


@pytest.mark.parametrize("filler", [None, "<pad>", pd.NA])
def test_the_padding_of_indices_may_hold_anything(twin, filler):
    paths, mask = [[0, 1, 2], [0, 1, filler]], [[1, 1, 1], [1, 1, 0]]
    post = twin.chain.Posterior([PROBS] * 2, mask=mask)
    np.testing.assert_allclose(np.exp(post.log_prob(paths)), [0.048, 0.06])
    assert len(twin.spans.from_tags(np.array(paths, object), ["O", "B", "I"], mask=mask)) == 2
