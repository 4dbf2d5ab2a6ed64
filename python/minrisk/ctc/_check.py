"""The checks of CTC results."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._base import Array, Shape, show
from .._verify.comparison import PRECISION, Comparison, differs, implausible, malformed
from .._verify.layout import part, read
from .._verify.outputs import refuse_infeasible
from .._verify.values import Index
from ..candidates._reference._consensus import consensus, word_shares
from ..candidates._reference._decode import risk as risks
from ._packed import WILDCARD
from ._problem import Arguments, Inputs, SearchArguments, read_targets
from ._reference import _paths
from ._reference._bonus import Bonus
from ._reference._frames import IMPOSSIBLE, Labelling, Sequence, Sequences
from ._reference._posterior import log_probs, positions, targets_of
from ._reference._searches import Beam, Found, likeliest

# The reference examines this many prefixes, in search of one that refutes a proof.
_REFUTING_BUDGET = 300

Judge = Callable[[Sequence, list[Found], float], Iterator[str]]
"""The problems of one sequence's labellings, given what their scores may be off by."""


def _allowance(batch: Sequences, sequence: Sequence, *scores: float) -> float:
    sizes = (abs(score) for score in scores if score > IMPOSSIBLE)
    # Only the normalisers have the working precision.
    return PRECISION[batch.dtype] * len(sequence.frames) + 1e-9 * sum(sizes)


def _labellings(
    result: Any, inputs: Inputs, on_infeasible: str, judge: Judge, axes: Shape = ()
) -> Comparison:
    batch = Sequences(inputs)

    def problems(index: Index) -> Iterator[str]:
        sequence, actions = batch.sequence(index), part(result.action, index)
        totals = (
            np.ravel(own[index]).tolist() for own in (result.score, result.bonus, result.proved)
        )
        labellings = (tuple(own.tolist()) for own in (actions if axes else [actions]))
        found = [own for own in map(Found, labellings, *totals) if own.score != IMPOSSIBLE]
        if not found:
            if (best_path := _paths.greedy(sequence)) is not None:
                yield f"it has no labelling, but {show(best_path[0])} is possible"
            refuse_infeasible("sequence", index, on_infeasible == "mark")
            return
        for own in found:
            if not _is_labelling(own.labelling, batch) or not sequence.language.accepts(
                own.labelling
            ):
                yield f"{show(own.labelling)} is not a labelling that is allowed"
        yield from judge(sequence, found, _allowance(batch, sequence, found[-1].score))

    faults = malformed("the score", result.score, batch.batch + axes, np.float64)
    return Comparison("sequence", batch.batch, faults, problems)


def _is_labelling(tokens: Labelling, batch: Sequences) -> bool:
    return all(0 <= token < len(batch.vocab) and batch.vocab._pieces[token] for token in tokens)


def _exact_scores(sequence: Sequence, found: list[Found], allowance: float) -> Iterator[str]:
    for labelling, score, *_ in found:
        expected = _paths.Trellis(sequence, labelling).log_prob()
        yield from differs(f"the score of {show(labelling)}", score, expected, allowance)


def _greedy(result: Any, self: Arguments, on_infeasible: str) -> Comparison:
    def judge(sequence: Sequence, found: list[Found], allowance: float) -> Iterator[str]:
        [(labelling, score, *_)] = found
        best = (_paths.greedy(sequence) or ((), IMPOSSIBLE))[1]
        yield from differs("the score", score, best, allowance)
        own = _paths.Trellis(sequence, labelling).best()[1]
        yield from differs(f"the best path of {show(labelling)}", own, best, 1e-9 * (1 - best))

    return _labellings(result, self._inputs, on_infeasible, judge)


def _best(result: Any, self: Arguments, budget: int, on_infeasible: str) -> Comparison:
    def judge(sequence: Sequence, found: list[Found], allowance: float) -> Iterator[str]:
        yield from _exact_scores(sequence, found, allowance)
        [own] = found
        if own.proved:
            exact = _paths.Trellis(sequence, own.labelling).log_prob()
            rival = likeliest(sequence, own._replace(score=exact), _REFUTING_BUDGET)
            if rival.score > exact + 1e-9 * (1 - exact):
                yield f"{show(own.labelling)} is proved, but {show(rival.labelling)} is likelier"

    return _labellings(result, self._inputs, on_infeasible, judge)


def _as_good_as(beam: Beam, found: list[Found], count: int, allowance: float) -> Iterator[str]:
    """A beam is compared only where rounding could not have changed what it kept."""
    expected = beam.read(True).finalists()[:count]
    if beam.is_clear and len(found) != len(expected):
        yield f"it has {len(found)} labellings, but the reference has {len(expected)}"
    for own, other in zip(found, expected if beam.is_clear else [], strict=False):
        name = f"the total of {show(own.labelling)}, in place of {show(other.labelling)},"
        yield from differs(name, own.score + own.bonus, other.score + other.bonus, allowance)


def _top_k(result: Any, self: Arguments, k: int, beam: int, on_infeasible: str) -> Comparison:
    def judge(sequence: Sequence, found: list[Found], allowance: float) -> Iterator[str]:
        yield from _exact_scores(sequence, found, allowance)
        if len({own.labelling for own in found}) < len(found):
            yield "a labelling is listed twice"
        if sorted(found, key=lambda own: -own.score) != found:
            yield "the labellings are not in order"
        yield from _as_good_as(Beam(sequence, max(k, beam), wants_list=True), found, k, allowance)

    return _labellings(result, self._inputs, on_infeasible, judge, (k,))


def _search(result: Any, self: SearchArguments, post: Arguments, on_infeasible: str) -> Comparison:
    bonus = Bonus(self)

    def judge(sequence: Sequence, found: list[Found], allowance: float) -> Iterator[str]:
        yield from _exact_scores(sequence, found, allowance)
        expected = bonus.of(found[0].labelling, True)
        rounding = 1e-9 * (1 + abs(expected))
        yield from differs("the bonus", found[0].bonus, expected, rounding)
        yield from _as_good_as(Beam(sequence, self._beam, bonus), found, 1, allowance + rounding)

    return _labellings(result, self._inputs_for(post), on_infeasible, judge)


def _sample(result: Any, self: Arguments, n: int, seed: object, on_infeasible: str) -> Comparison:
    batch, actions = Sequences(self._inputs), result.action

    def problems(index: Index) -> Iterator[str]:
        total = _paths.log_partition(sequence := batch.sequence(index))
        if bool(result.feasible[index]) != (total > IMPOSSIBLE):
            yield f"feasible is {result.feasible[index]}, but the log partition is {total!r}"
        if total == IMPOSSIBLE:
            refuse_infeasible("sequence", index, on_infeasible == "mark")
            return
        if len(samples := part(actions, index)) != n:
            yield f"it has {len(samples)} samples, not {n}"
        outputs = len(sequence.frames) * math.log(len(batch.vocab))
        for labelling in {tuple(own.tolist()) for own in samples}:
            if not (_is_labelling(labelling, batch) and sequence.language.accepts(labelling)):
                yield f"{show(labelling)} is not a labelling that is allowed"
            own = _paths.Trellis(sequence, labelling).log_prob()
            rounding = _allowance(batch, sequence, own, total)
            yield from implausible(f"the sample {show(labelling)}", own - total + rounding, outputs)

    faults = malformed("feasible", result.feasible, batch.batch, bool)
    return Comparison("sequence", batch.batch, faults, problems)


def _log_partition(result: Any, self: Arguments) -> Comparison:
    batch = Sequences(self._inputs)

    def problems(index: Index) -> Iterator[str]:
        expected = _paths.log_partition(sequence := batch.sequence(index))
        allowance = _allowance(batch, sequence, expected)
        yield from differs("the log partition", float(result[index]), expected, allowance)

    return Comparison(
        "sequence", batch.batch, malformed("it", result, batch.batch, float), problems
    )


def _log_prob(result: Any, self: Arguments, targets: object) -> Comparison:
    batch = Sequences(self._inputs)
    given = read_targets(batch.model, targets, takes_several=True)

    def problems(index: Index) -> Iterator[str]:
        total = _paths.log_partition(sequence := batch.sequence(index))
        expected = log_probs(sequence, given, index).ravel().tolist()
        for own, other in zip(np.ravel(result[index]).tolist(), expected, strict=True):
            allowance = _allowance(batch, sequence, other, total)
            yield from differs("the log-probability", own, other, allowance)

    return Comparison(
        "sequence", batch.batch, malformed("it", result, given.shape, float), problems
    )


def _align(
    result: Any,
    self: Arguments,
    targets: object,
    wildcard: object,
    free_ends: bool,
    on_infeasible: str,
) -> Comparison:
    batch = Sequences(self._inputs)
    given, records = read_targets(batch.model, targets, wildcard), result.tokens

    def problems(index: Index) -> Iterator[str]:
        sequence, [target] = batch.sequence(index), targets_of(given, index)
        best, score = _paths.align(sequence, target, free_ends), float(result.score[index])
        places = batch.places(index) if best else []
        if any(read(result.path, own) != -1 for own in set(batch.slots(index)) - set(places)):
            yield "the path must be -1 in padding, and where there is none"
        if best is None:
            refuse_infeasible("sequence", index, on_infeasible == "mark")
            yield from differs("the score", score, IMPOSSIBLE, 0)
            return
        path = [read(result.path, place) for place in places]
        own = math.fsum(frame[token] for frame, token in zip(sequence.frames, path, strict=True))
        yield from differs("the path's score", own, best.score, 1e-9 * (1 - best.score))
        yield from differs("the score", score, own, _allowance(batch, sequence, own))
        # The path fits the target if the frames that allow only that path do.
        only = [
            [0.0 if token == chosen else IMPOSSIBLE for token in range(len(batch.vocab))]
            for chosen in path
        ]
        if (fitted := _paths.align(sequence._replace(frames=only), target, free_ends)) is None:
            yield f"the path {show(path)} does not spell the target"
            return
        spans = _of_sequence(records, index)[["start", "stop"]].tolist()
        # One path may fit a target with wildcards in several ways.
        if not (free_ends or WILDCARD in target) and spans != positions(batch, index, fitted.spans):
            yield f"the tokens' frames {show(spans)} are not the path's"

    faults = malformed("the path", result.path, batch.shapes(), np.int64)
    faults += malformed("the score", result.score, batch.batch, np.float64)
    return Comparison("sequence", batch.batch, faults, problems)


def _of_sequence(records: Array, index: Index) -> Array:
    own: Array = records[records["sequence"] == (index[0] if index else 0)]
    return own


def _samples_again(post: Any, count: int, seed: object, on_infeasible: str) -> Any:
    """The samples that a result came from, as texts. Only an integer seed draws them again."""
    if not isinstance(seed, int | np.integer):
        return None
    return post.sample(count, seed, on_infeasible=on_infeasible).texts()


def _words(
    result: Any, self: Any, targets: object, samples: int, seed: object, on_infeasible: str
) -> Comparison:
    aligned = self.align(targets, on_infeasible=on_infeasible)
    alignment = _align(aligned, self, targets, None, False, on_infeasible)
    words, texts = aligned.words, _samples_again(self, samples, seed, on_infeasible)

    def problems(index: Index) -> Iterator[str]:
        yield from alignment.problems(index)
        own, expected = _of_sequence(result, index), _of_sequence(words, index)
        if own[list(expected.dtype.names or ())].tolist() != expected.tolist():
            yield "its words are not those of align"
        if texts is not None and len(own):
            shares = word_shares(own["text"].tolist(), part(texts, index), [1.0] * samples)
            for word, share in zip(own.tolist(), shares, strict=True):
                yield from differs(f"the prob of {word[3]!r}", word[4], share, 1e-9)

    return alignment._replace(problems=problems)


def _decode(
    result: Any, post: Any, loss: str, samples: int, seed: object, on_infeasible: str
) -> Comparison:
    batch, texts = Sequences(post._inputs), _samples_again(post, samples, seed, on_infeasible)

    def problems(index: Index) -> Iterator[str]:
        sequence, risk = batch.sequence(index), float(result.risk[index])
        if _paths.greedy(sequence) is None:
            refuse_infeasible("sequence", index, on_infeasible == "mark")
            yield from differs("the risk", risk, math.inf, 0)
            return
        labelling = tuple(part(result.action, index).tolist())
        if not _is_labelling(labelling, batch) or not sequence.language.accepts(labelling):
            yield f"{show(labelling)} is not a labelling that is allowed"
        if texts is not None:
            text, votes = batch.vocab.text(labelling), part(texts, index)
            own, *others = risks([text, *dict.fromkeys(votes)], "wer", truths=votes).tolist()
            yield from differs("the risk", risk, own, 1e-9 * own)
            if text not in votes and own > consensus(votes, "wer").risk * (1 + 1e-9):
                yield f"{text!r} is worse than the reference's consensus"
            if own > min(others) * (1 + 1e-9):
                yield f"{text!r} is worse than one of the samples"

    faults = malformed("the risk", result.risk, batch.batch, np.float64)
    return Comparison("sequence", batch.batch, faults, problems)


CHECKS: dict[str, Callable[..., Comparison]] = {
    "ctc.decode": _decode,
    "ctc.Posterior.align": _align,
    "ctc.Posterior.best": _best,
    "ctc.Posterior.greedy": _greedy,
    "ctc.Posterior.log_partition": _log_partition,
    "ctc.Posterior.log_prob": _log_prob,
    "ctc.Posterior.top_k": _top_k,
    "ctc.Posterior.sample": _sample,
    "ctc.Posterior.words": _words,
    "ctc.Search.__call__": _search,
}
