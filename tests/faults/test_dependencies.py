"""What the core takes for granted of the crates that it is built on."""

import minrisk as mr
import numpy as np
import pytest


@pytest.mark.parametrize("order", ["C", "F"], ids=["by slices", "one by one"])
def test_every_float16_is_widened_exactly(order):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    logits = np.full((len(halves), 1, 9), -np.inf, np.float16, order)
    logits[np.arange(len(halves)), 0, np.arange(len(halves)) % 9] = halves
    np.testing.assert_array_equal(mr.chain.viterbi(logits, kind="logits").score, halves)


def test_a_seed_gives_the_same_draws_in_every_release():
    """A new version of the generator could change how a seed is expanded, or its streams."""
    drawn = mr.chain.Posterior(np.full((2, 12, 4), 0.25)).sample(1, seed=7)
    assert ["".join(map(str, path)) for path in drawn[:, 0]] == ["002221031301", "302202223200"]


@pytest.mark.parametrize("kind", ["probs", "logits", "weights"])
def test_no_vector_minimum_or_maximum_hides_a_nan(kind, level, kernel, dtype):
    """Which operand those give for a NaN depends on the CPU, so it is tried in every place."""
    loss, sound = 1 - np.eye(19), np.full((17, 19), 1 / 19, dtype)
    for column in range(19):
        values = sound.copy()
        values[column % 17, column] = np.nan
        for call in (
            lambda x: mr.decode(x, loss, kind=kind),
            lambda x: mr.masked_argmin(x),
            lambda x: mr.sets.shortlist(x, 0.1, kind=kind),
            lambda x: mr.chain.viterbi(x[:, None], kind=kind),
            lambda x: mr.chain.Posterior(x, loss, kind=kind, transition_kind="weights").marginals(),
        ):
            with pytest.raises(mr.InputError, match="nan") as caught:
                call(values)
            assert caught.value.index[-1] == column
