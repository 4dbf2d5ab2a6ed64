"""Batch axes, the class axis and broadcasting, against numpy's."""

import numpy as np
import pytest
from common import generators as make
from common.checks import assert_close, assert_identical


@pytest.mark.parametrize("axis", [0, 1, 2, 3, -1, -3])
@pytest.mark.parametrize("leading", [(), (2, 3, 17), (1, 3, 1), (2, 1, 17), (1, 1, 1)])
def test_any_axis_with_any_broadcast(twin, axis, leading):
    rng = np.random.default_rng(0)
    probs, loss = make.eighths(rng, (2, 3, 17, 4)), make.whole_costs(rng, *leading, 5, 4)
    allowed = rng.random((*leading, 5)) < 0.6
    allowed[..., 3] = True
    risks = (loss * probs[..., None, :]).sum(-1)
    masked = np.where(allowed, risks, np.inf)

    def moved(array):
        return np.ascontiguousarray(np.moveaxis(array, -1, axis)) if array.ndim > 1 else array

    assert_identical(twin.risk(moved(probs), loss, axis=axis), moved(risks))
    action, risk = twin.decode(moved(probs), loss, allowed=moved(allowed), axis=axis)
    assert_identical([action, risk], [masked.argmin(-1), masked.min(-1)])
    assert_identical(twin.masked_argmin(moved(risks), moved(allowed), axis=axis), action)


def test_as_many_axes_as_numpy_has(twin):
    batch = (1,) * (61 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 29) + (2,)
    probs = np.reshape([[0.25, 0.75], [1, 0]], (*batch, 2))
    assert_identical(twin.decode(probs, "exact").action, np.reshape([1, 0], batch))


@pytest.mark.parametrize("kind", make.KINDS)
def test_marginalize_keeps_the_batch_and_unused_labels(twin, dtype, kind):
    rng = np.random.default_rng(1)
    outputs, probs = rng.integers(3, size=(6, 4)), make.scores(rng, (2, 5, 6), kind, dtype, 0.2)
    weights = np.exp(probs) if kind == "logits" else probs
    expected = np.einsum(
        "abm,mtk->abtk", weights / weights.sum(-1, keepdims=True), np.eye(5)[outputs]
    )
    expected = expected.astype(dtype)
    assert_close(twin.marginalize(outputs, probs, 5, kind=kind), expected, 1e-6)
    assert twin.marginalize(outputs, probs, kind=kind).shape == (2, 5, 4, 3)
