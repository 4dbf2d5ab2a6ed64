"""A pytest plugin that notes which mutants each test reaches, and then tries them one by one."""

from __future__ import annotations

import ctypes
import gc
import mmap
import os
import pickle
import resource
import signal
import time
from collections import Counter
from pathlib import Path

import hypothesis
import numpy as np
import pytest
from minrisk import _core

from .listing import Mutant

LIBRARY = ctypes.CDLL(_core.__file__)
SWITCH = ctypes.c_size_t.in_dll(LIBRARY, "MUTANT")
JOB = Path("job.pickle")
CAUGHT, OUT_OF_TIME = 1, 2

# Shrinking a failure would look like a hang.
hypothesis.settings.register_profile("unshrunk", phases=["explicit", "generate"])
hypothesis.settings.load_profile("unshrunk")


def pytest_runtestloop(session: pytest.Session) -> bool:
    count, mutants, seconds = pickle.loads(JOB.read_bytes())
    reached = np.frombuffer((ctypes.c_bool * count).in_dll(LIBRARY, "REACHED"), bool)
    reaches, costs = {}, {}
    for test in filter(_can_run, session.items):
        reached[:], failed, start = False, session.testsfailed, time.process_time()
        test.ihook.pytest_runtest_protocol(item=test, nextitem=None)
        if session.testsfailed > failed:
            print(f"left out, as it fails with no mutant: {test.nodeid}", flush=True)
        else:
            reaches[test], costs[test] = reached.copy(), time.process_time() - start
    gc.freeze()
    catches: list[tuple[Mutant, pytest.Item]] = []
    for mutant in mutants:
        own = {test: cost for test, cost in costs.items() if reaches[test][mutant.site]}
        tests = _likeliest_first(mutant, own, catches)
        status, last = _try(mutant, tests, costs, seconds)
        if status in (0, OUT_OF_TIME):
            mutant.outcome = "survived"
            print(f"{mutant.name} (passed {last + 1} of {len(tests)} tests)", flush=True)
        else:
            mutant.outcome = (
                "timed out" if -status in (signal.SIGPROF, signal.SIGALRM) else "caught"
            )
            catches.append((mutant, tests[last]))
    JOB.write_bytes(pickle.dumps(mutants))
    return True


def _can_run(test: pytest.Item) -> bool:
    level = test.callspec.params.get("level") if hasattr(test, "callspec") else None
    # A forked child would wait for polars' threads for ever.
    return level in (None, "avx2") and not hasattr(test.module, "pl")


def _likeliest_first(
    mutant: Mutant, costs: dict[pytest.Item, float], catches: list[tuple[Mutant, pytest.Item]]
) -> list[pytest.Item]:
    """Favours cheap tests, those that caught a neighbour, and one case of each test function."""
    promise, cases = Counter(), Counter()
    for other, test in catches:
        if other.file == mutant.file:
            promise[test] += 0.3 + 6 / (1 + abs(other.number - mutant.number))
    for test in sorted(costs, key=costs.__getitem__):
        cases[test.function] += 1
        promise[test] += 0.3 / cases[test.function]
    return sorted(costs, key=lambda test: (costs[test] + 0.005) / promise[test])


def _try(
    mutant: Mutant, tests: list[pytest.Item], costs: dict[pytest.Item, float], seconds: float
) -> tuple[int, int]:
    """Runs `tests` in a child, which may crash. Gives its status and the last test it began."""
    last = np.frombuffer(mmap.mmap(-1, 8), np.int64)
    last[0] = -1
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), int(last[0])
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
        SWITCH.value = mutant.number
        for index, test in enumerate(tests):
            if time.process_time() > seconds:
                os._exit(OUT_OF_TIME)
            last[0] = index
            signal.setitimer(signal.ITIMER_PROF, 1 + 5 * costs[test])
            signal.alarm(600)  # A deadlock uses no CPU.
            test.ihook.pytest_runtest_protocol(item=test, nextitem=None)
        os._exit(0)
    finally:
        os._exit(CAUGHT)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> None:
    is_mutated = SWITCH.value < 1 << 31
    if is_mutated and call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
        os._exit(CAUGHT)
