"""The usual kind of row: minrisk against its peers on one input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import minrisk as mr

from . import peers
from .data import Data
from .report import Outcome, duration
from .timing import best_times


class Row(Protocol):
    @property
    def name(self) -> str: ...
    def run(self, with_peers: bool) -> Outcome: ...


@dataclass(frozen=True)
class Job:
    """Something to compute, on inputs of any size."""

    ours: Callable[[Data], Any]
    check: Callable[[Data, Any, Any], None]
    """Given the input, our answer and a peer's, raises AssertionError unless they agree."""
    function: str
    """The name of the function that does this job in each peer's module."""


class Contest:
    """minrisk's call on one input, which a peer may join by giving the same answer."""

    def __init__(self, name: str, job: Job, data: Data) -> None:
        self.name, self.job, self.ours = name, job, partial(job.ours, data)
        before = mr.build_info()["kernels"]
        self.answer = self.ours()
        used = [k for k, n in mr.build_info()["kernels"].items() if n != before[k]]
        self.kernels = ", ".join(used) or "no kernel"

    def enter(self, peer: str, data: Data) -> Callable[[], Any]:
        prepared = peers.prepare(peer, self.job.function, data)
        try:
            self.job.check(data, self.answer, prepared.convert(prepared.run()))
        except AssertionError as error:
            raise AssertionError(f"{self.name}: minrisk and {peer} disagree") from error
        return prepared.run


@dataclass(frozen=True)
class Race:
    name: str
    job: Job
    data: Callable[[], Data]
    peers: Sequence[str]
    target: float
    """The least ratio of the fastest peer's time to ours."""
    shown: Sequence[str] = ()
    """Further peers, which are timed but do not count."""

    def run(self, with_peers: bool) -> Outcome:
        data = self.data()
        notes = [data.note] if hasattr(data, "note") else []
        contest = Contest(self.name, self.job, data)
        calls = {"minrisk": contest.ours}
        for peer in (*self.peers, *self.shown) if with_peers else ():
            if not peers.is_installed(peer):
                notes.append(f"{peer} skipped: not installed")
                continue
            calls[peer] = contest.enter(peer, data)

        times = best_times(calls)
        ours = times.pop("minrisk")
        parts = [f"minrisk {duration(ours)} ({contest.kernels})"]
        parts += [f"{peer} {duration(t)} ({t / ours:.1f}x)" for peer, t in times.items()]
        outcome = Outcome("; ".join(parts + notes), f"{self.target:.3g}x")
        ratios = [times[peer] / ours for peer in self.peers if peer in times]
        if not ratios:
            return outcome
        holds = min(ratios) >= self.target
        # A peer that was skipped might have been the fastest.
        unsure = holds and len(ratios) < len(self.peers)
        return outcome._replace(figure=f"{min(ratios):.2f}x", holds=None if unsure else holds)
