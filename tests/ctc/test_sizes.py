"""Long recordings, whose trellis is banded and checkpointed, and large vocabularies."""

import minrisk as mr
import numpy as np
import pytest
from common.checks import assert_checks, guards_fired, refused

from .oracle import LETTERS, spoken

ALPHABET = mr.ctc.Vocabulary("-abcdefghij", blank=0)
LARGE = mr.ctc.Vocabulary([*map(str, range(300))], blank=7, ignore=[299])


def whole_trellis(logits, target, add):
    """With no band, and nothing dropped."""
    logs = logits - np.logaddexp.reduce(logits, 1, keepdims=True)
    states = np.zeros(2 * len(target) + 1, int)
    states[1::2] = target
    skips = np.where(np.roll(states, 2) != states, 0, -np.inf)
    row = np.full(len(states) + 2, -np.inf)
    row[2] = 0
    for frame in logs:
        row[2:] = add(add(row[2:], row[1:-1]), row[:-2] + skips) + frame[states]
    return add(row[-1], row[-2]), logs


@pytest.mark.parametrize(
    "mismatch", ["none", "errors", "unspoken", "untranscribed", "other", "flat"]
)
def test_a_long_recording_is_aligned_and_scored_exactly(mismatch):
    rng = np.random.default_rng(0)
    said = rng.integers(1, 11, 2500)
    logits, _ = spoken(rng, ALPHABET, said, peak=0 if mismatch == "flat" else 14)
    target = {
        "errors": np.where(rng.random(len(said)) < 0.2, rng.integers(1, 11, len(said)), said),
        "unspoken": np.insert(said, 300, rng.integers(1, 11, 400)),
        "untranscribed": np.delete(said, np.s_[300:900]),
        "other": rng.integers(1, 11, 700),
    }.get(mismatch, said)
    assert len(logits) > 2 * 4096
    post = mr.ctc.Posterior(logits, ALPHABET, kind="logits")
    best, logs = whole_trellis(logits, target, np.maximum)
    is_summed = mismatch in ("none", "other")
    total = whole_trellis(logits, target, np.logaddexp)[0] if is_summed else None
    for level in mr._core.available_simd():
        mr._core.cap_simd(level)
        path, score = (aligned := post.align(target)).path, aligned.score
        assert score == pytest.approx(best, rel=1e-12)
        assert logs[np.arange(len(logs)), path].sum() == pytest.approx(best, rel=1e-12)
        assert path[(np.diff(path, prepend=0) != 0) & (path != 0)].tolist() == target.tolist()
        if is_summed:
            with guards_fired() as fired:
                assert post.log_prob(target) == pytest.approx(total, rel=1e-11)
            assert bool(fired) == (mismatch != "none")


def test_a_passage_is_found_in_a_long_recording():
    rng = np.random.default_rng(0)
    said = rng.integers(1, 11, 3000)
    logits, starts = spoken(rng, ALPHABET, said, noise=1)
    target = [*said[500:600], -5, *said[2000:2100]]
    aligned = mr.ctc.Posterior(logits, ALPHABET, kind="logits").align(
        target, wildcard=-5, free_ends=True
    )
    assert aligned.tokens["start"].tolist() == [*starts[500:601], *starts[2000:2100]]


def test_more_than_ten_hours_is_refused():
    frames = np.broadcast_to(np.float32([1, 0, 0]), (2**20 + 1, 3))
    with refused("targets", (), "limit"):
        mr.ctc.Posterior(frames, LETTERS).align(np.tile([1, 2], 2**19))


@pytest.mark.parametrize(
    ("argument", "most", "call"),
    [
        ("k", 10**6, lambda post, n: post.top_k(n)),
        ("beam", 10**6, lambda post, n: post.top_k(1, n)),
        ("beam", 10**6, lambda post, n: mr.ctc.Search(LETTERS, beam=n)),
        ("samples", 10**6, lambda post, n: post.words([1], samples=n)),
        ("samples", 10**6, lambda post, n: mr.ctc.decode(post, "wer", samples=n)),
        ("n", 10**9, lambda post, n: post.sample(n)),
        ("budget", 10**18, lambda post, n: post.best(n)),
    ],
)
def test_a_count_past_its_limit_is_refused(argument, most, call):
    with refused(argument, (), f"at most {most:,}$"):
        call(mr.ctc.Posterior([[0, 1, 0]], LETTERS), most + 1)


@pytest.mark.parametrize("kind", ["logits", "probs"])
def test_a_large_vocabulary(level, kind):
    rng = np.random.default_rng(1)
    logits, _ = spoken(rng, LARGE, [5, 5, 200, 8], noise=2.5, peak=9)
    probs = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    post = mr.ctc.Posterior(logits if kind == "logits" else probs, LARGE, kind=kind)
    assert post.best().proved
    assert_checks(post.align, [5, 5, 200, 8])
    assert_checks(post.log_prob, [[5, 5, 200, 8], [298]])
    assert_checks(post.top_k, 3, beam=4)


def test_a_token_that_no_frame_makes_likely_can_be_in_the_best_labelling():
    probs = np.zeros((250, 300))
    probs[:, [7, 100, 200]] = 0.991, 0.006, 0.003
    best = mr.ctc.Posterior(probs, LARGE).best()
    assert best.proved and best.action.tolist() == [100]


def test_a_proof_that_needs_the_rare_tokens_one_by_one():
    """At each frame one of them beats the best token, but over all frames none does."""
    probs = np.zeros((400, 300))
    probs[:, [7, 100]] = 0.99, 0.004
    probs[::2, 200] = probs[1::2, 201] = 0.006
    best = mr.ctc.Posterior(probs, LARGE).best()
    assert best.proved and set(best.action) == {100}


@pytest.mark.parametrize(("chance", "proved"), [(0.51, True), (0.49, False)])
def test_over_half_of_the_probability_is_a_proof_that_takes_no_budget(chance, proved):
    probs = [[(1 - chance) / 10] * 10 + [chance]]
    assert mr.ctc.Posterior(probs, ALPHABET).best(budget=0).proved == proved


def test_a_target_too_long_for_its_frames_is_told_what_it_needs():
    with pytest.raises(mr.InfeasibleError, match="has 3 frames, but its target needs 4"):
        mr.ctc.Posterior(np.full((3, 11), 1 / 11), ALPHABET).align("aab")


def test_the_search_for_a_proof_finds_what_the_beam_misses():
    """A late token's paths start at so many frames that the beam has long dropped them."""
    improved = 0
    for seed in range(40):
        probs = np.random.default_rng(seed).dirichlet(np.full(11, 0.4), 14)
        post = mr.ctc.Posterior(probs, ALPHABET)
        best, wide = post.best(budget=10**6), post.top_k(1, beam=3000)
        assert best.proved and best.score >= wide.score[0] - 1e-12
        improved += best.score > post.best(budget=0).score + 1e-9
    assert improved
