"""The losses on text, against sacrebleu and RapidFuzz."""

import random
import re
import sys

import minrisk as mr
import numpy as np
import pytest
from common.checks import assert_identical
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance.LCSseq import similarity
from rapidfuzz.distance.Levenshtein import distance
from sacrebleu.metrics import BLEU, CHRF

CHRF_PLAIN, CHRF_PLUS = CHRF(), CHRF(word_order=2)
SENTENCE_BLEU = BLEU(effective_order=True)


def word_distance(action, truth):
    """RapidFuzz compares words by hash, so it gets their numbers."""
    numbers = {word: n for n, word in enumerate(action.split() + truth.split())}
    return distance(*([numbers[word] for word in text.split()] for text in (action, truth)))


def rouge_l(action, truth):
    """The marks among the pieces below belong to words, and `\\w` has all else that does."""
    texts = (text.lower().replace("_", " ") for text in (action, truth))
    words = [re.findall("[\\w\u0301]+", text) for text in texts]
    numbers = {word: n for n, word in enumerate(words[0] + words[1])}
    common = similarity(*([numbers[word] for word in own] for own in words))
    return 1 - 2 * common / (len(words[0]) + len(words[1]) or 1)


def by_sacrebleu(metric):
    return lambda action, truth: 1 - metric.sentence_score(action, [truth]).score / 100


ORACLES = {
    "exact": lambda action, truth: action != truth,
    "edit": distance,
    "cer": distance,
    "wer": word_distance,
    "chrf": by_sacrebleu(CHRF_PLAIN),
    "chrf++": by_sacrebleu(CHRF_PLUS),
    "bleu": by_sacrebleu(SENTENCE_BLEU),
    "rouge-l": rouge_l,
    mr.candidates.ChrF(0): by_sacrebleu(CHRF(beta=0)),
    mr.candidates.ChrF(0.7, 3): by_sacrebleu(CHRF(beta=0.7, word_order=3)),
}
LENGTHS = {"cer": len, "wer": lambda text: len(text.split())}
every_loss = pytest.mark.parametrize("loss", ORACLES, ids=str)

# Few distinct pieces, so that texts share long n-grams.
PIECES = [*"ab  .(,¿。\0\t\n\x1f\x85\xa0\u200b\u3000\ufeffé\u0301語😀", "\ud83d", "\ude00", "abab"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(
    st.characters(exclude_categories=["M"]), max_size=8
)
LISTS = st.lists(TEXTS, min_size=1, max_size=4)


def assert_risks(twin, loss, candidates, truths=None, weights=None, sample=slice(None)):
    table = [[ORACLES[loss](a, y) for y in truths or candidates] for a in candidates[sample]]
    risks = twin.candidates.risk(candidates, loss, truths=truths, weights=weights)
    expected = np.average(table, 1, weights)
    if loss in LENGTHS:
        expected /= np.average(list(map(LENGTHS[loss], truths or candidates)), 0, weights) or 1
    np.testing.assert_allclose(risks[sample], expected, 1e-13, 1e-15)


def variants(count, length, seed=0, pieces=PIECES):
    """Texts that differ from a common one in some places, and in length."""
    rng = random.Random(seed)
    base = rng.choices(pieces, k=length)
    return [
        "".join(
            rng.choice(pieces) if rng.random() < 0.15 else p for p in base[rng.randrange(length) :]
        )
        for _ in range(count)
    ]


@every_loss
@settings(max_examples=40)
@given(candidates=LISTS, truths=st.none() | LISTS)
def test_generated_text(loss, candidates, truths):
    for twin in (mr, mr.reference):
        assert_risks(twin, loss, candidates, truths)


@every_loss
@pytest.mark.parametrize("count", [9, 33, 65, 200])
def test_many_weighted_truths(loss, count):
    texts = variants(count + 3, 90, seed=count)
    weights = np.random.default_rng(0).random(count).round(1)
    assert_risks(mr, loss, texts[:count], weights=weights, sample=slice(None, None, count - 1))
    assert_risks(mr, loss, texts[:5], texts[3:], weights, sample=slice(2, 4))


@pytest.mark.parametrize("loss", ["edit", "wer", "rouge-l"])
def test_lengths_around_each_stripe(loss, level):
    rng, space = random.Random(0), "" if loss == "edit" else " "
    lengths = [0, 1, 31, 32, 33, 63, 64, 65, 96, 97, 126, 127, 300]
    texts = [space.join(rng.choices("abc", k=length)) for length in lengths]
    assert_risks(mr, loss, texts)
    for truth in texts:
        assert_risks(mr, loss, texts, [truth])


@pytest.mark.parametrize("loss", ["chrf", "chrf++"])
def test_ngrams_that_recur_more_than_a_byte_counts(loss, level):
    texts = ["a " * n + "bc" * (510 - n) for n in (1, 254, 255, 256, 257, 300, 509)]
    assert_risks(mr, loss, texts, sample=slice(1, 4))
    assert_risks(mr, loss, variants(5, 1500, pieces="abcdefgh "), sample=slice(2))


@pytest.mark.parametrize("alphabet", [1, 2, 27, 3000])
def test_long_texts_whether_alike_or_not(level, alphabet):
    rng = random.Random(alphabet)
    symbols = [chr(0x100 + number) for number in range(alphabet)]
    base = rng.choices(symbols, k=2200)

    def edited(edits):
        text = base.copy()
        for _ in range(edits):
            place = rng.randrange(len(text) + 1)
            text[place : place + rng.randrange(2)] = rng.choices(symbols, k=rng.randrange(2))
        return "".join(text)

    others = ["".join(rng.choices(symbols, k=n)) for n in (0, 1, 600, 2048, 2049, 3071, 3200)]
    assert_risks(mr, "edit", [*others, edited(0), edited(5), edited(300)])
    alike = [edited(edits) for edits in range(0, 70, 2)]
    assert_risks(mr, "edit", [others[4], *alike[:3], others[2]], alike, range(1, len(alike) + 1))


@pytest.mark.parametrize("extra", [0, 31, 1500])
@pytest.mark.parametrize("shared", [2049, 2080, 3073])
def test_long_texts_whose_best_alignment_strays_as_far_as_it_can(level, shared, extra):
    middle = "".join(random.Random(shared).choices("abcd", k=shared))
    for gain in (1, 2, 33):
        one, other = "x" * (shared + extra - gain) + middle, middle + "y" * (shared - gain)
        for action, truth in [(one, other), (other, one), (one[::-1], other[::-1])]:
            edits = mr.candidates.risk([action], "edit", truths=[truth])[0]
            assert edits == distance(action, truth) < len(one)


def test_a_stripe_in_which_every_symbol_differs():
    texts = ["".join(map(chr, range(5000 + 40 * n, 5040 + 40 * n))) for n in range(33)]
    assert_risks(mr, "edit", [texts[31][5:] + texts[32], texts[0]], texts)


def test_whitespace_is_pythons_for_every_code_point():
    symbols = list(map(chr, range(sys.maxunicode + 1)))
    spaces = [symbol for symbol in symbols if symbol.isspace()]
    others = "".join(symbol for symbol in symbols if not symbol.isspace())
    words = mr.candidates.risk([f"a{others}a", "a".join(["", *spaces, ""])], "wer", truths=[""])
    assert words.tolist() == [1, len(spaces) + 1]


def test_punctuation_is_sacrebleus():
    marks = list(map(chr, range(300)))
    for texts in ([f"ab{m} c" for m in marks], [f"{m}ab c" for m in marks]):
        assert_risks(mr, "chrf++", texts, ["ab c"])


def test_bleu_has_sacrebleus_tokens(twin):
    rng = random.Random(0)
    pieces = [
        *"a1-.,'&; \n",
        "amp;",
        "&amp;",
        "&lt;",
        "&gt;",
        "&quot;",
        "<skipped>",
        "-\n",
        "..",
        "1",
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(600)]
    for text in texts + [f"a{chr(code)}1{chr(code)}2" for code in range(130)]:
        assert_risks(twin, "bleu", [text], [SENTENCE_BLEU.tokenizer(text.rstrip()), "a 1 . - 1 ,"])


def test_bleu_of_a_far_shorter_action(level):
    words = list(map(str, range(400)))
    assert_risks(mr, "bleu", [" ".join(words[:n]) for n in (1, 2, 3, 4, 335, 336, 337, 400)])


def test_rouge_makes_no_word_of_an_emojis_marks(twin):
    texts = ["We \u2764\ufe0fyou 1\ufe0f\u20e3", "\u2620\ufe0f", "we you 1 \u263a\ufe0e"]
    risks = twin.candidates.risk(texts, "rouge-l", truths=["we you 1 \u2764\ufe0f"])
    assert risks.tolist() == [0, 1, 0]


def test_rouge_keeps_the_words_of_every_script(twin):
    risks = twin.candidates.risk(["Привет, МИР!", "हिन्दी", "हन्द"], "rouge-l", truths=["мир हिन्दी"])
    np.testing.assert_allclose(risks, [1 / 2, 1 / 3, 1])


@pytest.mark.parametrize(("action", "truth", "score"), [("aa", "ab", 25), ("a\x1fb", "ab", 100)])
def test_known_chrf(twin, action, truth, score):
    assert twin.candidates.risk([action], "chrf", truths=[truth]).tolist() == [1 - score / 100]


def test_surrogates_are_code_points_of_their_own(twin):
    risks = twin.candidates.risk(
        ["\ud83d\ude00", "\ud83d", "\ud83e", "😀"], "edit", truths=["\ud83d"]
    )
    assert risks.tolist() == [1, 0, 1, 1]


@every_loss
def test_threads_levels_and_the_batch_change_no_bit(loss):
    groups = [variants(count, 120, seed=count) for count in (300, *range(1, 40))]
    weights = [np.random.default_rng(0).random(len(group)) for group in groups]
    mr.set_num_threads(1)
    risks = [mr.candidates.risk(g, loss, weights=w) for g, w in zip(groups, weights, strict=True)]
    expected = mr.Decision(
        np.array([r.argmin() for r in risks]), np.array([r.min() for r in risks])
    )
    for threads, level in [(1, "baseline"), (2, "avx2"), (5, "avx512")]:
        mr.set_num_threads(threads)
        mr._core.cap_simd(level)
        assert_identical(mr.candidates.risk(groups[0], loss, weights=weights[0]), risks[0])
        assert_identical(mr.candidates.decode_batch(groups, loss, weights=weights), expected)


@every_loss
def test_the_order_of_the_truths_breaks_no_tie(loss):
    texts = variants(50, 40)
    forward = mr.candidates.risk(texts, loss)
    assert_identical(mr.candidates.risk(texts, loss, truths=texts[::-1]), forward)
