"""Run the checks. Each case has a process of its own, so that a crash or a hang is reported."""

from __future__ import annotations

import argparse
import sys
from functools import partial

from ..child import passes
from . import edges, interrupts, leaks, memory_cap, processes, races, threads

CHECKS = {
    module.__name__.rpartition(".")[2]: module
    for module in (threads, races, processes, interrupts, memory_cap, leaks, edges)
}
# The leak check of the slowest structure takes minutes.
MOST_CPU_SECONDS = 480


def main() -> int:
    parser = argparse.ArgumentParser("python -m stress.faults", description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"some of {', '.join(CHECKS)}; by default all")
    parser.add_argument("-k", default="", metavar="TEXT", help="only cases with this in their name")
    parser.add_argument("--quick", action="store_true", help="the short forms, which time nothing")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there is no check named {unknown.pop()}")
    passed = [
        passes(f"{name}, {case}", partial(CHECKS[name].run, case, options.quick), MOST_CPU_SECONDS)
        for name in options.checks or CHECKS
        for case in CHECKS[name].cases(options.quick)
        if options.k in case
    ]
    print(f"{sum(passed)} of {len(passed)} cases passed")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
