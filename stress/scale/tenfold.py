"""Each workload with ten times the rows, or ten times the length: answers, memory and time."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import minrisk as mr
import numpy as np
from minrisk import _core

from benches.data import Data
from benches.workloads import (
    allocate,
    candidates,
    chain,
    constraints,
    flat,
    losses,
    pruning,
    sets,
    trees,
)

from .measure import least_times, with_extra_memory

MOST_GROWTH = 11
MEGABYTES = 16
MEGABYTES_FOR_ONE_SEQUENCE = 1000
Call = Callable[[Data], "partial[Any]"]
Check = Callable[[Call, Data, Any], str]
"""Raises AssertionError unless the result is right, and says how it knows."""


def by_reference(rows: int) -> Check:
    def check(call: Call, data: Data, result: Any) -> str:
        own = call(data)
        report = mr.cross_check(own.func, *own.args, max_rows=rows, **own.keywords)
        assert report.ok, repr(report)
        return f"the reference agrees on a sample of {report.checked}"

    return check


def by_exact_kernel(call: Call, data: Data, result: Any) -> str:
    """For a sequence that would take the reference minutes."""
    last = copy(data)
    if data.logits.ndim == 3:
        last.logits, result = data.logits[-1], [part[-1] for part in result]
    _core.force_kernel("exact")
    path, total = call(last)()
    _core.force_kernel(None)
    own_path, own_total = result
    # A near-tie may fall either way.
    assert np.mean(path != own_path) < 1e-3, "the path differs from the exact kernel's"
    assert abs(total - own_total) < 1e-6 * (abs(total) + len(path)), f"{own_total} is not {total}"
    return "a sequence agrees with the exact kernel"


def by_exchanges(call: Call, data: Data, result: Any) -> str:
    """An allocation is optimal if no cycle of moves, or chain of them into spare room, saves."""
    risks, actions = mr.risk(data.probs, data.loss).astype(np.float64), range(len(data.capacity))
    room = data.capacity - np.bincount(result.action, minlength=len(actions))
    assert (room >= 0).all(), "a capacity is passed"
    moves = np.array([(risks - risks[:, [a]])[result.action == a].min(0) for a in actions])
    for via in actions:
        moves = np.minimum(moves, moves[:, [via]] + moves[via])
    assert min(moves.diagonal().min(), moves[:, room > 0].min()) > -1e-12, "an exchange saves"
    return "no exchange of rows lowers the risk"


@dataclass(frozen=True)
class Workload:
    make: Callable[[int], Data]
    size: int
    """That of the benchmark."""
    call: Call
    check: Check
    megabytes: float | None = MEGABYTES

    def __call__(self) -> tuple[str, list[str]]:
        small, large = self.make(self.size), self.make(10 * self.size)
        result, extra = with_extra_memory(self.call(large))
        verdict = self.check(self.call, large, result)
        del result
        before, after = least_times(self.call(small), self.call(large))
        growth = f"{after * 1e3:.0f} ms, {after / before:.1f} times that at n = {self.size:,}"
        if after > MOST_GROWTH * before:
            # One small call, repeated, finds its input in the cache and reuses its results' pages.
            calls = [self.call(self.make(self.size)) for _ in range(10)]
            total, after = least_times(lambda: [call() for call in calls], self.call(large))
            before = total / 10
            growth += f", or {after / before:.1f} times the mean over ten such inputs"
        faults = [f"more than {MOST_GROWTH} times the time"] * (after > MOST_GROWTH * before)
        if self.megabytes is not None and extra >= self.megabytes:
            faults.append(f"{self.megabytes:g} MB or more")
        return f"{growth}; {extra:.1f} MB extra; {verdict}", faults


def _decode(data: Data) -> partial[Any]:
    return partial(mr.decode, data.probs, getattr(data, "structured", data.loss))


def _flat(make: Callable[..., Data], size: int, classes: int, call: Call = _decode) -> Workload:
    copies_of_loss = 2 * 4 * classes**2 / 1e6
    check = by_reference(min(1000, max(3, 10**6 // classes**2)))
    return Workload(lambda n: make(n, classes), size, call, check, MEGABYTES + copies_of_loss)


def _risk(data: Data) -> partial[Any]:
    return partial(mr.risk, data.probs, data.loss)


def _argmin(size: int, width: int) -> Workload:
    return Workload(
        lambda n: flat.masked_rows(n, width),
        size,
        lambda data: partial(mr.masked_argmin, data.values, data.allowed),
        by_reference(200),
    )


def _best(data: Data) -> partial[Any]:
    return partial(chain.posterior(data).best)


def _marginals(data: Data) -> partial[Any]:
    return partial(chain.posterior(data).marginals)


def _chain_decode(data: Data) -> partial[Any]:
    return partial(mr.chain.decode, chain.posterior(data), data.loss)


def _chains(size: int, steps: int, labels: int, call: Call, check: Check) -> Workload:
    return Workload(lambda n: chain.chains(n, steps, labels), size, call, check)


def _ner(copies: int) -> Data:
    data = chain.ner()
    data.logits, data.lengths = np.tile(data.logits, (copies, 1)), np.tile(data.lengths, copies)
    options = {"kind": "logits", "lengths": data.lengths, "given": data.constraint}
    data.post = mr.chain.Posterior(data.logits, **options)
    return data


def _trees(projective: bool, method: str) -> Workload:
    def make(copies: int) -> Data:
        data = trees.sentences(projective, single_root=True)
        data.logits = np.tile(data.logits, (copies, 1, 1))
        return data

    return Workload(
        make, 1, lambda d: partial(getattr(trees.posterior(d), method)), by_reference(3), None
    )


def _texts(loss: str) -> Workload:
    """The work is for each pair, so the truths stay 256. None is a candidate, which costs less."""
    return Workload(
        lambda n: candidates.sentences(256 + n, 25, 0.5),
        256,
        lambda data: partial(mr.candidates.risk, data.texts[256:], loss, truths=data.texts[:256]),
        by_reference(5),
        None,
    )


ROWS = {
    "decode n x 2": _flat(flat.rows, 8_000_000, 2),
    "decode n x 10": _flat(flat.rows, 2_000_000, 10),
    "decode n x 100": _flat(flat.rows, 200_000, 100),
    "decode n x 1000": _flat(flat.rows, 20_000, 1000),
    "decode n x 1000, peaked": _flat(pruning.peaked_rows, 20_000, 1000),
    "decode from logits, n x 10": _flat(
        flat.rows_of_logits,
        2_000_000,
        10,
        lambda d: partial(mr.decode, d.logits, d.loss, kind="logits"),
    ),
    "decode with axis=1, n x 19 x 512 x 512": _flat(
        lambda n, classes: flat.images(n, classes, 512, 512),
        8,
        19,
        lambda d: partial(mr.decode, d.probs, d.loss, axis=1),
    ),
    "decode with a 3 x 2 loss per row": _flat(
        lambda n, classes: flat.rows_with_own_loss(n, 3, classes), 2_000_000, 2
    ),
    "ordinal loss, n x 1000": _flat(losses.ordinal, 20_000, 1000),
    "hierarchy loss, n x 1000": _flat(lambda n, _: losses.hierarchy(n, 10, 3), 20_000, 1000),
    "risk n x 10": _flat(flat.rows, 2_000_000, 10, _risk),
    "risk n x 100": _flat(flat.rows, 200_000, 100, _risk),
    "masked_argmin n x 16": _argmin(2_000_000, 16),
    "masked_argmin n x 1024": _argmin(32_000, 1024),
    "Viterbi n x 128 x 9": _chains(4096, 128, 9, _best, by_reference(10)),
    "Viterbi n x 128 x 37": _chains(1024, 128, 37, _best, by_reference(3)),
    "Viterbi n x 128 x 64": _chains(256, 128, 64, _best, by_reference(1)),
    "Viterbi n x 1000 x 384": _chains(4, 1000, 384, _best, by_exact_kernel),
    "marginals n x 128 x 9": _chains(4096, 128, 9, _marginals, by_reference(10)),
    "marginals n x 128 x 37": _chains(1024, 128, 37, _marginals, by_reference(2)),
    "marginals n x 128 x 64": _chains(256, 128, 64, _marginals, by_reference(1)),
    "chain.decode under BIO, n x 128 x 9": Workload(
        lambda n: chain.tagged_chains(n, 128), 4096, _chain_decode, by_reference(10)
    ),
    "Viterbi 1 x n x 9": Workload(
        lambda n: chain.chains(1, n, 9), 10**6, _best, by_exact_kernel, MEGABYTES_FOR_ONE_SEQUENCE
    ),
    "chain.decode under BIO, 1 x n x 9": Workload(
        partial(chain.tagged_chains, 1),
        200_000,
        _chain_decode,
        by_exact_kernel,
        MEGABYTES_FOR_ONE_SEQUENCE,
    ),
    "banded Viterbi, n x 1440": Workload(
        lambda n: constraints.banded(n, 1440, 25),
        2000,
        lambda d: partial(mr.chain.viterbi, d.probs, d.transitions),
        by_exact_kernel,
        MEGABYTES_FOR_ONE_SEQUENCE,
    ),
    "Viterbi with a minimum duration, n x 1000 x 5": Workload(
        lambda n: constraints.lasting(n, 1000, 5, 10), 256, _best, by_reference(2)
    ),
    "BIO Viterbi, n copies of the NER sentences": Workload(
        _ner, 1, lambda d: partial(d.post.best), by_reference(100)
    ),
    "span decoding, n copies of the NER sentences": Workload(
        _ner,
        1,
        lambda d: partial(mr.spans.decode, d.post, d.constraint.labels),
        by_reference(20),
        None,
    ),
    "allocate n x 4": Workload(
        lambda n: allocate.budgeted_rows(n, 4),
        100_000,
        lambda d: partial(mr.allocate, d.probs, d.loss, d.capacity),
        by_exchanges,
        None,
    ),
    "exact F1, n copies of bibtex": Workload(
        lambda n: Data(probs=np.tile(sets.bibtex().probs, (n, 1))),
        1,
        lambda d: partial(mr.sets.decode, d.probs, sets.F1),
        by_reference(3),
        None,
    ),
    "best trees, n x 2000 x 30": _trees(False, "best"),
    "tree marginals, n x 2000 x 30": _trees(False, "marginals"),
    "best projective trees, n x 2000 x 30": _trees(True, "best"),
    "chrF, n candidates against 256 truths": _texts("chrf"),
    "WER, n candidates against 256 truths": _texts("wer"),
}
