"""Each limit on size: input just past it is refused at once, and input at it is answered."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import minrisk as mr
import numpy as np
from minrisk import constraints
from numpy.typing import NDArray

from benches.data import dirichlet, generator, logits
from benches.workloads import durations, masks

from . import Make, for_size, measured


@dataclass(frozen=True)
class Limit:
    name: str
    make: Make
    most: int
    says: str | Callable[[Any], Any]
    """A part of the refusal, which tells it from any other. If there is none, judges the result."""
    is_right: Callable[[Any], Any] | None
    """Judges the result at the limit. None if that cannot fit, and so must be a MemoryError."""
    seconds: float = 2
    """For the refusal. A limit on work is found only by doing that work."""

    def run(self) -> str:
        call = self.make(self.most + 1)
        if callable(self.says):
            result, refused, _ = measured(call)
            assert self.says(result), f"wrong past the limit: {result!r}"
        else:
            error, refused, _ = measured(partial(_raised, mr.InputError, call))
            assert self.says in error, error
        assert refused < self.seconds, f"the refusal took {refused:.1f} s"
        call = self.make(self.most)
        if self.is_right is None:
            _, seconds, growth = measured(partial(_raised, MemoryError, call))
        else:
            result, seconds, growth = measured(call)
            assert self.is_right(result), f"wrong at the limit: {result!r}"
        outcome = "its result" if self.is_right else "MemoryError"
        return f"past it {refused:.1f} s; {outcome} in {seconds:.1f} s, {growth / 1e6:.0f} MB"


def _raised(kind: type[Exception], call: Callable[[], Any]) -> str:
    try:
        call()
    except kind as error:
        return str(error)
    raise AssertionError(f"there was no {kind.__name__}")


def _by(keyword: str, function: Callable[..., Any], *args: Any) -> Make:
    return lambda size: partial(function, *args, **{keyword: size})


def _states(count: int) -> Callable[[Any], bool]:
    return lambda automaton: automaton.n_states == count


def _pattern(text: Callable[[int], str]) -> Make:
    return for_size(constraints.pattern, lambda n: (["a", "b"], text(n)))


def _ring(states: int, labels: int) -> tuple:
    after = np.roll(np.arange(states), -1)
    return np.broadcast_to(after[:, None], (states, labels)), 0, [0]


def _at_most(label: int, count: int) -> constraints.Automaton:
    return constraints.count(2, label, max=count)


def _long_sentence(method: Callable[..., Any]) -> Make:
    def call(scores: NDArray) -> Any:
        return method(mr.brackets.Posterior(scores))

    return for_size(call, lambda n: (logits(generator(), n, n + 1, 2),))


def _long_runs(longest: int) -> partial:
    return partial(durations.posterior(durations.chains(1, longest, 512, longest)).marginals)


def _sure_classes(count: int) -> tuple[NDArray, NDArray]:
    """A row for each class, which is mostly right, and the truths."""
    return (dirichlet(generator(), count, count) + np.eye(count, dtype="f4")) / 2, np.arange(count)


def _metric(metric: Any) -> Make:
    return for_size(mr.losses.for_metric, lambda n: (dirichlet(generator(), 200, n), metric))


def _never_meeting(steps: int) -> partial:
    stream = mr.chain.Stream(np.eye(9))
    rows = np.broadcast_to(np.arange(1, 10) / 45, (steps, 9))
    return partial(lambda: np.concatenate([stream.push(rows), stream.finish()]))


VOCAB = mr.ctc.Vocabulary("-ab", blank="-")
HEARD = mr.ctc.Posterior([[0.1, 0.8, 0.1], [0.8, 0.1, 0.1], [0.1, 0.1, 0.8]] * 10, VOCAB)


def _is_heard(result: Any) -> bool:
    return result.texts() == "ab" * 10


def _recording(method: str) -> Make:
    """2**20 tokens, each sure at its frame, and then blanks."""

    def make(frames: int) -> partial:
        path = np.pad(np.tile([1, 2], 2**19), (0, frames - 2**20))
        post = mr.ctc.Posterior(np.eye(3)[path], VOCAB)
        return partial(getattr(post, method), path[: 2**20])

    return make


def _arpa(order: int = 1, word: str = "a", before: int = 0, declared: int = 1) -> partial:
    lines = [*["#"] * before, "\\data\\", f"ngram 1={declared}"]
    lines += [f"ngram {n}=1" for n in range(2, order + 1)]
    for n in range(1, order + 1):
        lines += [f"\\{n}-grams:", "-1" + f" {word}" * n]
    path = Path(tempfile.mkdtemp(), "model.arpa")
    path.write_text("\n".join([*lines, "\\end\\", ""]))
    return partial(mr.ctc.NGram.from_arpa, path)


def _overstated(count: int) -> partial:
    """A billion n-grams are too large a file, so this one only declares them."""
    return partial(_raised, mr.InputError, _arpa(declared=count))


def _long_proof(frames: int) -> partial:
    """255 tokens are each likely at one frame. The blank and the unlikely take a column each."""
    probs = np.zeros((frames, 256), np.float32)
    probs[:, 0], probs[:255, 1:] = 1, 9 * np.eye(255)
    vocab = mr.ctc.Vocabulary([*map(str, range(256))], blank=0)
    return partial(mr.ctc.Posterior(probs, vocab, kind="weights").best)


# fmt: off
LIMITS = [
    Limit("states of a builder", lambda n: partial(_at_most, 1, n - 1), 10**6,
          "1,000,000 states", _states(10**6)),
    Limit("states of a table", for_size(constraints.Automaton, lambda n: _ring(n, 2)), 10**6,
          "1,000,000 states", _states(10**6)),
    Limit("states of a product", lambda n: partial(_at_most(0, 999).__and__, _at_most(1, n - 1)),
          1000, "1,000,000 states", _states(10**6)),
    Limit("states of a list", for_size(constraints.one_of, lambda n: (2, [[0] * (n - 1)])), 10**6,
          "1,000,000 states", _states(10**6)),
    Limit("states of a pattern", _pattern(lambda n: f".* a .{{{n - 1}}}"), 19,
          "1,000,000 states", _states(2**19)),
    Limit("cells of a builder", for_size(constraints.count, lambda n: (n, 0, 0, 2**13 - 1)), 2**13,
          "2**26 cells", _states(2**13)),
    Limit("cells of a table", for_size(constraints.Automaton, lambda n: _ring(2**13, n)), 2**13,
          "2**26 cells", _states(2**13)),
    Limit("cells of one state", for_size(constraints.pattern, lambda n: (n, ".*")), 2**26,
          "2**26 cells", _states(1)),
    Limit("characters of a pattern", _pattern(lambda n: ("a " * n)[:n]), 10**6,
          "limit of 1,000,000", _states(500_001)),
    Limit("depth of a pattern", _pattern(lambda n: "(" * n + "a" + ")*" * n), 100,
          "100 deep", _states(1)),
    Limit("repeats of a pattern", _pattern(lambda n: f"a{{{n - 1}}}"), 10**6,
          "1,000,000 states", _states(10**6)),
    Limit("parts of a pattern", _pattern(lambda n: f"({'|'.join('a' * 4095)}){{{n}}}"), 4095,
          "2**24 parts", _states(4096)),
    Limit("alternatives of a pattern", _pattern(lambda n: f".* .{{{n}000}}"), 11,
          "too many alternatives", _states(11_001), seconds=10),
    Limit("alternatives of a wildcard",
          lambda n: partial(constraints.count(3, 1, n * 100, n * 200).with_wildcard), 5,
          "too many alternatives", _states(501 * 502 // 2 + 500), seconds=10),
    Limit("words of brackets, best", _long_sentence(mr.brackets.Posterior.best), 2000,
          "at most 2000", lambda best: (best.action >= 0).all()),
    Limit("words of brackets, marginals", _long_sentence(mr.brackets.Posterior.marginals), 2000,
          "at most 2000", lambda marginals: abs(marginals.sum(dtype=float) - 3999) < 0.1),
    Limit("words of brackets, decode", _long_sentence(mr.brackets.decode), 2000,
          "at most 2000", lambda decision: 0 < decision.risk < 2 * 3999),
    Limit("lengths of durations", _long_runs, 2**27 // 512**2,
          "2**27", lambda marginals: np.allclose(marginals.sum(-1), 1, atol=1e-4)),
    Limit("cells of durations_from_counts",
          _by("max_length", mr.estimate.durations_from_counts, [[0, 1, 1]], 2), 2**26,
          "2**27 cells", lambda table: table[0, 0] == table[1, 1] == 1),
    Limit("classes of a calibrator's matrix",
          for_size(mr.estimate.calibrate, _sure_classes, method="matrix"), 2000,
          "up to 2000", lambda fit: fit.method == "matrix"),
    *(Limit(f"classes of {name}", _metric(name), 10_000, "up to 10000",
            lambda table: 0 < table.expected < 1) for name in ("macro_f1", "quadratic_kappa")),
    Limit("classes of a metric's function", _metric(np.trace), 100,
          "up to 100", lambda table: 0 < table.expected < 1),
    Limit("classes of a label map",
          for_size(mr.masks.decode_labels,
                   lambda n: (np.eye(n, 9, 9 - n).reshape(n, 3, 3), masks.DICE)),
          2**16, "65536 classes", lambda maps: maps.action[2, 2] == 2**16 - 1),
    Limit("undecided positions of a stream", _never_meeting, 906_876,
          "256 MB", lambda path: (path == 8).all(), seconds=10),
    Limit("tokens of a vocabulary",
          for_size(mr.ctc.Vocabulary, lambda n: ([*map(str, range(n))],), blank=0), 10**6,
          "1,000,000", lambda vocab: len(vocab) == 10**6),
    Limit("frames of ctc align", _recording("align"), 2**20, "2**40", lambda own: own.score == 0),
    Limit("frames of ctc log_prob", _recording("log_prob"), 2**20, "2**40", lambda own: own == 0),
    Limit("frames of a proof by ctc best", _long_proof, 2**26 // 257,
          lambda best: not best.proved, lambda best: best.proved),
    Limit("budget of ctc best", _by("budget", HEARD.best), 10**18, "at most", _is_heard),
    Limit("beam of ctc Search", lambda n: partial(lambda: mr.ctc.Search(VOCAB, beam=n)(HEARD)),
          10**6, "at most", _is_heard),
    Limit("beam of ctc top_k", _by("beam", HEARD.top_k, 1), 10**6,
          "at most", lambda top: top.texts() == ["ab" * 10]),
    Limit("k of ctc top_k", _by("k", HEARD.top_k), 10**6,
          "at most", lambda top: (np.diff(top.score) <= 0).all() and top.score[-1] > -np.inf),
    Limit("n of ctc sample", _by("n", HEARD.sample), 10**9, "at most", None),
    Limit("samples of ctc words", _by("samples", HEARD.words, "ab" * 10), 10**6,
          "at most", lambda words: abs(words["prob"] - np.exp(HEARD.log_prob("ab" * 10))) < 1e-3),
    Limit("samples of ctc decode", _by("samples", mr.ctc.decode, HEARD, "wer"), 10**6,
          "at most", _is_heard),
    Limit("order of an ARPA file", _arpa, 100, "order 100", lambda lm: lm.order == 100),
    Limit("n-grams of an ARPA file", _overstated, 10**9,
          lambda error: "limits" in error, lambda error: "limits" not in error),
    Limit("line of an ARPA file", lambda n: _arpa(word="a" * (n - len("-1 \n"))), 100_000,
          "100,000 bytes", lambda lm: lm.order == 1),
    Limit("preamble of an ARPA file", lambda n: _arpa(before=n), 10_000,
          "no \\data\\", lambda lm: lm.order == 1),
    Limit("symbols of candidates", for_size(mr.candidates.risk, lambda n: (["a" * n], "cer")),
          2**31 - 1, "2^31", None),
    Limit("word order of chrF",
          lambda n: partial(lambda: mr.candidates.risk(["a b"], mr.candidates.ChrF(word_order=n))),
          10, "word_order", lambda risks: risks == 0),
]
# fmt: on
