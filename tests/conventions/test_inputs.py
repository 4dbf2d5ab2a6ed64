"""Any array-like, in any dtype and memory layout, gives what a plain array gives."""

import tracemalloc

import minrisk as mr
import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
from common import generators as make
from common.checks import assert_close, assert_identical, refused


def arguments(dtype):
    """Every number is exact in every float type, bfloat16 included."""
    rng = np.random.default_rng(0)
    return {
        "probs": make.eighths(rng, (18, 5, 4), dtype),
        "loss": make.whole_costs(rng, 4, 4),
        "losses": make.whole_costs(rng, 18, 5, 4, 4).astype(dtype),
        "allowed": rng.random((18, 5, 4)) < 0.8,
        "transitions": rng.integers(1, 8, (4, 4)) / 2,
        "start": np.array([1.0, 2, 3, 5]),
        "mask": rng.random((18, 5)) < 0.8,
        "lengths": rng.integers(6, size=18),
        "paths": rng.integers(4, size=(18, 5)),
    }


def everything(twin, *, probs, loss, losses, allowed, transitions, start, mask, lengths, paths):
    mark = {"on_infeasible": "mark"}
    factors = {"transition_kind": "weights", "start": start, "end": start}
    post = twin.chain.Posterior(probs, transitions, mask=mask, allowed=allowed, **factors)
    options = {"lengths": lengths, "switch_cost": loss}
    return [
        twin.risk(probs, loss),
        twin.decode(probs, losses, allowed=allowed, **mark),
        twin.masked_argmin(probs, allowed, axis=1, **mark),
        twin.marginalize(paths[:4], probs, 4),
        post.best(**mark).score,
        post.marginals(**mark),
        post.log_prob(paths),
        twin.chain.decode(probs, losses, allowed=allowed, **options, **mark),
        twin.chain.risk(probs, paths, loss, **options),
    ]


@pytest.mark.parametrize("layout", make.memory_layouts(np.ones(1)))
def test_any_memory_layout(engine, dtype, layout):
    plain = arguments(dtype)
    odd = {name: make.memory_layouts(array)[layout] for name, array in plain.items()}
    assert_close(everything(engine, **odd), everything(mr, **plain), 1e-5)
    for name, array in arguments(dtype).items():
        np.testing.assert_array_equal(odd[name], array)
        np.testing.assert_array_equal(plain[name], array)


@pytest.mark.parametrize("axis", [0, -1])
def test_zero_strides(engine, axis):
    plain = arguments("float32")
    if axis == -1:
        plain["probs"][:] = 0.25
    views = {
        name: np.broadcast_to(array.take([0], axis), array.shape) for name, array in plain.items()
    }
    copies = {name: view.copy() for name, view in views.items()}
    assert_close(everything(engine, **views), everything(mr, **copies), 1e-5)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16, ">f2"], ids=str)
@pytest.mark.parametrize("order", ["C", "F"])
def test_half_precision_works_in_float32(engine, half, order):
    plain = arguments("float32")
    narrow = {name: a.astype(half, order) for name, a in plain.items() if a.dtype.kind == "f"}
    assert_close(everything(engine, **plain | narrow), everything(mr, **plain), 1e-5)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16], ids=["float16", "bfloat16"])
def test_every_half_precision_value_widens_exactly(level, half):
    values = np.arange(2**16, dtype=np.uint16).view(half)
    values = values[np.isfinite(values.astype(np.float32))]
    assert_identical(mr.risk(np.float32([1]), values[:, None]), values.astype(np.float32))
    pairs = np.stack([values, np.roll(values, 1)], axis=1)
    assert_identical(mr.masked_argmin(pairs), pairs.astype(np.float32).argmin(1))


@pytest.mark.parametrize(
    "dtype",
    [bool, "i1", "u1", "u2", ">i4", "i8", "u8", object, np.longdouble, ml_dtypes.float8_e5m2],
)
def test_other_numbers_work_in_float64(twin, dtype):
    weights = np.array([[1, 1, 0], [0, 0, 1]]).astype(dtype)
    assert_identical(twin.risk(weights, weights, kind="weights"), np.array([[1.0, 0], [0, 1]]))
    marginals = twin.chain.Posterior(weights, kind="weights").marginals()
    assert_close(marginals, np.array([[0.5, 0.5, 0], [0, 0, 1]]), 1e-15)


def test_nested_lists(twin):
    plain = arguments("float64")
    listed = {name: array.tolist() for name, array in plain.items()}
    assert_identical(everything(twin, **listed), everything(twin, **plain))


def test_the_posterior_alone_sets_the_precision(twin):
    assert twin.risk(np.float32([1, 0]), np.eye(2)).dtype == np.float32
    assert twin.risk([1, 0], np.eye(2, dtype=np.float16)).dtype == np.float64


def test_rounded_probabilities_are_admitted(twin):
    probs = make.scores(np.random.default_rng(1), (50, 20))
    for rounded in (probs.astype(ml_dtypes.bfloat16), probs.round(3)):
        np.testing.assert_allclose(twin.risk(rounded, "exact"), 1 - probs, atol=0.01)


def test_a_boolean_may_hold_any_byte(engine):
    plain = arguments("float32")
    bytes_ = np.random.default_rng(2).choice(np.uint8([2, 128, 255]), (18, 5, 4))
    odd = {
        "allowed": (plain["allowed"] * bytes_).view(bool),
        "mask": (plain["mask"] * bytes_[..., 0]).view(bool),
    }
    assert_close(everything(engine, **plain | odd), everything(mr, **plain), 1e-5)


def test_one_array_as_several_arguments(twin):
    table = np.array([[0.75, 0.25], [0.5, 0.5]])
    assert twin.decode(table, table).action.tolist() == [1, 0]
    assert twin.chain.viterbi(table, table, start=table[0]).action.tolist() == [0, 0]


def test_memory_mapped_input(twin, tmp_path):
    plain, mapped = arguments("float32"), {}
    for name, array in plain.items():
        np.save(tmp_path / name, array)
        mapped[name] = np.load(tmp_path / f"{name}.npy", mmap_mode="r")
    assert_identical(everything(twin, **mapped), everything(twin, **plain))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_numpy_makes_no_copy_of_a_mapped_file_or_a_scaled_loss(tmp_path, dtype):
    probs = np.memmap(tmp_path / "probs", dtype, "w+", shape=(20_000, 64))
    probs[:] = 1 / 64
    loss = mr.losses.Matrix(np.eye(64), rows="action") * np.ones((len(probs), 1, 1))
    tracemalloc.start()
    try:
        mr.decode(probs, loss, allowed=np.ones((1, 64), bool))
        mr.decode(probs.T, "exact", axis=0)
        mr.chain.viterbi(probs)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < probs.nbytes / 4


def test_what_numpy_would_misread_is_refused(twin):
    with refused("probs", match="toarray"):
        twin.decode(scipy.sparse.csr_matrix(np.eye(2)), "exact")
    with refused("values", match="allowed="):
        twin.masked_argmin(np.ma.masked_array([1.0, 2.0], [True, False]))


@pytest.mark.parametrize("precision", ["float64", "float32", "float16", "bfloat16"])
def test_tensors_as_they_come(twin, precision):
    torch = pytest.importorskip("torch")
    plain = arguments("float64" if precision == "float64" else "float32")
    tensors = {name: torch.from_numpy(array) for name, array in plain.items()}
    for name, tensor in tensors.items():
        if tensor.is_floating_point():
            strided = tensor.to(getattr(torch, precision)).transpose(0, -1).contiguous()
            tensors[name] = strided.requires_grad_().transpose(0, -1)
    tensors["mask"] = tensors["mask"].long()
    assert_close(everything(twin, **tensors), everything(twin, **plain), 1e-5)
    rows, expected = tensors["probs"][0], plain["probs"][0]
    assert_identical(twin.risk([expected[0], *rows[1:]], "exact"), twin.risk(expected, "exact"))
    listed = twin.chain.viterbi([rows[:2], rows[2:]])
    assert_close(listed, twin.chain.viterbi([expected[:2], expected[2:]]), 1e-5)
    assert mr.cross_check(twin.chain.decode, tensors["probs"], tensors["losses"])


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_tensors_in_nested_lists_and_tensors_that_are_no_arrays(twin):
    torch = pytest.importorskip("torch")
    rows = torch.tensor([[0.25, 0.75], [1.0, 0.0]], requires_grad=True)
    assert twin.decode([list(rows), list(rows)], "exact").action.tolist() == [[1, 0]] * 2
    with refused("emissions", match="unbind"):
        twin.chain.viterbi(torch.nested.nested_tensor([rows.detach(), rows.detach()[:1]]))
    with refused("probs", match="to_dense"):
        twin.decode(rows.to_sparse(), "exact")
    with refused("probs", match="meta"):
        twin.decode(rows.to("meta"), "exact")
