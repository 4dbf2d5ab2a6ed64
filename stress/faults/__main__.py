"""Run the checks. Each case has a process of its own, so that a crash or a hang is reported."""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import signal
import sys
import traceback
from types import ModuleType

from . import edges, interrupts, leaks, memory_cap, processes, races, threads

CHECKS = {
    module.__name__.rpartition(".")[2]: module
    for module in (threads, races, processes, interrupts, memory_cap, leaks, edges)
}
# The leak check of the slowest structure takes minutes.
MOST_CPU_SECONDS = 480
# A deadlock uses no CPU. This is generous, since the machine may be busy.
MOST_SECONDS = 900


def main() -> int:
    parser = argparse.ArgumentParser("python -m stress.faults", description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"some of {', '.join(CHECKS)}; by default all")
    parser.add_argument("-k", default="", metavar="TEXT", help="only cases with this in their name")
    parser.add_argument("--quick", action="store_true", help="the short forms, which time nothing")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there is no check named {unknown.pop()}")
    passed = [
        _passes(name, case, options.quick)
        for name in options.checks or CHECKS
        for case in CHECKS[name].cases(options.quick)
        if options.k in case
    ]
    print(f"{sum(passed)} of {len(passed)} cases passed")
    return 0 if passed and all(passed) else 1


def _passes(check: str, case: str, quick: bool) -> bool:
    print(f"{check}, {case}: ", end="", flush=True)
    child = multiprocessing.get_context("fork").Process(
        target=_run, args=(CHECKS[check], case, quick)
    )
    child.start()
    child.join()
    if child.exitcode:
        cause = signal.Signals(-child.exitcode).name if child.exitcode < 0 else "see above"
        print(f"FAILED {check}, {case}: {cause}", flush=True)
    return child.exitcode == 0


def _run(check: ModuleType, case: str, quick: bool) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(MOST_SECONDS)
    try:
        print(check.run(case, quick))
    except BaseException:  # A panic is not an Exception.
        traceback.print_exc(file=sys.stdout)
        sys.exit(1)


if __name__ == "__main__":
    sys.exit(main())
