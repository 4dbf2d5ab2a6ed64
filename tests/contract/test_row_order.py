"""Rows are matched by position, so pandas indexes that disagree are refused."""

import copy

import minrisk as mr
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from common.checks import refused
from minrisk.losses import binary, with_reject
from minrisk.sets import FBeta, Hamming

PROBS = [[0.25, 0.5, 0.25], [0.5, 0.125, 0.375]]
HALVES, TRUE = np.full((2, 2), 0.5), np.ones((2, 3), bool)


def indexed(index):
    """Makes a series or a frame with this index."""

    def make(values, **options):
        return (pd.Series if np.ndim(values) == 1 else pd.DataFrame)(values, index, **options)

    return make


def chain(m, emissions):
    return m.chain.Posterior(emissions)


# The argument that is blamed, and a call that takes two makers of tables.
CASES = [
    ("allowed", lambda m, a, b: m.decode(a(PROBS), "exact", allowed=b(TRUE))),
    ("allowed", lambda m, a, b: m.decode(HALVES, binary(a([1, 2]), 1), allowed=b(HALVES > 0))),
    ("loss", lambda m, a, b: m.risk(a(HALVES), binary(1, b([1, 2])))),
    ("loss", lambda m, a, b: m.decode(a(PROBS), 2 * with_reject(np.eye(3), b([1, 2])))),
    ("loss", lambda m, a, b: m.decode(a(HALVES), with_reject(binary(b([1, 2]), 1), 1))),
    ("loss", lambda m, a, b: m.allocate(a(HALVES), binary(1, b([1, 2])), None)),
    ("allowed", lambda m, a, b: m.allocate(a(PROBS), "exact", None, allowed=b(TRUE))),
    ("allowed", lambda m, a, b: m.masked_argmin(a(PROBS), b(TRUE))),
    ("allowed", lambda m, a, b: m.masked_argmin(a(PROBS), b(TRUE), axis=0)),
    ("probs", lambda m, a, b: m.marginalize(a([[0], [1]]), b([0.25, 0.75]))),
    ("false_negative", lambda m, a, b: binary(a([1, 2]), b([1, 2]))),
    ("cost", lambda m, a, b: with_reject(binary(a([1, 2]), 1), b([1, 2]))),
    ("mask", lambda m, a, b: m.chain.viterbi(a(PROBS), mask=b([1, 0]))),
    ("mask", lambda m, a, b: m.spans.from_tags(a(["B", "O"]), ["O", "B"], mask=b([1, 0]))),
    ("lengths", lambda m, a, b: m.spans.from_tags(a([[1], [0]]), ["O", "B"], lengths=b([1, 0]))),
    ("allowed", lambda m, a, b: m.chain.viterbi(a(PROBS), allowed=b(TRUE))),
    ("paths", lambda m, a, b: chain(m, a(PROBS)).log_prob(b([0, 1]))),
    (
        "paths",
        lambda m, a, b: m.chain.Posterior(np.array([PROBS] * 2), lengths=a([1, 2])).log_prob(
            b([[0, 1]] * 2)
        ),
    ),
    ("actions", lambda m, a, b: m.chain.risk(a(PROBS), b([0, 1]), "hamming")),
    ("loss", lambda m, a, b: m.chain.decode(chain(m, a(HALVES)), binary(1, b([1, 2])))),
    ("allowed", lambda m, a, b: m.chain.decode(chain(m, a(PROBS)), "hamming", allowed=b(TRUE))),
    ("allowed", lambda m, a, b: m.sets.decode(a(PROBS), FBeta(), allowed=b(TRUE))),
    ("min_size", lambda m, a, b: m.sets.decode(a(PROBS), FBeta(), min_size=b([0, 1]))),
    (
        "max_size",
        lambda m, a, b: m.sets.decode(PROBS, FBeta(), min_size=a([0, 1]), max_size=b([1, 2])),
    ),
    ("loss", lambda m, a, b: m.sets.decode(a(PROBS), Hamming(b(PROBS)))),
    ("false_negative", lambda m, a, b: Hamming(a(PROBS), b(PROBS))),
    ("actions", lambda m, a, b: m.sets.risk(a(PROBS), b(TRUE), FBeta())),
    ("size_cost", lambda m, a, b: m.sets.shortlist(a(PROBS), b([0.1, 0.3]))),
    ("weights", lambda m, a, b: m.sets.decode_samples(a(TRUE), FBeta(), weights=b([1, 2]))),
    ("allowed", lambda m, a, b: m.trees.Posterior(a(PROBS), allowed=b(TRUE))),
    ("heads", lambda m, a, b: m.trees.Posterior(a(PROBS)).log_prob(b([0, 1]))),
    ("loss", lambda m, a, b: m.trees.decode(m.trees.Posterior(a(PROBS)), b([1, 2]))),
    ("weights", lambda m, a, b: m.candidates.decode(a(["x", "y"]), "cer", weights=b([1, 2]))),
    (
        "weights",
        lambda m, a, b: m.candidates.risk(["x"], "cer", truths=a(["x", "y"]), weights=b([1, 2])),
    ),
    (
        "truths",
        lambda m, a, b: m.candidates.decode_batch(
            a(np.arange(2)).map(range_of), "exact", truths=b(np.arange(2)).map(range_of)
        ),
    ),
    ("action", lambda m, a, b: mr.evaluate.cost(truth=a([0, 1]), action=b([0, 1]), loss="exact")),
    (
        "mask",
        lambda m, a, b: mr.evaluate.cost(
            truth=a([0, 1]), action=[0, 1], loss="exact", mask=b([1, 0])
        ),
    ),
    (
        "action",
        lambda m, a, b: mr.evaluate.cost(
            truth=a([0, 1]).map(range_of), action=b([0, 1]).map(range_of), loss=HALVES
        ),
    ),
    (
        "groups",
        lambda m, a, b: mr.evaluate.compare(
            truth=a([0, 1]).map(range_of),
            actions={"x": [[0], [0, 0]]},
            loss=HALVES,
            groups=b([4, 5]),
        ),
    ),
]
CASES_IN_LISTS = [
    ("allowed", lambda m, a, b: m.chain.viterbi([a(PROBS)] * 2, allowed=[a(TRUE), b(TRUE)])),
    ("paths", lambda m, a, b: chain(m, [a(PROBS)] * 2).log_prob([a([0, 1]), b([0, 1])])),
    (
        "weights",
        lambda m, a, b: m.candidates.decode_batch(
            [a(["x", "y"])] * 2, "cer", weights=[None, b([1, 2])]
        ),
    ),
    (
        "action",
        lambda m, a, b: mr.evaluate.cost(
            truth=[a([0, 1])] * 2, action=[a([0, 1]), b([0, 1])], loss=HALVES
        ),
    ),
]


def range_of(last):
    return list(range(last + 1))


@pytest.mark.parametrize(
    ("argument", "index", "call"),
    [(name, (0,), call) for name, call in CASES]
    + [(name, (1, 0), call) for name, call in CASES_IN_LISTS],
)
def test_the_same_rows_in_another_order_are_refused(twin, argument, index, call):
    call(twin, indexed([30, 10]), indexed([30, 10]))
    with refused(argument, index, "has the index 10, but that row of .* has 30; .*to_numpy"):
        call(twin, indexed([30, 10]), indexed([10, 30]))


DAYS = pd.date_range("2020-01-01", periods=2)


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        (None, None, True),
        (None, [0, 1], True),
        (None, [30, 10], True),
        (None, ["b", "a"], True),
        ([5, 5], [5, 5], True),
        (None, pd.Index([0, 1], dtype="Int64"), True),
        (None, pd.Index([0, None], dtype="Int64"), True),
        ([30, 10], pd.Index([30, 10], dtype="Int64"), True),
        ([1.0, np.nan], [1.0, np.nan], True),
        (DAYS, DAYS.copy(), True),
        (None, [1, 0], False),
        (None, pd.Index([1, 0], dtype="Int64"), False),
        ([30, 10], [30, 20], False),
        ([1, 2], ["1", "2"], False),
        (DAYS, DAYS[::-1], False),
        (pd.CategoricalIndex(["a", "b"]), pd.CategoricalIndex(["a", "c"]), False),
        (pd.MultiIndex.from_arrays([[0, 0], [1, 2]]), [1, 2], False),
    ],
    ids=lambda value: "default" if value is None else None,
)
def test_which_indexes_agree(twin, one, other, agree):
    """`predict_proba` loses the index of a test split, so the default one matches that."""
    for left, right in ((one, other), (other, one)):
        probs, loss = indexed(left)(HALVES), binary(2, indexed(right)([1, 3]))
        if agree:
            assert twin.decode(probs, loss).action.tolist() == [0, 1]
        else:
            with refused("loss"):
                twin.decode(probs, loss)
            assert twin.decode(probs.to_numpy(), loss).action.tolist() == [0, 1]


def test_a_default_index_does_not_hide_that_two_others_disagree(twin):
    loss, allowed = binary(1, indexed([30, 10])([1, 2])), indexed([10, 30])(HALVES > 0)
    with refused("allowed", match="row of loss"):
        twin.decode(pd.DataFrame(HALVES), loss, allowed=allowed)


def test_an_index_over_another_axis_is_not_taken_for_the_rows(twin):
    square = pd.DataFrame(HALVES, index=["y", "x"], columns=["x", "y"])
    assert (
        twin.decode(square, "exact", allowed=pd.Series({"x": False, "y": True})).names()
        == ["y"] * 2
    )
    packed = twin.chain.viterbi(square, lengths=pd.Series([1, 1], [7, 8]))
    assert packed.names() == ["x"] * 2
    padded = twin.chain.Posterior(np.array([HALVES] * 2), mask=pd.Series([1, 0], [7, 8]))
    assert padded.log_prob(pd.DataFrame(np.zeros((2, 2), int), [8, 7])).shape == (2,)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_remembers_the_index(twin, copied):
    probs, costs = indexed(["a", "b"])(HALVES), indexed(["b", "a"])([1, 2])
    for call in (
        lambda: twin.decode(probs, copied(binary(1, costs))),
        lambda: twin.decode(copied(mr.estimate.from_binary(probs[0])), binary(1, costs)),
        lambda: twin.chain.decode(copied(chain(twin, probs)), binary(1, costs)),
        lambda: mr.evaluate.cost(
            truth=costs - 1, action=copied(twin.decode(probs, "exact")), loss="exact"
        ),
    ):
        with pytest.raises(mr.InputError, match="has the index"):
            call()


def test_actions_and_losses_agree_where_the_truths_have_no_index(twin):
    a, b = indexed(["a", "b"]), indexed(["b", "a"])
    for action in (a([0, 0]), twin.decode(a(HALVES), "exact")):
        with refused("loss", match="has the index"):
            mr.evaluate.cost(truth=[0, 1], action=action, loss=binary(1, b([1, 2])))
        with refused("actions['y']", match="has the index"):
            mr.evaluate.compare(truth=[0, 1], actions={"x": action, "y": b([0, 1])}, loss="exact")


def test_xarrays_with_their_dimensions_in_another_order_are_refused(twin):
    def named(values, *dims):
        return xr.DataArray(values, dims=dims)

    counts = named(np.tri(4, dtype=bool), "x", "y")
    probs = named(np.full((4, 4, 4), 0.25), "y", "x", "class")
    with refused("valid", (), "transpose"):
        twin.masks.decode(probs[..., 0], mr.sets.FBeta(), valid=counts)
    with refused("allowed", (), "transpose"):
        twin.decode(probs[0], "exact", allowed=named(np.tri(4, dtype=bool), "class", "x"))
    with refused("mask", (), "transpose"):
        twin.chain.Posterior(probs, mask=named(np.ones((4, 4), bool), "x", "y"))
    action = twin.masks.decode(1 - probs[..., 0], mr.sets.FBeta(), valid=counts.T).action
    np.testing.assert_array_equal(action, counts.T)
    losses = named(np.broadcast_to(1 - np.eye(4), (4, 4, 4)), "x", "action", "class")
    assert twin.decode(probs[0].T, losses, axis=0).action.tolist() == [0] * 4


def test_only_the_class_axis_is_read_for_names(twin):
    coords = {"class": ["b", "a"], "x": [1, 1, 2, 2]}
    probs = xr.DataArray(np.full((4, 2, 4), [[0.9], [0.1]]), coords, ("row", "class", "x"))
    assert twin.masks.decode(probs[:, 0], mr.sets.FBeta()).action.all()
    loss = mr.losses.zero_one(["a", "b"])
    actions = {"argmax": np.zeros((4, 4), int), "minrisk": twin.decode(probs, loss, axis=1)}
    with refused("actions['argmax']", (), "idxmax"):
        mr.evaluate.compare(truth=np.full((4, 4), "b"), actions=actions, loss=loss)


def test_dimensions_are_compared_wherever_the_classes_are(twin):
    probs = xr.DataArray(np.full((2, 2, 2), 0.5), dims=("class", "y", "x"))
    allowed = probs.copy(data=np.stack([np.tri(2) == 1, np.tri(2) == 0]))
    swapped = allowed.transpose("class", "x", "y")
    assert twin.decode(probs, "exact", axis=0, allowed=allowed).action.tolist() == [[0, 1], [0, 0]]
    with refused("allowed", (), "transpose"):
        twin.decode(probs, "exact", axis=0, allowed=swapped)
    with refused("allowed", (), "transpose"):
        twin.masked_argmin(probs, allowed=swapped, axis=0)
    with refused("allowed", (), "transpose"):
        twin.sets.decode(probs, FBeta(), allowed=swapped)
    with refused("allowed", (), "transpose"):
        twin.chain.decode(twin.chain.Posterior(probs), "hamming", allowed=(probs > 0).T)
    losses = xr.DataArray(np.ones((2, 2, 2, 2)), dims=("x", "y", "action", "class"))
    for given, axis in ((probs, 0), (probs.transpose("y", "x", "class"), -1)):
        with refused("loss", (), "transpose"):
            twin.decode(given, losses, axis=axis)
    with refused("allowed", match="reindex"):
        rows = probs.assign_coords(y=["u", "v"])
        twin.decode(rows, "exact", axis=0, allowed=allowed.assign_coords(y=["v", "u"]))


def test_truths_actions_and_losses_have_their_dimensions_in_one_order():
    truth = xr.DataArray(np.tri(2, dtype=int), dims=("y", "x"))
    assert not mr.evaluate.cost(truth=truth, action=truth, loss="exact").any()
    with refused("action", (), "transpose"):
        mr.evaluate.cost(truth=truth, action=truth.T, loss="exact")
    losses = xr.DataArray(np.ones((2, 2, 2, 2)), dims=("x", "y", "action", "class"))
    with refused("loss", (), "transpose"):
        mr.evaluate.cost(truth=truth, action=truth, loss=losses)
    probs = xr.DataArray(np.full((2, 2, 2), 0.5), dims=("x", "y", "class"))
    with refused("truth", (), "transpose"):
        mr.estimate.calibrate(probs, truth)
