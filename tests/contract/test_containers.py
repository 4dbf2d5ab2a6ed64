"""Whatever names its columns is matched by name, or else refused."""

import pickle
from collections import namedtuple

import minrisk as mr
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from common.checks import refused
from minrisk.estimate import from_binary
from minrisk.losses import Matrix, binary, with_reject, zero_one
from sklearn.ensemble import RandomForestClassifier

LOSS = zero_one(["good", "bad"])
COLUMNS = {"bad": [0.125, 0.25], "good": [0.875, 0.75]}


def rows_of(columns):
    return np.transpose(list(columns.values()))


TABLES = {
    "arrow": pa.table,
    "record batch": pa.record_batch,
    "arrow struct": lambda columns: pa.record_batch(columns).to_struct_array(),
    "chunked struct": lambda columns: pa.table(columns).to_struct_array(),
    "polars struct": lambda columns: pl.DataFrame(columns).to_struct(),
    "narwhals": lambda columns: nw.from_native(pl.DataFrame(columns)),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow-backed": lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
    "xarray": lambda columns: xr.DataArray(rows_of(columns), {"k": list(columns)}, ("n", "k")),
    "xarray with no index": lambda columns: xr.DataArray(
        rows_of(columns), {"name": ("k", list(columns))}, ("n", "k")
    ),
    "named tuples": lambda columns: list(map(namedtuple("Row", columns)._make, rows_of(columns))),
}


@pytest.fixture(params=TABLES.values(), ids=TABLES)
def table(request):
    return request.param


def test_every_decoder_matches_the_columns(twin, table):
    probs, good = table(COLUMNS), ["good", "good"]
    assert twin.decode(probs, LOSS).names() == good
    assert twin.risk(probs, LOSS)[0].tolist() == [0.125, 0.875]
    assert twin.allocate(probs, LOSS, {"good": 1}).names() == ["good", "bad"]
    assert twin.chain.decode(probs, LOSS).names() == good
    assert twin.chain.decode(twin.chain.Posterior([probs]), LOSS).names() == [good]
    assert twin.chain.viterbi(probs).names() == good
    assert twin.sets.shortlist(probs, 0.5).names() == [["good"]] * 2
    costs = mr.sets.Hamming(false_negative={"good": 0, "bad": 100})
    assert twin.sets.decode(probs, costs).names() == [["bad"]] * 2


def test_other_arguments_are_held_to_the_names(twin, table):
    probs, flags = pd.DataFrame(COLUMNS)[["good", "bad"]], {"bad": [True] * 2, "good": [False] * 2}
    for call in (
        lambda allowed: twin.decode(probs, LOSS, allowed=allowed),
        lambda allowed: twin.masked_argmin(probs, allowed),
        lambda allowed: twin.chain.viterbi(probs, allowed=allowed),
        lambda allowed: twin.sets.decode(probs, mr.sets.FBeta(), allowed=allowed),
    ):
        with refused("allowed", match="same order"):
            call(table(flags))
    with refused("transitions", match="same order"):
        twin.chain.viterbi(probs, table({"bad": [0.5, 0.5], "good": [0.5, 0.5]}))
    with refused("loss", match="Matrix"):
        twin.decode(probs, table(COLUMNS))


def test_an_estimate_keeps_the_names(table):
    probs = mr.estimate.shift_prior(table(COLUMNS), [0.5, 0.5], [0.5, 0.5])
    assert mr.decode(probs, LOSS).names() == ["good", "good"]
    merged = mr.estimate.merge_labels(table(COLUMNS), {"bad": "no", "good": "yes"})
    assert mr.decode(merged, zero_one(["yes", "no"])).names() == ["yes", "yes"]


def test_the_class_axis_of_an_xarray_may_be_any(twin):
    probs = xr.DataArray(rows_of(COLUMNS)[..., None], {"k": list(COLUMNS)}, ("n", "k", "x"))
    assert twin.decode(probs, LOSS, axis=1).names() == [["good"], ["good"]]
    with refused("allowed", match="same order"):
        twin.decode(probs, LOSS, axis=1, allowed=probs > 0)


class OtherFrame:
    columns = ("bad", "good")

    def __array__(self, dtype=None, copy=None):
        return rows_of(COLUMNS)


@pytest.mark.parametrize(
    "probs",
    [
        OtherFrame(),
        pl.LazyFrame(COLUMNS),
        xr.Dataset(COLUMNS),
        COLUMNS,
        pd.DataFrame(COLUMNS).to_records(index=False),
        pd.DataFrame(COLUMNS).to_dict("records"),
        pl.DataFrame(COLUMNS).to_struct().to_frame(),
    ],
    ids=type,
)
def test_names_that_cannot_be_read_are_refused(twin, probs):
    with refused("probs"):
        twin.decode(probs, LOSS)


@pytest.mark.parametrize("columns", [["1", "0"], [1.0, 0.0], [True, False]])
def test_numbers_match_however_a_library_spells_them(twin, columns):
    probs = pd.DataFrame([[0.75, 0.25]], columns=columns)
    assert twin.decode(probs, binary(1, 1, labels=[0, 1])).names() == [1]
    with refused("probs", match="position"):
        twin.decode(probs, binary(1, 1))


@pytest.mark.parametrize(
    "derive",
    [
        lambda loss: Matrix(loss, rows="action", labels=[0, 1]),
        lambda loss: -loss / 2 + 1,
        lambda loss: binary(1, 1) + loss,
        lambda loss: with_reject(Matrix(loss, rows="truth"), 1),
    ],
)
def test_a_loss_keeps_the_index_of_the_series_that_it_came_from(twin, derive):
    loss = derive(binary(1, pd.Series({"bob": 50, "ann": 2})))
    twin.decode(pd.DataFrame([[0.9, 0.1]] * 2, index=["bob", "ann"]), loss)
    with refused("loss", match="reindex"):
        twin.decode(pd.DataFrame([[0.9, 0.1]] * 2, index=["ann", "bob"]), loss)


def test_probabilities_keep_the_index_of_the_series_that_they_came_from(twin):
    probs, miss = from_binary(pd.Series({"ann": 0.1, "bob": 0.1})), pd.Series({"bob": 50, "ann": 2})
    with refused("loss", match="reindex"):
        twin.decode(probs, binary(1, miss))
    assert twin.decode(probs, binary(1, miss.sort_index())).action.tolist() == [0, 1]
    for derived in (probs[::-1], probs * 1, probs.sum(1), pickle.loads(pickle.dumps(probs))):
        assert type(derived) is np.ndarray
    twin.decode(probs.take([1, 0], axis=0), binary(1, miss))


def test_an_xarray_has_an_index_too(twin):
    probs = xr.DataArray([[0.9, 0.1]] * 2, {"n": ["ann", "bob"]}, ("n", "k"))
    with refused("loss", match="reindex"):
        twin.decode(probs, binary(1, xr.DataArray([50, 2], {"n": ["bob", "ann"]})))


def test_a_list_of_one_distribution_per_label_is_not_a_batch(twin):
    truths = np.array([[0, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]])
    for labels in (2, 3):
        forest = RandomForestClassifier(3, random_state=0).fit(np.eye(4), truths[:, :labels])
        for form in (np.asarray, pd.DataFrame, np.ndarray.tolist):
            with refused("probs", match="from_multilabel"):
                twin.sets.decode([*map(form, forest.predict_proba(np.eye(4)))], mr.sets.FBeta())
    batch = [np.array([[0.9, 0.8]]), np.array([[0.1, 0.7]])]
    assert twin.sets.decode(batch, mr.sets.Hamming()).names() == [[[0, 1]], [[1]]]


@pytest.mark.parametrize(
    "labels",
    [
        pa.array(["a", "b"]),
        pa.table({"x": ["a", "b"]})["x"],
        list(pa.array(["a", "b"])),
        pl.Series(["a", "b"]),
        xr.DataArray([1, 2], {"k": ["a", "b"]})["k"],
        np.array(["a", "b"], "T"),
    ],
    ids=type,
)
def test_labels_come_from_any_column(twin, labels):
    assert zero_one(labels).labels == ("a", "b")
    assert all(type(name) is str for name in zero_one(labels).labels)
    post = twin.chain.Posterior(pd.DataFrame([[0.5, 0.5], [0.75, 0.25]], columns=["a", "b"]))
    if not isinstance(labels, list):
        assert post.log_prob(labels) == pytest.approx(np.log(0.125))
        assert mr.evaluate.cost(truth=labels, action=["a", "a"], loss="exact").tolist() == [0, 1]
        assert twin.candidates.decode(labels, "cer", truths=["b"]).action == 1


@pytest.mark.parametrize("dtype", ["Float64", "Float32", "double[pyarrow]", object])
def test_a_missing_value_passes_in_padding_and_is_named_elsewhere(twin, dtype):
    probs = pd.DataFrame([[0.25, 0.75], [0.5, pd.NA]], dtype=dtype)
    post = twin.chain.Posterior(probs, mask=[1, 0])
    assert post.best().action.tolist() == [1, -1]
    for path in (pd.Series([1, pd.NA], dtype="Int64"), pl.Series([1, None]), [1, pd.NA]):
        assert post.log_prob(path) == pytest.approx(np.log(0.75))
        costs = mr.evaluate.cost(truth=path, action=[0, 0], loss="exact", mask=[1, 0])
        assert costs.tolist() == [1, 0]
    with refused("probs", (1, 1)):
        twin.decode(probs, "exact")
    with refused("false_negative", (1,)):
        binary(1, probs[1])


def test_a_missing_flag_or_length_is_named(twin):
    with refused("allowed", (1,), "True or False"):
        twin.decode([0.5, 0.5], "exact", allowed=pd.array([True, None]))
    with refused("lengths", (1,), "integer"):
        twin.chain.viterbi(np.eye(2), lengths=pd.Series([2, None], dtype="Int64"))


def test_a_decision_keeps_the_index_of_its_rows(twin):
    probs, truth = pd.DataFrame(np.eye(2), ["ann", "bob"]), pd.Series({"bob": 1, "ann": 0})
    for decision in (twin.decode(probs, "exact"), twin.chain.decode(probs, "hamming")):
        with refused("truth", match="reindex"):
            mr.evaluate.cost(truth=truth, action=decision, loss="exact")
        assert not mr.evaluate.cost(truth=truth.sort_index(), action=decision, loss="exact").any()


def test_names_are_not_lost_to_a_loss_that_has_none(twin):
    weights = pd.Series({"bad": 9, "good": 1})
    probs = pd.DataFrame({"good": [0.75], "bad": [0.25]})
    assert twin.decode(probs, zero_one(2, weights)).names() == ["bad"]
    with refused("factor", match="labels="):
        binary(1, 1) * weights
    with refused("by_truth", match="labels="):
        with_reject(binary(1, 1), 1, by_truth=weights)


def test_numbers_out_of_order_are_not_read_by_position(twin):
    with refused("probs", match="position"):
        twin.marginalize([[0], [1]], pd.Series({1: 0.75, 0: 0.25}))
    with refused("scores", match="sort"):
        twin.trees.Posterior(pd.DataFrame([[0.5, 0, 0.5], [0.5, 0.5, 0]], columns=[2, 1, 0]))


def test_padding_may_lack_a_flag_or_a_head(twin):
    allowed = pd.DataFrame([[False, True], [None, None]], dtype="boolean")
    best = twin.chain.viterbi(np.full((2, 2), 0.5), mask=[1, 0], allowed=allowed)
    assert best.action.tolist() == [1, -1]
    post = twin.trees.Posterior(np.ones((1, 2, 3)), kind="weights", lengths=[1])
    assert (
        post.log_prob([[0, pd.NA]]) == post.log_prob(pl.DataFrame({"a": [0], "b": [np.nan]})) == 0
    )
    with refused("heads", (0, 0)):
        post.log_prob([[pd.NA, 0]])


def test_a_ragged_list_with_a_mask_gets_a_remedy(twin):
    with refused("emissions", match="leave the unwanted positions out"):
        twin.chain.viterbi([np.eye(2), np.eye(2)[:1]], mask=[[1, 0], [1]])


@pytest.mark.parametrize("categories", [("a", "b"), (0, 1), (False, True)], ids=str)
def test_a_null_in_a_chunked_dictionary_is_no_label(categories):
    first, last = categories
    kind = pa.array(categories).type
    chunks = [[first, None, last], [None], [last, first]]
    truth = pa.chunked_array([pa.array(own, kind).dictionary_encode() for own in chunks])
    call = {"action": [first] * 6, "loss": "exact"}
    costs = mr.evaluate.cost(truth=truth, mask=[1, 0, 1, 0, 1, 1], **call)
    assert costs.tolist() == [0, 0, 1, 0, 1, 0]
    with refused("truth", (1,)):
        mr.evaluate.cost(truth=truth, **call)


def test_a_null_in_a_dictionary_column_is_no_probability(twin):
    column = pa.array([0.5, None]).dictionary_encode()
    with refused("probs", (1, 1)):
        twin.decode(pa.table({"a": [0.5, 0.5], "b": column}), "exact")


def test_a_stored_pandas_index_is_no_class(twin):
    logits = pd.DataFrame([[2.0, 1], [0, 1], [3, 1]], [7, 3, 9], ["a", "b"])
    unnamed, named = pa.table(logits), pa.record_batch(logits.rename_axis("id"))
    for table in (unnamed, named, pl.from_arrow(unnamed)):
        with refused("probs", match="index of the pandas frame"):
            twin.decode(table, "exact", kind="logits")
    for table in (unnamed.select(["a", "b"]), pa.table(logits.reset_index(drop=True))):
        assert twin.decode(table, "exact", kind="logits").names() == ["a", "b", "a"]


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "timedelta64[ns]"])
@pytest.mark.parametrize("table", [pa.table, pl.DataFrame])
def test_a_column_of_times_is_no_class(twin, table, dtype):
    with refused("probs", match="numbers"):
        twin.decode(table({"a": [1.0], "at": np.array([10**9], dtype)}), "exact", kind="logits")
