"""Layouts, dtypes, names, pickles and `cross_check`."""

import functools
import pickle

import minrisk as mr
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pytest
from common import generators as make
from common.checks import assert_checks, assert_close, assert_identical, kernels_used, refused
from minrisk.sets import FBeta, Hamming, Jaccard

PROBS = np.random.default_rng(0).random((3, 4, 11)) ** 2
SAMPLES = np.random.default_rng(1).random((3, 4, 6, 11)) < PROBS[:, :, None]
PETS = {"cat": [0.9, 0.1], "dog": [0.3, 0.1], "fox": [0.3, 0.8]}


def results(sets, probs, mask):
    return [
        sets.decode(probs, FBeta(), allowed=mask),
        sets.decode(probs, Hamming(probs, 0.5), kind="logits"),
        sets.risk(probs, mask, Jaccard()),
        sets.shortlist(probs, 0.1, kind="weights"),
    ]


def test_any_memory_layout():
    mask = PROBS < 0.8
    expected = results(mr.sets, PROBS, mask)
    for layout, probs in make.memory_layouts(PROBS).items():
        assert_identical(results(mr.sets, probs, make.memory_layouts(mask)[layout]), expected)
        np.testing.assert_array_equal(probs, PROBS)


@pytest.mark.parametrize("narrow", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_are_read_exactly(twin, narrow):
    probs, mask = PROBS.astype(narrow), PROBS < 0.8
    assert_close(
        results(twin.sets, probs, mask), results(mr.sets, probs.astype(float), mask), 1e-13
    )


@pytest.mark.parametrize("held", ["?", "i1", "u1", "u2", "i4", "i8", ">i8", "f2", "f4", "f8"])
def test_samples_of_any_dtype_and_layout(held):
    expected = mr.reference.sets.decode_samples(SAMPLES, FBeta(1.3))
    for samples in make.memory_layouts(SAMPLES.astype(held)).values():
        assert_close(mr.sets.decode_samples(samples, FBeta(1.3)), expected, 1e-14)


def test_a_boolean_may_hold_any_byte():
    def odd(flags):
        return (flags * np.uint8(130)).view(bool)

    assert_identical(
        results(mr.sets, PROBS, odd(PROBS < 0.8)), results(mr.sets, PROBS, PROBS < 0.8)
    )
    decode = functools.partial(mr.sets.decode_samples, loss=FBeta())
    assert_identical(decode(odd(SAMPLES)), decode(SAMPLES))


@pytest.mark.parametrize("leading", [(), (3, 1), (1, 4), (3, 4)])
def test_arguments_per_row(twin, leading):
    rng = np.random.default_rng(0)
    mask, costs = rng.random((*leading, 11)) < 0.7, rng.random((*leading, 11))
    least, weights = rng.integers(0, 4, leading), rng.random((*leading, 6))

    def both(probs, samples, mask, costs, least, weights, scale):
        loss, options = Hamming(costs, scale), {"min_size": least, "max_size": least + 1}
        return [
            *twin.sets.decode(probs, loss, allowed=mask, **options),
            *twin.sets.decode_samples(samples, loss, weights=weights, **options),
            *twin.sets.shortlist(probs, least / 20, kind="weights"),
            twin.sets.risk(probs, mask, FBeta()),
        ]

    scale = rng.random((3, 4, 1))
    whole = both(PROBS, SAMPLES, mask, costs, least, weights, scale)
    for at in np.ndindex(3, 4):
        own = tuple(i % size for i, size in zip(at, leading, strict=False))
        row = [np.asarray(part)[own] for part in (mask, costs, least, weights)]
        assert_identical(
            [part[at] for part in whole], both(PROBS[at], SAMPLES[at], *row, *scale[at])
        )


@pytest.mark.parametrize("batch", [(), (0,), (2, 0), (2, 3)])
def test_shapes_and_dtypes(twin, batch):
    probs, sets = np.full((*batch, 4), 0.25, np.float32), twin.sets
    for decision in (
        sets.decode(probs, FBeta()),
        sets.decode_samples(np.ones((*batch, 2, 4)), Hamming()),
        sets.shortlist(probs, 0.1),
    ):
        assert (decision.action.shape, decision.action.dtype) == (probs.shape, bool)
        assert (decision.risk.shape, decision.risk.dtype) == (batch, np.float64)
        assert np.shape(decision.feasible) == batch
        assert np.shape(decision.names())[: len(batch)] == batch
    assert sets.risk(probs, probs > 0, FBeta()).shape == batch


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_names_the_members(twin, frame):
    decision = twin.sets.decode(frame(PETS), Hamming())
    assert decision.names() == pickle.loads(pickle.dumps(decision)).names() == [["cat"], ["fox"]]
    assert decision.names({0: "a", 1: "b", 2: "c"}) == [["a"], ["c"]]
    with refused("labels", match="reorders"):
        decision.names(["fox", "dog", "cat"])
    with refused("labels", match="each of the 3"):
        decision.names(["a", "b"])
    assert twin.sets.decode_samples(frame({"a": [0, 0], "b": [1, 1]}), FBeta()).names() == ["b"]
    assert twin.sets.shortlist(frame(PETS), 0.3, kind="weights").names() == [["cat"], ["fox"]]


def test_named_costs_are_matched_by_name(twin):
    loss, probs = Hamming(1, pd.Series({"dog": 5, "fox": 1, "cat": 1})), pd.DataFrame(PETS)
    assert twin.sets.decode(probs, loss).names() == [["cat", "dog"], ["fox"]]
    with refused("false_negative", match="bare array"):
        twin.sets.decode(probs.to_numpy(), loss)
    with refused("false_negative", match="lacks"):
        twin.sets.decode(probs.rename(columns={"dog": "hen"}), loss)
    reordered = probs[["dog", "cat", "fox"]] > 0
    with refused("allowed", match="same order"):
        twin.sets.decode(probs, FBeta(), allowed=reordered)
    with refused("actions", match="same order"):
        twin.sets.risk(probs, reordered, FBeta())


def is_plain(value):
    if isinstance(value, dict):
        return is_plain(tuple(value.items()))
    plain = (int, float, str, bytes, type(None))
    return all(map(is_plain, value)) if type(value) is tuple else type(value) in plain


@pytest.mark.parametrize(
    "loss",
    [
        FBeta(np.float32(2), 0.5),
        Jaccard(0),
        Hamming([1, 2, 3], pd.Series([4, 1, 2], [*PETS][::-1])),
    ],
    ids=lambda loss: type(loss).__name__,
)
def test_losses_pickle_as_plain_versioned_state(loss):
    loaded, probs, state = pickle.loads(pickle.dumps(loss)), pd.DataFrame(PETS), loss.__getstate__()
    assert (repr(loaded), type(loaded).__module__) == (repr(loss), "minrisk.sets")
    assert_identical(mr.sets.decode(probs, loaded), mr.sets.decode(probs, loss))
    assert is_plain(state)
    with pytest.raises(mr.InputError, match="upgrade"):
        loaded.__setstate__(state | {"format": 2})


def test_a_loss_keeps_its_own_costs():
    costs = np.ones(2)
    loss = Hamming(costs)
    costs[:] = 9
    assert loss.false_positive.tolist() == [1, 1]
    assert not loss.false_positive.flags.writeable


CALLS = {
    "decode": ((PROBS, FBeta()), {"max_size": 6}),
    "decode_samples": ((SAMPLES, Hamming()), {"allowed": PROBS < 0.9}),
    "shortlist": ((PROBS, 0.1), {"kind": "weights"}),
}


def rows_refused(name, result, args, options):
    faulty = functools.wraps(getattr(mr.sets, name))(lambda *args, **options: result)
    return [difference.row for difference in mr.cross_check(faulty, *args, **options).differences]


@pytest.mark.parametrize("name", CALLS)
def test_cross_check_finds_a_wrong_set_and_a_wrong_risk(name):
    args, options = CALLS[name]
    assert_checks(getattr(mr.sets, name), *args, **options)
    with kernels_used() as used:
        decision = getattr(mr.reference.sets, name)(*args, **options)
    assert not used
    decision.action[0, 1] = ~decision.action[0, 1]
    decision.risk[2, 3] *= 1 + 1e-8
    assert rows_refused(name, decision, args, options) == [(0, 1), (2, 3)]


def test_cross_check_finds_a_true_risk_of_a_set_that_is_worse_or_infeasible():
    args, everywhere = (PROBS[0], FBeta()), [(row,) for row in range(4)]
    single, best = mr.sets.decode(*args, max_size=1), mr.sets.decode(*args)
    assert rows_refused("decode", single, args, {}) == everywhere
    for options in ({"max_size": 1}, {"allowed": ~single.action}):
        assert rows_refused("decode", best, args, options) == everywhere
    marked = {"allowed": single.action, "min_size": 2, "on_infeasible": "mark"}
    assert rows_refused("decode", best, args, marked) == everywhere
    assert_checks(mr.sets.decode, *args, **marked)
    assert rows_refused("risk", best.risk, (PROBS[0], single.action, FBeta()), {}) == everywhere


def test_costs_in_a_mapping_go_by_name(twin):
    loss = Hamming({"fox": 9, "dog": 0.2, "cat": 1})
    assert twin.sets.decode(pd.DataFrame(PETS), loss).names() == [["cat", "dog"], []]
    with refused("false_positive", match="bare array"):
        twin.sets.decode([0.5, 0.5, 0.5], loss)
    with refused("false_positive", match="one cost"):
        Hamming({"cat": [1, 2], "dog": [3, 4]})


def test_a_set_has_a_float64_total_like_any_structure(twin):
    probs = np.float32([[0.25, 0.0, 0.75], [0.5, 0.5, 0.0]])
    totals = [
        twin.sets.decode(probs, FBeta()).risk,
        twin.sets.risk(probs, probs > 0.3, Hamming()),
        twin.sets.shortlist(probs, 0.3).risk,
        twin.chain.decode(probs, "hamming").risk,
        twin.trees.decode(twin.trees.Posterior(probs), "hamming").risk,
    ]
    assert {total.dtype.name for total in totals} == {"float64"}
