"""Bad values, wrong axes, and whether following each message mends the call."""

import minrisk as mr
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from common.checks import assert_close, refused

from .oracle import DICE, scene_logits, sigmoid, softmax

ALL = slice(None)
LOGITS = scene_logits(np.random.default_rng(0), (40, 48))[None]
PROBS = softmax(LOGITS, 1)
both = pytest.mark.parametrize("name", ["decode", "decode_labels"])


@both
@pytest.mark.parametrize("order", "CF")
def test_the_first_bad_pixel_of_a_large_image_is_named(name, order, dtype):
    probs = np.full((2, 1500, 1500), 0.5, dtype, order=order)
    probs[1, 700, 900] = probs[1, 1400, 3] = np.nan
    mr.set_num_threads(3)
    with refused("probs", (1, 700, 900), "is nan"):
        getattr(mr.masks, name)(probs, DICE)


@pytest.mark.parametrize(("value", "classes"), [(np.nan, 0), (-np.inf, slice(None))])
def test_a_pixel_with_no_distribution_points_to_valid(twin, value, classes):
    logits = np.zeros((2, 3, 4))
    logits[:, 1, 2] = value
    with refused("probs", (classes, 1, 2), "pixel out with valid="):
        twin.masks.decode_labels(logits, DICE, kind="logits")


def test_an_8_bit_image_and_an_overshoot_get_their_remedies():
    with refused("probs", (0, 1), "by 255"):
        mr.masks.decode(np.uint8([[0, 200]]), DICE)
    with refused("probs", (0, 0), "clip"):
        mr.masks.decode([[1.03, 0.5]], DICE)


@both
def test_a_wrong_number_of_spatial_axes(twin, name):
    for spatial in (0, -1, 5, 2.0, (1, 2), None, True):
        with refused("spatial", ()):
            getattr(twin.masks, name)(PROBS, DICE, spatial=spatial)
    with refused("spatial", (), "axis of classes"):
        twin.masks.decode_labels(PROBS[0, 0], DICE)


@both
def test_an_image_needs_a_pixel(twin, name):
    with refused("probs", (), "one pixel"):
        getattr(twin.masks, name)(PROBS[..., :0], DICE)


def test_the_axis_that_sums_to_one_is_named(twin):
    with refused("probs", (0, ALL, 0, 0), r"axis 3 does.*np\.moveaxis\(probs, 3, -3\)"):
        twin.masks.decode_labels(np.moveaxis(PROBS, 1, -1), DICE)
    with refused("probs", match="axis 1 does.*spatial=3"):
        twin.masks.decode_labels(PROBS.reshape(1, 5, 4, 10, 48), DICE)
    with refused("probs", match="axis 1 does.*spatial=2"):
        twin.masks.decode_labels(np.concatenate([PROBS] * 3), DICE, spatial=3)


def test_classes_last_are_refused_where_no_sum_is_checked(twin):
    remedy = r"np\.moveaxis\(probs, -1, -3\)"
    for decode, values, kind in [
        (twin.masks.decode_labels, LOGITS, "logits"),
        (twin.masks.decode_labels, PROBS, "weights"),
        (twin.masks.decode, LOGITS[:, :1], "logits"),
        (twin.masks.decode_labels, np.zeros((1, 150, 64, 64)), "logits"),
        (twin.masks.decode, sigmoid(LOGITS), "probs"),
        (twin.masks.decode, np.zeros((8, 1, 28, 28)), "probs"),
        (twin.masks.decode, PROBS[..., ::4, ::4], "probs"),
    ]:
        with refused("probs", (), remedy):
            decode(np.moveaxis(values, 1, -1), DICE, kind=kind)


def test_narrow_maps_and_rows_that_sum_to_one_by_chance_are_decoded():
    assert mr.masks.decode(np.full((40, 48 * 3), 0.9), DICE, spatial=1).action.all()
    assert mr.masks.decode(np.full((1000, 48, 3), 0.9), DICE).action.all()
    assert mr.masks.decode(np.full((40, 90, 100, 4), 0.9), DICE, spatial=3).action.all()
    line = np.broadcast_to([0, 1, 0, 0], (9, 9, 4))
    np.testing.assert_array_equal(mr.masks.decode(line, DICE).action, line)
    assert not mr.masks.decode(np.full((9, 9, 4), 0.25), DICE).action.any()


def test_a_pixel_that_is_no_distribution(twin, dtype):
    expected = twin.masks.decode_labels(PROBS.astype(dtype), DICE)
    for factor in (0.986, 1.014):
        assert_close(twin.masks.decode_labels((PROBS * factor).astype(dtype), DICE), expected, 1e-5)
    for kind, value, match in [
        ("probs", 0.208, "sums to 1.04.*masks.decode.*kind='weights'"),
        ("probs", 0, "valid="),
        ("weights", 0, "class"),
        ("logits", -np.inf, "class"),
    ]:
        values = PROBS.astype(dtype)
        values[0, :, 30, 7] = values[0, :, 31, 0] = value
        with refused("probs", (0, ALL, 30, 7), match):
            twin.masks.decode_labels(values, DICE, kind=kind)


def test_images_of_several_sizes_and_masked_rasters_point_to_valid(twin):
    for probs in ([PROBS[0], PROBS[0, :, :9]], np.ma.masked_less(PROBS, 0.1)):
        with refused("probs", (), "valid="):
            twin.masks.decode(probs, DICE)


def test_one_class_of_logits_points_to_decode(twin):
    with refused("probs", (), "masks.decode"):
        twin.masks.decode_labels(LOGITS[:, :1], DICE, kind="logits")


def test_too_many_classes():
    with refused("probs", (), "classes"):
        mr.masks.decode_labels(np.broadcast_to(1.0, (2**16 + 1, 1, 1)), DICE, kind="weights")


def test_only_label_maps_have_a_limit_on_classes():
    probs = np.zeros((2**16 + 1, 1, 1))
    probs[-1] = 1
    assert mr.masks.decode(probs, DICE).action.ravel().nonzero()[0].tolist() == [2**16]
    assert mr.masks.decode_labels(probs[1:], DICE).action.tolist() == [[2**16 - 1]]


def test_valid_has_the_axes_of_the_action(twin):
    valid = np.ones((1, 40, 48), np.uint8)
    with refused("valid", (), r"valid\[:, None\]"):
        twin.masks.decode(PROBS, DICE, valid=valid)
    assert twin.masks.decode(PROBS, DICE, valid=valid[:, None]).action.any()
    with refused("valid", (), "drop"):
        twin.masks.decode_labels(PROBS, DICE, valid=valid[:, None])
    with refused("valid", (), "a map's"):
        twin.masks.decode(PROBS, DICE, valid=valid[0].T)
    with refused("valid", (0, 0), "is 255"):
        twin.masks.decode(PROBS, DICE, valid=255 * valid[0])


def test_an_image_with_no_valid_pixel_is_empty(twin):
    nothing = np.zeros((40, 48), bool)
    loss = mr.sets.FBeta(empty=0.25)
    found = twin.masks.decode(PROBS[0, 0], loss, valid=nothing)
    assert (found.action.any(), found.risk, found.gap, found.threshold) == (False, 0.75, 0, 1)
    found = twin.masks.decode_labels(PROBS[0], loss, valid=nothing)
    assert (found.action.max(), found.risk, found.gap, found.threshold.min()) == (-1, 0.75, 0, 1)


def test_present_is_a_probability_for_each_map(twin):
    with refused("present", (2,), "also with kind='logits'"):
        twin.masks.decode_labels(LOGITS, DICE, kind="logits", present=[1, 1, -2.5, 0, 0])
    with refused("present", (), "5 classes"):
        twin.masks.decode_labels(PROBS, DICE, present=[1])


def test_names_and_indexes_are_held_to(twin):
    names = ["road", "car", "sign", "dog", "cat"]
    probs = xr.DataArray(PROBS[0], dims=["class", "y", "x"], coords={"class": names})
    present = pd.Series([1, 0, 0, 0, 0], names)
    assert twin.masks.decode_labels(probs, DICE, present=present).names() == [["road"] * 48] * 40
    assert twin.masks.decode(probs, DICE, present=present).action.any((1, 2)).sum() == 1
    for decode in (twin.masks.decode, twin.masks.decode_labels):
        with refused("present"):
            decode(probs, DICE, present=present[::-1])
    # Rasters often come with north up in one file and down in another.
    rows = probs.assign_coords(y=np.arange(40) / 2)
    with refused("valid"):
        twin.masks.decode(rows, DICE, valid=(rows[0] > 0)[::-1])


@pytest.mark.parametrize("dtype", [np.uint8, bool])
def test_an_image_file_is_not_taken_for_logits(twin, dtype):
    with refused("probs", (), "cannot hold logits"):
        twin.masks.decode(np.eye(8, dtype=dtype), mr.sets.FBeta(), kind="logits")


def test_more_classes_than_a_label_map_can_number(twin):
    with refused("probs", match="over 65536 classes"):
        twin.masks.decode_labels(np.zeros((2**16 + 1, 1, 1)), DICE, kind="logits")
