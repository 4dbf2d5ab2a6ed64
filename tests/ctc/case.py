"""CTC. A size is of sequences, frames and tokens."""

from functools import partial
from typing import Any

import minrisk as mr
import numpy as np
from common.cases import Case, Workload
from common.draw import Draw, Drawn
from common.inputs import Inputs, Size, lazy, repeated, uniform
from contract.calls import CLASSES, MARK, ROWS, STEPS, UNSIZED, Call
from minrisk import ctc

from . import oracle

_VOCAB = ctc.Vocabulary("-|ab", blank="-", delimiter="|")
# The files beside this one check what takes their place.
_EXEMPT = (
    # Each frame is normalised, and the vocabulary fixes the columns.
    "test_factors_are_never_normalised",
    "test_a_single_column_of_logits_points_to_from_binary",
    # A labelling is not laid out like the frames, and its names are its tokens.
    "test_padding_gets_no_action_and_no_probability",
    "test_what_padding_holds_is_ignored",
    "test_names_are_the_indices_until_labels_are_given",
)


def _examples(make):
    lengths = make.lengths(STEPS)
    frames = {"emissions": make.probs(ROWS, STEPS, CLASSES), "vocab": _VOCAB, "lengths": lengths}
    given = frames | {"given": ctc.pattern(_VOCAB, "(a.*)?")}
    targets = np.where(np.arange(2) < lengths[:, None] // 2, make.rng.integers(1, 4, (ROWS, 2)), -1)
    call = partial(Call, source="emissions", holds="rows", post="ctc", exempt=_EXEMPT)
    # A target's padding of -1 is no unsigned number, and cannot be repeated along a row.
    unsigned = ("test_indices_and_masks_may_be_any_integers", "test_zero_strides", *UNSIZED)
    aligned = partial(call, whole=("targets",), exempt=(*_EXEMPT, *unsigned))
    yield call("ctc.Posterior.greedy", frames)
    yield call("ctc.Posterior.greedy", given, variant="given")
    yield call("ctc.Posterior.best", given)
    yield call("ctc.Posterior.top_k", frames | {"k": 2})
    yield call("ctc.Posterior.sample", frames | {"n": 2, "seed": 0})
    yield call("ctc.Posterior.log_partition", given)
    yield aligned("ctc.Posterior.log_prob", frames | {"targets": targets})
    yield aligned("ctc.Posterior.align", frames | {"targets": targets})
    yield aligned("ctc.Posterior.words", frames | {"targets": targets, "samples": 4, "seed": 0})
    yield call("ctc.Search.__call__", frames | {"hotwords": {"ab": 1.5}, "beam": 3})
    # Its ties are among samples, which the twins draw differently.
    sampled = partial(call, exempt=(*_EXEMPT, "test_ties_fall_by_the_documented_rule"))
    yield sampled("ctc.decode", frames | {"loss": "wer", "samples": 4, "seed": 0})


def _tied(twin):
    return twin.ctc.Posterior([[0, 0, 0.5, 0.5]], _VOCAB)


class _Problem:
    """A vocabulary, and a batch in some layout."""

    def __init__(self, draw: Draw, longest: int = 5) -> None:
        self._draw = draw
        self.vocab = draw.pick([*oracle.VOCABULARIES.values(), _VOCAB])
        count, longest = draw.pick([1, 1, 2, 3]), draw.pick([2, longest, longest])
        if draw.large:
            count, longest = draw.pick([(1, 70), (2, 40), (300, 4)])
        elif draw.medium and draw.chance(0.3):
            extra = [*map(chr, range(0x4E00, 0x4E00 + draw.pick([4, 12, 13, 66])))]
            self.vocab = ctc.Vocabulary(
                ["a", "b", "-", "|", *extra], blank="-", delimiter="|", ignore=extra[:1]
            )
        elif draw.medium:
            count, longest = 1, 20
        self.lengths = [
            draw.between(longest // 2, longest) * draw.chance(0.97) for _ in range(count)
        ]
        self._layout = draw.pick(["list", "packed", "mask", "alone" if count == 1 else "padded"])
        self.labels = [token for token, piece in enumerate(self.vocab._pieces) if piece]

    def given(self) -> Any:
        draw, count = self._draw, len(self.vocab)
        if draw.chance(0.3):
            return ctc.lexicon(self.vocab, draw.shuffled(["a", "b", "ab", "aa", "bab"])[:2])
        if draw.chance(0.5):
            return ctc.pattern(self.vocab, draw.pick(["a*", ".*b", "(ab|b)+", ".{2,3}", "a?b?"]))
        table = draw.rng.integers(-1, 3, (3, count))
        return mr.constraints.Automaton(table, 0, np.flatnonzero(draw.flags((3,), 0.6)))

    def posterior(self, given_share: float = 0.35) -> ctc.Posterior:
        draw, count, width = self._draw, len(self.lengths), len(self.vocab)
        kind = draw.kind("probs")
        pieces = [draw.spoiled(draw.scores((length, width), kind)) for length in self.lengths]
        options: dict[str, Any] = {"kind": kind}
        emissions: Any = pieces if self._layout == "list" else np.concatenate(pieces)
        if self._layout in ("packed", "padded"):
            options["lengths"] = self.lengths
        if self._layout in ("padded", "mask"):
            real = np.arange(max(self.lengths) + 1) < np.array(self.lengths)[:, None]
            if self._layout == "mask":
                real = options["mask"] = draw.rng.permuted(real, axis=1)
            emissions, rows = np.full((count, real.shape[1], width), np.nan, draw.dtype), emissions
            emissions[real] = rows
        if self._layout != "list":
            emissions = draw.stored(emissions)
        given = self.given() if draw.chance(given_share) else None
        return ctc.Posterior(emissions, self.vocab, given=given, **options)

    def targets(self, *also: int) -> Any:
        draw = self._draw
        sizes = (draw.between(0, (length + 3) // 2) for length in self.lengths)
        drawn = (np.array([draw.pick([*self.labels, *also]) for _ in range(n)], int) for n in sizes)
        targets = [draw.spoiled(own, self.vocab.blank, -3, 1000) for own in drawn]
        return targets[0] if self._layout == "alone" else targets


def _method(draw: Draw, **options: Any) -> Drawn:
    return Drawn((_Problem(draw).posterior(),), options | {"on_infeasible": draw.on_infeasible()})


def _log_prob(draw: Draw) -> Drawn:
    problem = _Problem(draw, 12)
    return Drawn((problem.posterior(0.2), problem.targets()), {})


def _align(draw: Draw) -> Drawn:
    problem, options = _Problem(draw, 12), {"on_infeasible": draw.on_infeasible()}
    if draw.chance(0.4):
        options |= {"wildcard": 99, "free_ends": draw.chance(0.5)}
    targets = problem.targets(*[99] * ("wildcard" in options))
    return Drawn((problem.posterior(0.1), targets), options)


def _words(draw: Draw) -> Drawn:
    problem, options = _Problem(draw, 12), {"on_infeasible": draw.on_infeasible(), "samples": 9}
    return Drawn((problem.posterior(0.1), problem.targets()), options)


def _search(draw: Draw) -> Drawn:
    problem, options = _Problem(draw, 7), {"beam": draw.pick([1, 2, 3, 8, 32])}
    if draw.chance(0.6):
        words = draw.shuffled(["a", "B", "b", "ab", "bab", "<s>", "</s>", "<unk>"])[
            : draw.between(1, 7)
        ]
        ngrams = oracle.random_ngrams(draw.rng, words, draw.between(1, 3), 0.3)
        options["lm"] = oracle.read_arpa(oracle.arpa_text(ngrams))
        options |= {"lm_weight": draw.pick([0, 0.5, 2]), "word_bonus": draw.pick([-3, 0, 1.5, 9])}
    if draw.chance(0.5):
        phrases = ["a", "ab", "bab", "aba", *["a b", "b a b"] * problem.vocab._has_words]
        options["hotwords"] = {draw.pick(phrases): draw.pick([-4, 0.7, 10, 90]) for _ in range(3)}
    search = ctc.Search(
        problem.vocab, given=problem.given() if draw.chance(0.2) else None, **options
    )
    return Drawn((search, problem.posterior(0.1)), {"on_infeasible": draw.on_infeasible()})


def _numbered(count):
    return ctc.Vocabulary(
        ["-", "|", *map(chr, range(0x4E00, 0x4E00 + count - 2))], blank=0, delimiter=1
    )


class _Frames(Inputs):
    vocab = lazy(lambda x: _numbered(x.labels))
    targets = lazy(lambda x: x.keep(1 + x.indices(x.labels - 1, x.batch, x.steps // 4)))
    given = lazy(lambda x: mr.constraints.parity(x.labels, 1))
    search = lazy(lambda x: ctc.Search(x.vocab, hotwords=x.vocab.tokens[2:4], beam=4))

    def post(self, **options):
        return ctc.Posterior(
            self.logits, self.vocab, kind="logits", lengths=self.lengths, copy=False, **options
        )


def _long(frames, tokens=30, **options):
    logits = uniform(frames, tokens) if frames < 10**6 else repeated(frames, tokens)
    return ctc.Posterior(logits, _numbered(tokens), kind="logits", **options)


_on = partial(
    Workload,
    inputs=_Frames,
    threaded=Size(60, 40, 9),
    capped=[Size(3000, 4, 3), Size(1, 3000, 3), Size(2, 8, 300)],
)
_TEXT = np.tile([2, 3], 100_000)

CASE = Case(
    enumeration="test_enumeration.py",
    examples=_examples,
    ties={
        "ctc.Posterior.greedy": (lambda m: _tied(m).greedy(), [2, -1, -1, -1, -1]),
        "ctc.Posterior.best": (lambda m: _tied(m).best(), [2, -1, -1, -1, -1]),
        "ctc.Search.__call__": (lambda m: m.ctc.Search(_VOCAB)(_tied(m)), [2, -1, -1, -1, -1]),
        "ctc.Posterior.top_k": (lambda m: _tied(m).top_k(2), [[2, *[-1] * 4], [3, *[-1] * 4]]),
    },
    draws={
        "ctc.decode": (lambda draw: _method(draw, loss="wer", samples=7), 1),
        "ctc.Posterior.align": (_align, 2),
        "ctc.Posterior.best": (lambda draw: _method(draw, budget=draw.pick([2, 200, 200])), 2),
        "ctc.Posterior.greedy": (_method, 1),
        "ctc.Posterior.log_partition": (
            lambda draw: Drawn((_Problem(draw).posterior(0.9),), {}),
            1,
        ),
        "ctc.Posterior.log_prob": (_log_prob, 1),
        "ctc.Posterior.sample": (lambda draw: _method(draw, n=draw.pick([1, 9]), seed=3), 1),
        "ctc.Posterior.top_k": (
            lambda draw: _method(draw, k=draw.between(1, 4), beam=draw.pick([1, 5])),
            1,
        ),
        "ctc.Posterior.words": (_words, 1),
        "ctc.Search.__call__": (_search, 2),
    },
    workloads={
        "align": _on(lambda x: x.post().align(x.targets, **MARK).path),
        "log_prob": _on(lambda x: x.post().log_prob(x.targets)),
        "best": _on(lambda x: x.post().best(100)),
        "sample": _on(lambda x: x.post().sample(3, seed=0).action),
        "given": _on(lambda x: x.post(given=x.given).sample(2, seed=0, **MARK).action),
        "search": _on(lambda x: x.search(x.post())),
    },
    endless={
        "align": lambda: partial(_long(10**6).align, _TEXT),
        "log_prob": lambda: partial(_long(10**6).log_prob, _TEXT),
        "best": lambda: partial(_long(300).best, 10**15),
        "top_k": lambda: partial(_long(50_000).top_k, 1, 3000),
        "given": lambda: _long(10**6, given=mr.constraints.count(30, 2, max=500)).log_partition,
    },
    large={"sample": lambda: partial(_long(10_000).sample, 2000)},
)
