"""Ctrl-C in long calls.

Python runs a signal's handler only when the core lets it. So a timer that keeps firing shows the
longest that a Ctrl-C would have had to wait, wherever in the call it came. Time is CPU time, which
a busy machine does not stretch. The quick form only requires that the core lets the handler run.
"""

from __future__ import annotations

import linecache
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from types import FrameType

import minrisk as mr
import numpy as np
from minrisk import candidates, chain, constraints, sets, spans, trees

from ..calls import CALLS, TINY, bits
from ..inputs import Array, Inputs

LONGEST_WAIT = 1.0
TAGS = ["O", *(f"{part}-T{kind}" for kind in range(200) for part in "BI")]
Call = Callable[[], object]


def _random(*shape: int) -> Array:
    return np.random.default_rng(0).random(shape, np.float32)


def _repeated(*shape: int, own: int = 1) -> Array:
    """Logits that take memory only for their last `own` axes."""
    return np.broadcast_to(_random(*shape[-own:]), shape)


def _chain(*shape: int, scale: float = 1) -> chain.Posterior:
    emissions = np.broadcast_to(_random(shape[-1]) * scale, shape)
    transitions = _random(shape[-1], shape[-1]) * scale
    return chain.Posterior(emissions, transitions, kind="logits", transition_kind="logits")


def _trees(batch: int, words: int, scale: float = 1, projective: bool = False) -> trees.Posterior:
    scores = np.broadcast_to(_random(words, words + 1) * scale, (batch, words, words + 1))
    return trees.Posterior(scores, kind="logits", projective=projective)


def _with_logits(function: Callable[..., object], *args: object) -> Call:
    return partial(function, *args, kind="logits")


def _rank_one_budget() -> Call:
    """Such risks make every path between actions long."""
    share = np.linspace(0, 1, 6000)
    probs, loss = np.stack([share, 1 - share], 1), np.arange(1500.0)[:, None] * [1, 2]
    return partial(mr.allocate, probs, loss, [4] * 1500)


def _numbers(count: int) -> list[str]:
    return list(map(str, range(count)))


# These have cheap inputs, and would take from seconds to days.
ENDLESS: dict[str, Callable[[], Call]] = {
    "flat: rows": lambda: _with_logits(mr.decode, _repeated(10**7, 1000), _random(1000, 1000)),
    "flat: one row": lambda: _with_logits(mr.decode, _random(200_000), _repeated(200_000, 200_000)),
    "flat: masked_argmin": lambda: partial(mr.masked_argmin, _repeated(10**6, 10**6)),
    "chain: one sequence": lambda: _chain(10**6, 500).log_partition,
    "chain: batch": lambda: _chain(10**6, 20, 500).best,
    "chain: exact": lambda: _chain(10**6, 100, scale=1e30).best,
    "chain: decode": lambda: partial(chain.decode, _chain(10**6, 20, 500), "hamming"),
    "chain: top_k": lambda: partial(_chain(10**4, 200).top_k, 100),
    "chain: sample": lambda: partial(_chain(10**4, 100, 200).sample, 1),
    "spans: decode": lambda: partial(spans.decode, _chain(10**5, 50, len(TAGS)), TAGS),
    "allocate: long paths": _rank_one_budget,
    "sets: rows": lambda: _with_logits(
        sets.risk, _repeated(10**6, 10**5), np.ones(10**5, bool), sets.FBeta()
    ),
    "sets: one row": lambda: partial(sets.decode, np.full(10**6, 0.5), sets.FBeta(1e50)),
    "sets: samples": lambda: partial(
        sets.decode_samples, np.broadcast_to(True, (10**6, 10**5, 50)), sets.FBeta()
    ),
    "trees: batch": lambda: _trees(200_000, 200).log_partition,
    "trees: exact": lambda: _trees(1, 1000, 1e30).log_partition,
    "trees: projective": lambda: _trees(1, 1000, 1e30, projective=True).log_partition,
    "candidates: long": lambda: partial(candidates.risk, ["ab" * 10**6, "ba" * 10**6], "cer"),
    "candidates: chrf": lambda: partial(candidates.risk, _numbers(100_000), "chrf"),
    "candidates: wer": lambda: partial(candidates.risk, _numbers(100_000), "wer"),
    "automata: pattern": lambda: partial(constraints.pattern, 2, "(0?){100000}"),
    "automata: wildcard": lambda: constraints.count(2, 0, 3000, 6000).with_wildcard,
}
# These end, so that their later stages are reached too, or have stages that are long by themselves.
LARGE: dict[str, Callable[[], Call]] = {
    "flat: wide row": lambda: _with_logits(mr.decode, _random(10**8), "exact"),
    "flat: wide masked_argmin": lambda: partial(
        mr.masked_argmin, np.broadcast_to(np.float16(1), 3 * 10**8)
    ),
    "flat: large loss": lambda: _with_logits(
        mr.decode, _random(2000, 8000) * 20, _random(8000, 8000)
    ),
    "flat: exact row": lambda: _with_logits(
        mr.risk, _random(30_000), np.broadcast_to(np.float32(3e38), (30_000, 30_000))
    ),
    "flat: ordinal": lambda: _with_logits(
        mr.decode, _random(5 * 10**6), mr.losses.ordinal(range(5 * 10**6))
    ),
    "chain: long best": lambda: _chain(2 * 10**7, 9).best,
    "chain: long marginals": lambda: _chain(10**7, 9).marginals,
    "chain: many labels": lambda: _chain(3, 5000).best,
    "chain: many labels, marginals": lambda: _chain(3, 5000).marginals,
    "chain: pair_marginals": lambda: _chain(2000, 300).pair_marginals,
    "chain: many paths": lambda: partial(_chain(14, 9).top_k, 3 * 10**6),
    "chain: many samples": lambda: partial(_chain(5, 9).sample, 10**7),
    "chain: log_prob": lambda: partial(_chain(2 * 10**7, 9).log_prob, np.zeros(2 * 10**7, int)),
    "chain: risk": lambda: partial(
        chain.risk, _chain(10**7, 9), np.zeros(10**7, int), "hamming", switch_cost=1
    ),
    "chain: large automaton": lambda: _with_logits(
        partial(chain.viterbi, constraint=constraints.count(9, 0, max=500_000)), _random(3, 9)
    ),
    "spans: every span": lambda: partial(
        spans.probabilities, _chain(10**5, 3), TAGS[:3], min_prob=1e-12
    ),
    "spans: one sequence": lambda: partial(spans.decode, _chain(10**7, 3), TAGS[:3]),
    "allocate: rows": lambda: _with_logits(
        mr.allocate, _random(10**7, 4), _random(4, 4), [2_600_000] * 4
    ),
    "allocate: ties": lambda: _with_logits(
        mr.allocate, _repeated(10**7, 4), _random(4, 4), [2_600_000] * 4
    ),
    "sets: wide row": lambda: partial(sets.decode, _random(10**7), sets.FBeta()),
    "sets: wide samples": lambda: partial(
        sets.decode_samples, _random(20, 5 * 10**6) < 0.5, sets.FBeta()
    ),
    "trees: long best": lambda: _trees(1, 8000).best,
    "trees: long marginals": lambda: _trees(1, 2000).marginals,
    "trees: long projective": lambda: _trees(1, 1000, projective=True).marginals,
    "candidates: long chrf": lambda: partial(candidates.risk, ["ab" * 10**7, "ba" * 10**7], "chrf"),
    "automata: table": lambda: partial(
        constraints.Automaton, (_random(10**6, 16) * 999_999).astype(int), 0, [0]
    ),
    "automata: one_of": lambda: partial(
        constraints.one_of, 2, (_random(4 * 10**6, 22) * 2).astype(int)
    ),
    "automata: large wildcard": lambda: constraints.count(2, 0, max=999_999).with_wildcard,
}


def cases(quick: bool) -> list[str]:
    return [*ENDLESS] if quick else [*ENDLESS, *LARGE]


def run(case: str, quick: bool) -> str:
    call, before = (ENDLESS | LARGE)[case](), _small_results()
    report = "stopped"
    if case in ENDLESS:
        for threads in (1, 3):
            mr.set_num_threads(threads)
            assert _stops_in_the_core(call), f"the call ran to its end on {threads} threads"
    if not quick:
        mr.set_num_threads(1)
        wait, seconds = _longest_wait(call, 4 if case in ENDLESS else 60)
        report = f"the longest wait was {wait:.2f} s, in {seconds:.1f} s"
        assert wait < LONGEST_WAIT, report
    assert _small_results() == before, "later calls give other results"
    return report


def _small_results() -> list[bytes]:
    return [bits(call(Inputs(TINY))) for name, call in CALLS.items() if "sparse" not in name]


def _stops_in_the_core(call: Call) -> bool:
    """Interrupts `call` once the handler has run twice within one call to the core."""
    places: list[object] = []

    def handle(frame: FrameType) -> bool:
        places.append((frame, frame.f_lasti))
        line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        return ("_core." in line or "_compiled." in line) and places[-2:] == places[-1:] * 2

    return _is_interrupted(call, handle)


def _longest_wait(call: Call, most_seconds: float) -> tuple[float, float]:
    times = [time.process_time()]

    def handle(_: FrameType) -> bool:
        times.append(time.process_time())
        return times[-1] - times[0] > most_seconds

    _is_interrupted(call, handle)
    times.append(time.process_time())
    return max(later - earlier for earlier, later in pairwise(times)), times[-1] - times[0]


def _is_interrupted(call: Call, stops: Callable[[FrameType], bool]) -> bool:
    def handler(number: int, frame: FrameType | None) -> None:
        if frame and stops(frame):
            signal.signal(signal.SIGPROF, signal.SIG_IGN)
            raise KeyboardInterrupt

    signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
    try:
        with suppress(mr.InputError):  # An automaton ends at its limits.
            call()
    except KeyboardInterrupt:
        return True
    finally:
        signal.signal(signal.SIGPROF, signal.SIG_IGN)
    return False
