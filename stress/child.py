"""Runs one case in a process of its own, so that a crash or a hang fails only that case."""

from __future__ import annotations

import multiprocessing
import resource
import signal
import sys
import traceback
from collections.abc import Callable

# A deadlock uses no CPU. This is generous, since the machine may be busy.
MOST_SECONDS = 900


def passes(name: str, run: Callable[[], object], cpu_seconds: int) -> bool:
    """Prints what `run` returns, or why it failed."""
    print(f"{name}: ", end="", flush=True)
    child = multiprocessing.get_context("fork").Process(target=_limited, args=(run, cpu_seconds))
    child.start()
    child.join()
    if child.exitcode:
        cause = signal.Signals(-child.exitcode).name if child.exitcode < 0 else "see above"
        print(f"FAILED {name}: {cause}", flush=True)
    return child.exitcode == 0


def _limited(run: Callable[[], object], cpu_seconds: int) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(MOST_SECONDS)
    try:
        print(run())
    except BaseException:  # A panic is not an Exception.
        traceback.print_exc(file=sys.stdout)
        sys.exit(1)
