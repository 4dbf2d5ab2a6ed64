"""Judges cases in other processes, so that a crash or a hang is reported and the run goes on."""

from __future__ import annotations

import multiprocessing
import signal
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from .cases import path_of
from .verdict import judge

_BLOCK = 200
# A case that waits for ever uses no CPU. The clock's limit is generous, for a busy machine.
_CLOCK_PER_CPU_SECOND = 30
_FORK = multiprocessing.get_context("fork")


class Tally(NamedTuple):
    counts: Counter[tuple[str, str]]
    """The number of cases, by heading and name."""
    problems: dict[int, str]
    """By the case's number."""


def run(seed: int, numbers: Iterator[int], jobs: int, timeout: float) -> Iterator[Tally]:
    """Tallies that together cover each of `numbers` once."""
    idle = [_Worker(seed, timeout) for _ in range(jobs)]
    busy: dict[Any, _Worker] = {}
    try:
        while True:
            while idle and (block := list(islice(numbers, _BLOCK))):
                worker = idle.pop()
                busy[worker.start(block)] = worker
            if not busy:
                return
            for pipe in wait(list(busy)):
                worker = busy.pop(pipe)
                try:
                    tally = worker.pipe.recv()
                    idle.append(worker)
                except EOFError:
                    number, problem = worker.cause_of_death()
                    tally = Tally(Counter([("decoder", path_of(number))]), {number: problem})
                    successor = _Worker(seed, timeout)
                    busy[successor.start([n for n in worker.block if n != number])] = successor
                yield tally
    finally:
        for worker in (*idle, *busy.values()):
            worker.process.kill()
            worker.process.join()


class _Worker:
    def __init__(self, seed: int, timeout: float) -> None:
        self.pipe, far_end = _FORK.Pipe()
        self.block: list[int] = []
        self._current = _FORK.RawValue("q")
        self.process = _FORK.Process(target=self._serve, args=(far_end, seed, timeout))
        self.process.start()
        far_end.close()

    def start(self, block: list[int]) -> Connection:
        self.block = block
        self.pipe.send(block)
        return self.pipe

    def cause_of_death(self) -> tuple[int, str]:
        self.process.join()
        code = self.process.exitcode or 0
        if -code in (signal.SIGPROF, signal.SIGALRM):
            return self._current.value, "it hangs"
        cause = signal.Signals(-code).name if code < 0 else f"exit status {code}"
        return self._current.value, f"it crashes, with {cause}"

    def _serve(self, pipe: Connection, seed: int, timeout: float) -> None:
        self.pipe.close()
        # With no handler these end the process, even inside the extension.
        for number in (signal.SIGINT, signal.SIGPROF, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        while True:
            tally = Tally(Counter(), {})
            for number in pipe.recv():
                self._current.value = number
                _set_deadline(timeout)
                counted, problem = judge(seed, number, lambda: _set_deadline(timeout))
                tally.counts.update(counted)
                if problem is not None:
                    tally.problems[number] = problem
            _set_deadline(0)
            pipe.send(tally)


def _set_deadline(cpu_seconds: float) -> None:
    """0 sets none."""
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    signal.setitimer(signal.ITIMER_REAL, cpu_seconds * _CLOCK_PER_CPU_SECOND)
