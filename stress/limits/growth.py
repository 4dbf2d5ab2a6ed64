"""Ten times a benchmark's size: the answer is right, and time and memory keep to their order."""

from __future__ import annotations

import resource
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import minrisk as mr
import numpy as np
from numpy.testing import assert_allclose
from numpy.typing import NDArray

from benches import speech
from benches.data import generator, logits
from benches.workloads import allocate, brackets, candidates, chain, durations, masks, metrics
from benches.workloads.streams import pushed

from . import Make, for_size, measured

# A larger input leaves the caches. One more power of the size is still noticed.
SLACK = 4
# Less than this is noise, so a shorter call is repeated.
LEAST_SECONDS, LEAST_BYTES = 0.1, 1e6


def _cross_check(call: partial, max_rows: int = 2) -> None:
    report = mr.cross_check(call.func, *call.args, max_rows=max_rows, **call.keywords)
    assert report.ok, repr(report)


@dataclass(frozen=True)
class Growth:
    name: str
    make: Make
    usual: int
    check: Callable[[partial, Any], None] | None = None
    """Takes the call and its result. By default the first and last row meet the reference."""
    powers: tuple[float, float] = (1, 1)
    """Of the size, in the time and in the memory."""
    agrees: Callable[[Any, Any, int], None] | None = None
    """Where the size counts copies of a block: takes the result, the block's and that count."""

    def run(self) -> str:
        if self.agrees:
            _cross_check(self.make(1), max_rows=1000)
        (seconds, growth), (longer, larger) = map(self._costs, (self.usual, 10 * self.usual))
        said = f"{seconds:.2g} to {longer:.2g} s, {growth / 1e6:.0f} to {larger / 1e6:.0f} MB"
        assert longer <= SLACK * 10 ** self.powers[0] * seconds, said
        assert larger <= SLACK * 10 ** self.powers[1] * max(growth, LEAST_BYTES), said
        return said

    def _costs(self, size: int) -> tuple[float, int]:
        call = self.make(size)
        start, calls = _user_seconds(), 1
        result, growth = measured(call)[::2]
        while (spent := _user_seconds() - start) < LEAST_SECONDS:
            call()
            calls += 1
        if self.agrees:
            self.agrees(result, self.make(1)(), size)
        elif self.check:
            self.check(call, result)
        else:
            _cross_check(call)
        return spent / calls, growth


def _user_seconds() -> float:
    """The system's time is left out, since that of a fresh page varies tenfold."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_utime


def _adds_up(result: Any, block: Any, copies: int) -> None:
    total, part = (getattr(own, "score", getattr(own, "risk", own)) for own in (result, block))
    assert_allclose(np.sum(total), copies * part.sum(), 1e-5)


def _repeats(result: Any, block: Any, copies: int) -> None:
    """Marginals and paths repeat, and scores add up."""
    _adds_up(result, block, copies)
    rows, own = (getattr(own, "path", getattr(own, "action", own)) for own in (result, block))
    if np.ndim(own):
        assert abs(rows.reshape(copies, -1) - own.ravel()).max() < 1e-4


def _brackets(method: str, scores: NDArray) -> partial:
    post = mr.brackets.Posterior(scores, copy=False)
    if method == "decode":
        return partial(mr.brackets.decode, post)
    return partial(getattr(post, method))


def _sentences(method: str, count: int) -> partial:
    return _brackets(method, brackets.sentences(count).logits)


def _repeated_words(method: str, copies: int) -> partial:
    """Blocks of ten words, which only the spans from the first word join."""
    scores = np.full((10 * copies, 10 * copies + 1, 8), -np.inf, np.float32)
    for start in range(0, 10 * copies, 10):
        scores[start : start + 10, start : start + 11] = logits(generator(), 10, 11, 8)
    scores[0, 20::10, 0] = 0
    return _brackets(method, scores)


def _blocks_repeat(result: Any, block: Any, copies: int) -> None:
    if not isinstance(block, np.ndarray):
        return _adds_up(result, block, copies)
    for start in range(0, 10 * copies, 10):
        assert_allclose(result[start : start + 10, start : start + 11], block, atol=1e-4)


def _ctc_call(method: str, post: mr.ctc.Posterior, vocab: Any, texts: Any, lm: Any = None):
    if method == "Search":
        search = mr.ctc.Search(vocab, lm=lm and mr.ctc.NGram.from_arpa(lm), beam=50)
        return partial(search.__call__, post)
    arguments = {"align": (texts,), "log_prob": (texts,), "best": (), "sample": (256, 0)}
    return partial(getattr(post, method), *arguments[method])


def _utterances(method: str, copies: int) -> partial:
    data = speech.speech()
    rows, lengths = np.tile(data.logits, (copies, 1)), np.tile(data.lengths, copies)
    post = mr.ctc.Posterior(rows, data.vocab, kind="logits", lengths=lengths, copy=False)
    return _ctc_call(method, post, data.vocab, data.references * copies, data.arpa)


def _repeated_utterance(method: str, copies: int) -> partial:
    """Each copy ends in a token that is impossible elsewhere, so the copies are independent."""
    data = speech.speech()
    block = np.pad(data.logits[: data.lengths[0]], (0, 1), constant_values=-np.inf)
    block[-1, -1] = 0
    vocab = mr.ctc.Vocabulary([*data.vocab.tokens, "."], blank=0, delimiter="|")
    post = mr.ctc.Posterior(np.tile(block, (copies, 1)), vocab, kind="logits", copy=False)
    return _ctc_call(method, post, vocab, f"{data.references[0]}." * copies)


def _joined(copies: int) -> partial:
    data = speech.joined(speech.speech(), copies)
    return partial(speech.posterior(data).align, data.references)


def _spells_its_text(call: partial, aligned: Any) -> None:
    assert aligned.words["text"].tolist() == call.args[0][0].split()
    data = speech.joined(speech.speech())
    copies = aligned.path.reshape(-1, len(data.logits))
    scores = np.take_along_axis(speech.log_probs(data)[0], copies.T, 1).sum(0, float)
    assert_allclose(aligned.score, scores.sum(), 1e-4)
    assert_allclose(scores, _joined(1)().score[0], 0.01)


def _samples_repeat(samples: Any, block: Any, copies: int) -> None:
    assert all(text.count(".") == copies for text in samples.texts())
    lengths = [np.mean([*map(len, own.action)]) for own in (samples, block)]
    assert_allclose(lengths[0] / copies, lengths[1], atol=0.5)


def _repeated_runs(method: str, most_steps: int, copies: int) -> partial:
    """A block starts in one label and ends in another, so no run crosses into the next."""
    data = durations.chains(1, 200, 5, 100)
    data.logits[0, 0, 1:] = data.logits[0, -1, :-1] = -np.inf
    rows = np.tile(data.logits, (copies, 1, 1)).reshape(-1, min(most_steps, 200 * copies), 5)
    start = data.transitions[-1]
    options = {"kind": "logits", "durations": data.durations, "start": start, "copy": False}
    return partial(getattr(mr.chain.Posterior(rows, data.transitions, **options), method))


def _images(function: Callable[..., Any], count: int, height: int) -> partial:
    """Each is `height` copies of one scene, one below the other."""
    return partial(function, np.tile(masks.scene(21, 512).probs, (count, 1, height, 1)), masks.DICE)


def _as_for_a_small_scene(call: partial, result: Any) -> None:
    """Copies leave Dice on the expected counts as it is, and so many pixels leave little else."""
    one = call.func(call.args[0][:1, :, :512], masks.DICE)
    assert_allclose(result.risk, np.broadcast_to(one.risk, result.risk.shape), atol=1e-3)
    assert np.mean(result.action[-1, ..., -512:, :] != one.action[0]) < 1e-3
    _cross_check(partial(call.func, call.args[0][:1, :, :512:16, ::16], masks.DICE))


def _stream(steps: int, **options: Any) -> partial:
    return partial(pushed, chain.chains(1, steps, 9), **options)


def _as_in_one_call(call: partial, path: NDArray) -> None:
    """The chain forgets so fast that a long lag changes only near-ties."""
    post = mr.chain.Posterior(call.args[0].logits[0], call.args[0].transitions, kind="logits")
    if call.keywords:
        assert np.mean(path != mr.chain.decode(post, "hamming").action) < 1e-3
    else:
        assert_allclose(post.log_prob(path), post.log_prob(post.best().action), 1e-7)


def _within_budgets(call: partial, plan: mr.Allocation) -> None:
    """Any prices give a lower bound, which is computed here from the plan's own."""
    (data,) = call.args
    risks, each = data.probs.astype(float) @ data.loss.T, np.arange(len(data.probs))
    assert (data.usages[:, each, plan.action].sum(1) <= data.limit).all()
    prices = np.array(plan.budget_prices)
    least = (risks + np.tensordot(prices, data.usages, 1)).min(1).sum() - prices.sum() * data.limit
    assert_allclose(risks[each, plan.action].sum(), least, 1e-4)


def _copies(function: Callable[..., Any], block: Callable[[], Any], *args: Any, **options: Any):
    return for_size(function, lambda n: (np.tile(block().probs, (n, 1)), *args), **options)


def _same_metric(table: Any, block: Any, copies: int) -> None:
    assert_allclose(table.expected, block.expected, atol=1e-4)


def _macro_sets(rows: int, labels: int) -> partial:
    probs = np.tile(metrics.skewed_labels(1000, labels).probs, (rows // 1000, 1))
    return partial(mr.sets.decode_macro, probs, metrics.F1, size=5)


def _as_good_sets(call: partial, result: Any) -> None:
    """The risk is that of the sets, and copies of the first rows' sets would do no better."""
    (probs, loss), members = call.args, result.action
    assert (members.sum(1) == 5).all()
    rows, labels = members.nonzero()
    hits, chosen = (np.bincount(labels, own, probs.shape[1]) for own in (probs[rows, labels], None))
    assert_allclose(result.risk, 1 - np.mean(2 * hits / (probs.sum(0, float) + chosen)))
    assert result.risk < call.func(probs[:1000], loss, size=5).risk + 1e-4


def _texts(loss: str, count: int, words: int, function: Any = mr.candidates.risk, **options: Any):
    return partial(function, candidates.sentences(count, words, 0.3).texts, loss, **options)


def _vectors(count: int, width: int) -> partial:
    return partial(mr.candidates.risk, 1 + logits(generator(), count, width), "cosine")


def _two_risks(call: partial, risks: NDArray) -> None:
    outputs, loss = call.args
    ends = partial(mr.candidates.risk, [outputs[0], outputs[-1]], loss, truths=outputs)
    assert_allclose(risks[[0, -1]], ends(), 1e-6)
    _cross_check(ends)


def _near_the_best(call: partial, choice: Any) -> None:
    risks = mr.candidates.risk(*call.args)
    assert_allclose(choice.risk, risks[choice.action])
    assert choice.risk <= np.quantile(risks, 0.02)


HALVING = {"function": mr.candidates.decode, "halving": True}
# fmt: off
GROWTHS = [
    *(case for name in ("best", "marginals", "decode") for case in (
        Growth(f"sentences of brackets {name}", partial(_sentences, name), 2000),
        Growth(f"words of brackets {name}", partial(_repeated_words, name), 3,
               powers=(3, 2), agrees=_blocks_repeat),
    )),
    *(Growth(f"utterances of ctc {name}", partial(_utterances, name), 1)
      for name in ("align", "log_prob", "best", "Search", "sample")),
    *(Growth(f"frames of ctc {name}", partial(_repeated_utterance, name), 193,
             powers=(2, 1.5), agrees=_repeats) for name in ("align", "log_prob")),
    Growth("hours of ctc align", _joined, 1, _spells_its_text, (2, 1.5)),
    Growth("frames of ctc best", partial(_repeated_utterance, "best"), 3,
           powers=(2, 2), agrees=_repeats),
    Growth("frames of ctc Search", partial(_repeated_utterance, "Search"), 3, agrees=_repeats),
    Growth("frames of ctc sample", partial(_repeated_utterance, "sample"), 3,
           agrees=_samples_repeat),
    *(case for own in (mr.masks.decode, mr.masks.decode_labels) for case in (
        Growth(f"images of masks.{own.__name__}", partial(_images, own, height=1), 1,
               _as_for_a_small_scene),
        Growth(f"pixels of masks.{own.__name__}", partial(_images, own, 1), 1,
               _as_for_a_small_scene),
    )),
    *(case for name in ("best", "marginals") for case in (
        Growth(f"sequences of durations {name}", partial(_repeated_runs, name, 1000), 5 * 64,
               agrees=_repeats),
        Growth(f"steps of durations {name}", partial(_repeated_runs, name, 10**9), 100,
               agrees=_repeats),
    )),
    Growth("steps of a Stream", _stream, 100_000, _as_in_one_call),
    Growth("steps of a Stream with a loss", partial(_stream, lag=10, loss="hamming"), 100_000,
           _as_in_one_call),
    Growth("rows of budgets",
           for_size(allocate.within_budgets, lambda n: (allocate.spending_rows(n),)),
           20_000, _within_budgets),
    Growth("rows of for_metric",
           _copies(mr.losses.for_metric, partial(metrics.skewed_classes, 1000, 10), "macro_f1"),
           1000, agrees=_same_metric),
    Growth("rows of decode_macro", partial(_macro_sets, labels=1000), 100_000, _as_good_sets),
    Growth("labels of decode_macro", partial(_macro_sets, 5000), 1000, _as_good_sets),
    Growth("texts of BLEU", partial(_texts, "bleu", words=25), 256, _two_risks, (2, 1)),
    Growth("words of BLEU", partial(_texts, "bleu", 256), 25, _two_risks),
    Growth("texts of ROUGE-L", partial(_texts, "rouge-l", words=25), 256, _two_risks, (2, 1)),
    Growth("words of ROUGE-L", partial(_texts, "rouge-l", 256), 25, _two_risks, (2, 1)),
    Growth("vectors of cosine", partial(_vectors, width=768), 1024, _two_risks),
    Growth("width of cosine", partial(_vectors, 1024), 768, _two_risks),
    Growth("texts of halving", partial(_texts, "chrf", words=25, **HALVING), 256, _near_the_best),
    Growth("words of halving", partial(_texts, "chrf", 256, **HALVING), 25, _near_the_best),
]
# fmt: on
