"""The kernel that goes run by run, against the exact engine and against plain chains."""

import minrisk as mr
import numpy as np
import pytest
from common.checks import (
    PRECISION,
    assert_checks,
    assert_close,
    assert_identical,
    guards_fired,
    kernels_used,
    refused,
    under_kernel,
)
from scipy import stats

from .oracle import model

CALLS = {
    "best": lambda post: post.best(),
    "marginals": lambda post: post.marginals(),
    "log_partition": lambda post: post.log_partition(),
    "decode": lambda post: mr.chain.decode(post, "hamming", switch_cost=0.1),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_call
@pytest.mark.parametrize(("labels", "longest"), [(2, 1), (3, 7), (3, 8), (2, 9), (5, 17), (2, 70)])
def test_both_layouts_finish_a_ragged_batch_as_the_exact_engine_does(call, dtype, labels, longest):
    rng = np.random.default_rng(longest)
    lengths = [60, 59, 41, 40, 33, 17, 16, 9, 8, 7, 1, 0]
    arguments = model(rng, (12, 60, labels), longest, lengths=lengths, open_ends=labels == 3)
    arguments["emissions"] = arguments["emissions"].astype(dtype)
    arguments["allowed"] = rng.random((12, 60, labels)) < (0.98 if labels > 2 else 1)
    post = mr.chain.Posterior(**arguments)
    wanted = under_kernel("exact", call, post)
    for level in mr._core.available_simd():
        mr._core.cap_simd(level)
        for kernel in ("across", "along"):
            with kernels_used() as used, guards_fired() as fired:
                assert_close(under_kernel(kernel, call, post), wanted, PRECISION[dtype] / 10)
            assert set(used) == {kernel} and not fired


@each_call
def test_geometric_durations_give_the_plain_chain(call):
    rng = np.random.default_rng(0)
    steps = 0.5 * np.eye(4) + 0.5 * rng.dirichlet(np.ones(4), 4)
    stay, start = steps.diagonal()[:, None], rng.dirichlet(np.ones(4))
    rows = rng.dirichlet(np.ones(4), (9, 150))
    runs = mr.chain.Posterior(
        rows,
        (1 - np.eye(4)) * steps / (1 - stay),
        start=start,
        # A plain chain does not pay for leaving its last run.
        end=(1 - stay).min() / (1 - stay[:, 0]),
        durations=stay ** np.arange(150) * (1 - stay),
    )
    plain = mr.chain.Posterior(rows, steps, start=start, end=np.full(4, (1 - stay).min()))
    assert_close(call(runs), call(plain), 1e-9)


def sleep(steps, spread, rng):
    """Gaussian log-likelihoods of three stages, which last from 5 to 60 steps."""
    durations = stats.poisson.pmf(np.arange(1, 61), [[12], [20], [35]]) * (np.arange(60) > 3)
    durations /= durations.sum(1, keepdims=True)
    truth = np.concatenate(
        [[n % 3] * rng.choice(60, p=durations[n % 3]) + [n % 3] for n in range(steps // 5)]
    )
    signal = truth[:steps] + spread * rng.standard_normal(steps)
    logits = stats.norm.logpdf(signal[:, None], np.arange(3), spread)
    return {"emissions": logits, "kind": "logits", "durations": durations, "open_ends": True}


@pytest.mark.parametrize("spread", [1, 0.1, 0.01])
def test_a_confident_model_needs_no_fallback_and_keeps_its_tiny_marginals(spread):
    arguments = sleep(400, spread, np.random.default_rng(0))
    arguments["emissions"] = [arguments["emissions"][:length] for length in (400, 300, 200, 90)]
    post = mr.chain.Posterior(**arguments)
    wanted = np.concatenate(under_kernel("exact", post.marginals))
    for kernel in ("across", "along"):
        with guards_fired() as fired:
            marginals = np.concatenate(under_kernel(kernel, post.marginals))
            best = under_kernel(kernel, post.best)
        assert not fired
        np.testing.assert_allclose(marginals, wanted, rtol=1e-9, atol=1e-240)
        assert_close(best, under_kernel("exact", post.best), 1e-9)


@pytest.mark.parametrize("kernel", ["across", "along"], indirect=True)
def test_a_path_that_underflows_in_both_directions_is_not_lost(kernel):
    """Label 1 falls 1,000 nats behind, gains 3,000, and loses 1,000 again. No run can change."""
    lead = np.repeat([-100.0, 100.0, -100.0], [10, 30, 10])
    durations = np.eye(50)[[-1, -1]]
    post = mr.chain.Posterior(np.c_[np.zeros(50), lead], kind="logits", durations=durations)
    with guards_fired() as fired:
        assert post.marginals().tolist() == [[0, 1]] * 50
    assert "chain underflow" in fired
    assert post.log_partition() == pytest.approx(1000)
    assert post.sample(3, seed=0).all()


@pytest.mark.parametrize("kernel", ["across", "along"], indirect=True)
@pytest.mark.parametrize("huge", [1e7, 1e30])
def test_a_huge_logit_that_no_path_can_use_hides_nothing(kernel, huge):
    arguments = model(np.random.default_rng(0), (30, 3), 6)
    arguments["durations"][0] = -np.inf
    plain = mr.chain.Posterior(**arguments)
    arguments["emissions"][[3, 20], 0] = huge
    for call in CALLS.values():
        assert_close(call(mr.chain.Posterior(**arguments)), call(plain), 1e-9)


def test_nothing_drifts_over_a_long_sequence():
    arguments = sleep(2000, 1, np.random.default_rng(0))
    arguments["emissions"] = np.tile(arguments["emissions"], (100, 1))
    with guards_fired() as fired:
        marginals = mr.chain.Posterior(**arguments).marginals().reshape(100, 2000, 3)
    assert not fired
    np.testing.assert_allclose(marginals[98], marginals[1], atol=1e-12)


def test_a_seed_gives_the_same_paths_in_any_setting_and_they_follow_the_marginals():
    rng = np.random.default_rng(0)
    mask = rng.random((40, 70)) < 0.9
    arguments = model(rng, (40, 70, 3), 20, mask=mask, open_ends=True)
    arguments["emissions"][5, :, 0] += 1e12
    post = mr.chain.Posterior(**arguments)
    paths = post.sample(2000, seed=1)
    assert (paths.swapaxes(1, 2)[~mask] == -1).all()
    shares = (paths[..., None] == np.arange(3)).mean(1)
    np.testing.assert_allclose(shares, post.marginals(), atol=0.06)
    mr.set_num_threads(3)
    mr._core.cap_simd("baseline")
    assert_identical(post.sample(2000, seed=1), paths)


def test_a_decision_takes_no_masked_duration(twin):
    durations = np.array([[-1e9, 0, 0], [-1e4, -1e4, 0]])
    logits = np.log([[0.9, 0.1], [0.9, 0.1], [0.5, 0.5], [0.1, 0.9], [0.9, 0.1], [0.9, 0.1]] * 2)
    options = {"kind": "logits", "transition_kind": "logits"}
    post = twin.chain.Posterior(logits, durations=durations, **options)
    action = twin.chain.decode(post, mr.losses.binary(1, 3)).action
    assert post.log_prob(action) > -100
    assert_checks(twin.chain.decode, post, mr.losses.binary(1, 3))


@pytest.mark.parametrize("huge", [-1e9, -1e30, np.finfo(float).min / 8, 1e20])
@pytest.mark.parametrize("factor", ["durations", "transitions", "end"])
def test_a_huge_logit_that_every_path_takes_hides_no_other(engine, factor, huge):
    """Runs of one step alternate, so all paths have the same number of each factor."""
    rng = np.random.default_rng(0)
    steps = np.where(np.eye(3), -np.inf, rng.standard_normal((3, 3)))
    factors = {"transitions": steps, "durations": rng.standard_normal((3, 1)), "end": rng.random(3)}
    options = {
        "emissions": rng.standard_normal((4, 3)),
        "kind": "logits",
        "transition_kind": "logits",
    }
    plain, shifted = (
        engine.chain.Posterior(**options, **factors | {factor: flat})
        for level in (0, huge)
        for flat in [np.where(factors[factor] > -np.inf, level, -np.inf)]
    )
    paths = plain.top_k(5).action
    assert shifted.top_k(5).action.tolist() == paths.tolist()
    assert shifted.entropy() == pytest.approx(plain.entropy(), abs=1e-10)
    np.testing.assert_allclose(shifted.marginals(), plain.marginals(), 1e-10)
    np.testing.assert_allclose(shifted.log_prob(paths), plain.log_prob(paths), 1e-10)


@pytest.mark.parametrize("depth", [0, 50, 200, 500])
def test_an_impossible_label_has_no_probability_however_unlikely_the_only_path(engine, depth):
    """It is 0, 1, 1. But for one emission of zero, 0, 0, 2 would be far likelier."""
    rows = [[1, 0, 0], [0, 1, 0], [0, 1, 1]]
    steps = np.where([[0, 1, 1], [1, 0, 0], [1, 1, 0]], 0, -np.inf)
    options = {"kind": "weights", "transition_kind": "logits"}
    post = engine.chain.Posterior(rows, steps, durations=[[-depth, 0], [0, 0], [0, 0]], **options)
    np.testing.assert_allclose(post.marginals(), np.eye(3)[[0, 1, 1]], 1e-12, 0)
    assert engine.chain.decode(post, "hamming").risk == 0


@each_call
def test_a_row_that_is_no_distribution_is_refused_in_every_lane(level, call):
    for sequence in range(9):
        rows = np.full((9, 6, 2), 0.5)
        rows[sequence, 3] = 0.75
        post = mr.chain.Posterior(rows, 1 - np.eye(2), durations=np.full((2, 4), 0.25))
        with refused("emissions", (sequence, 3)):
            under_kernel("across", call, post)
