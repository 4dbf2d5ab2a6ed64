"""`estimate` and the integrations match any table's columns by name, and respect its rows."""

import dask.array as da
import dask.dataframe as dd
import minrisk as mr
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from common.checks import refused
from minrisk import dask as lazy
from minrisk import estimate, plot
from minrisk.sklearn import MinRiskClassifier
from numpy.testing import assert_allclose
from sklearn.naive_bayes import GaussianNB

BAD = np.array([0.1, 0.3, 0.15, 0.7, 0.4, 0.6])
PROBS, TRUTH = np.c_[1 - BAD, BAD], np.array([0, 0, 1, 1, 1, 0])
NAMES = np.array(["good", "bad"])
LOSS = mr.losses.Matrix([[0, 1], [5, 0]], rows="truth", labels=NAMES)
ACTIONS = NAMES[1 * (BAD > 1 / 6)].tolist()
# Not in the loss's order.
FRAME = pd.DataFrame({"bad": BAD, "good": 1 - BAD})


def as_xarray(frame):
    return xr.DataArray(frame.to_numpy(), {"label": list(frame)}, ("row", "label"))


def as_polars(frame):
    return pl.DataFrame(frame.to_dict("list"))


TABLES = {
    "pandas": lambda frame: frame,
    "polars": as_polars,
    "struct": lambda frame: as_polars(frame).to_struct(),
    "arrow": lambda frame: pa.table(frame.to_dict("list")),
    "batch": lambda frame: pa.record_batch(frame.to_dict("list")),
    "narwhals": nw.from_native,
    "xarray": as_xarray,
    "lazy xarray": lambda frame: as_xarray(frame).chunk(row=4, label=1),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=2),
}


@pytest.fixture(params=TABLES)
def table(request):
    return TABLES[request.param]


def in_loss_order(result):
    return mr.risk(result, mr.losses.Matrix(np.eye(2), rows="action", labels=NAMES))


def test_estimates_keep_the_names(table):
    old, new = {"good": 0.8, "bad": 0.2}, pd.Series({"good": 0.4, "bad": 0.6})
    shifted = estimate.shift_prior(PROBS, [0.8, 0.2], [0.4, 0.6])
    calibrated = estimate.calibrate(PROBS, TRUTH)(PROBS)
    fitted = estimate.calibrate(table(FRAME), NAMES[TRUTH])
    for result, expected in (
        (estimate.shift_prior(table(FRAME), old, new), shifted),
        (estimate.shift_prior(FRAME[NAMES], old, table(FRAME[:1] * 0 + [0.6, 0.4])), shifted),
        (estimate.from_likelihoods(table(np.log(FRAME / [0.2, 0.8])), new), shifted),
        (estimate.from_counts(table(FRAME * 20)), PROBS),
        (estimate.merge_labels(table(FRAME), {"bad": "good", "good": "bad"}), PROBS[:, ::-1]),
        (fitted(table(FRAME)), calibrated),
        (fitted(table(FRAME[NAMES])), calibrated),
    ):
        assert_allclose(in_loss_order(result), expected, 1e-8)


def test_classes_that_are_numbers_spelt_as_text(table):
    turned = table(FRAME.set_axis(["1", "0"], axis=1))
    fitted = estimate.calibrate(PROBS, TRUTH)
    identity = mr.losses.Matrix(np.eye(2), rows="action", labels=["0", "1"])
    assert_allclose(mr.risk(fitted(turned), identity), fitted(PROBS))
    assert_allclose(estimate.from_multilabel([turned, PROBS]), np.c_[BAD, BAD])


def test_plots(table):
    def drawn(ax):
        parts = [line.get_xydata() for line in ax.lines]
        return np.concatenate(parts + [np.asarray(own.get_offsets()) for own in ax.collections])

    for draw in (
        lambda probs: plot.regions(LOSS, probs=probs),
        lambda probs: plot.coverage(probs, LOSS, truth=NAMES[TRUTH]),
        lambda probs: plot.sequence(mr.chain.Posterior(probs), LOSS),
    ):
        assert_allclose(drawn(draw(table(FRAME))), drawn(draw(FRAME)))
    assert_allclose(drawn(plot.regions(LOSS, probs=FRAME)), drawn(plot.regions(LOSS, probs=PROBS)))
    ax = plot.reliability(table(FRAME), truth=NAMES[TRUTH], bins=1)
    assert ax.get_xlabel() == "predicted P(good)"
    assert_allclose(ax.lines[0].get_xydata(), [[1 - BAD.mean(), 0.5]])


@pytest.mark.parametrize("column", [BAD, BAD[:, None]])
def test_plots_of_one_column_name_from_binary(column):
    for draw in (
        lambda: plot.regions(LOSS, probs=column),
        lambda: plot.coverage(column, LOSS, truth=TRUTH),
        lambda: plot.reliability(column, truth=TRUTH),
        lambda: plot.reliability(column, truth=TRUTH, kind="logits"),
    ):
        with pytest.raises(mr.InputError, match="from_binary"):
            draw()


@pytest.mark.parametrize("calibrate", [False, True])
def test_an_estimator_that_returns_a_table(table, calibrate):
    class Tabular(GaussianNB):
        def predict_proba(self, X):
            return table(pd.DataFrame(super().predict_proba(X), columns=self.classes_)[NAMES])

    found, expected = (
        MinRiskClassifier(own, LOSS, calibrate=calibrate).fit(PROBS, NAMES[TRUTH])
        for own in (Tabular(), GaussianNB())
    )
    assert_allclose(found.predict_proba(PROBS), expected.predict_proba(PROBS))


@pytest.mark.parametrize("name", [name for name in TABLES if name != "dask"])
def test_lazy_decoders(name):
    table = TABLES[name]
    assert lazy.decode(table(FRAME), LOSS).compute().names() == ACTIONS
    sets = lazy.decode_sets(table(FRAME), mr.sets.Hamming()).compute()
    assert sets.names() == mr.sets.decode(FRAME, mr.sets.Hamming()).names()
    probs, allowed = da.from_array(PROBS, chunks=4), FRAME > 0.35
    only = lazy.decode(probs, LOSS, allowed=table(allowed[NAMES])).compute()
    assert only.names() == mr.decode(PROBS, LOSS, allowed=allowed[NAMES]).names() != ACTIONS
    with refused("allowed", match="same order"):
        lazy.decode(probs, LOSS, allowed=table(allowed))


@pytest.mark.filterwarnings("ignore:Dask support is moving out of Narwhals")
def test_a_dask_frame_is_refused_with_advice_that_works():
    frame = TABLES["dask"](FRAME)
    for given in (frame, nw.from_native(frame)):
        with refused("probs", match="loss's order.*to_dask_array"):
            lazy.decode(given, LOSS)
    probs = frame[list(NAMES)].to_dask_array(lengths=True)
    assert lazy.decode(probs, LOSS).compute().names() == ACTIONS


def test_an_xarray_stays_lazy_on_any_axis():
    reads = []
    array = TABLES["lazy xarray"](FRAME)
    array.data = array.data.map_blocks(lambda block: reads.append(1) or block, meta=BAD[:0, None])
    flat = lazy.decode(array.T, LOSS, axis=0)
    chains = lazy.decode_chains(array.expand_dims("sequence"), LOSS)
    assert not reads
    assert [flat.compute().names()] == chains.compute().names() == [ACTIONS]
    start = pd.Series({"good": 0.9, "bad": 0.1})
    for given in (start, start.to_xarray(), start.to_xarray().chunk()):
        with refused("start", match="same order"):
            lazy.decode_chains(array.expand_dims("sequence"), LOSS, start=given)


def test_rows_in_another_order_are_refused():
    rows = list("uvwxyz")
    probs, backward = estimate.from_binary(pd.Series(BAD, rows)), pd.Series(TRUTH, rows)[::-1]
    costs = mr.losses.binary(1, 1 + backward)
    derived = estimate.calibrate(probs, TRUTH)(estimate.shift_prior(probs, [0.5, 0.5], [0.4, 0.6]))
    for call in (
        lambda: estimate.calibrate(probs, backward),
        lambda: estimate.calibrate(PROBS, backward[::-1], sample_weight=1 + backward),
        lambda: estimate.calibrate(PROBS, backward[::-1], mask=backward >= 0),
        lambda: mr.decode(estimate.merge_labels(derived, [0, 1]), costs),
        lambda: plot.reliability(probs, truth=backward),
        lambda: plot.coverage(probs, "exact", truth=backward),
        lambda: plot.coverage(PROBS, costs, truth=backward[::-1]),
        lambda: lazy.decode(probs, costs),
        lambda: lazy.decode(xr.DataArray(PROBS, {"row": rows}, ("row", "class")).chunk(), costs),
        lambda: lazy.decode_sets(probs, mr.sets.FBeta(), max_size=backward),
    ):
        with pytest.raises(mr.InputError, match="reindex"):
            call()


def test_lazy_dimensions_are_compared_wherever_the_classes_are():
    probs = xr.DataArray(np.full((2, 2, 2), 0.5), dims=("class", "y", "x")).chunk()
    with refused("allowed", match="transpose"):
        lazy.decode(probs, "exact", axis=0, allowed=(probs > 0).transpose("class", "x", "y"))


def test_a_dask_array_of_masked_chunks_is_refused():
    logits = da.from_array(np.ma.array([[1.0, 9]], mask=[[False, True]]))
    with refused("probs", match="masked array"):
        mr.decode(logits, "exact", kind="logits")


def test_the_classifier_takes_no_null_of_a_dictionary_for_a_class():
    def column(values):
        return pa.chunked_array([pa.array(values).dictionary_encode()])

    model = MinRiskClassifier(GaussianNB(), LOSS).fit(PROBS, column(NAMES[TRUTH]))
    assert model.classes_.tolist() == ["bad", "good"]
    for call in (model.score, model.fit):
        with refused("y", (5,)):
            call(PROBS, column([*NAMES[TRUTH[:5]], None]))
