"""Tries each limit on size, and ten times each structure's usual size. It needs Linux and 8 GB.

Input just past a limit must be refused at once, and input at it must give its result. At ten times
the size, the answer must be right, and the time and the memory must keep to their order.
Each case has a process of its own, with caps on both.
"""

from __future__ import annotations

import argparse
import resource
import sys
import tempfile
from functools import partial

import minrisk as mr

from ..child import passes
from .growth import GROWTHS
from .stated import LIMITS

MOST_BYTES, MOST_CPU_SECONDS = 8 << 30, 300
CASES = {f"limit, {case.name}": case for case in LIMITS}
CASES |= {f"ten times, {case.name}": case for case in GROWTHS}


def main() -> int:
    parser = argparse.ArgumentParser("python -m stress.limits", description=__doc__)
    parser.add_argument("-k", default="", metavar="TEXT", help="only cases with this in their name")
    text = parser.parse_args().k
    passed = [_passes(name) for name in CASES if text in name]
    print(f"{sum(passed)} of {len(passed)} cases passed")
    return 0 if passed and all(passed) else 1


def _passes(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        return passes(name, partial(_run, name, folder), MOST_CPU_SECONDS)


def _run(name: str, folder: str) -> object:
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    tempfile.tempdir = folder
    mr.set_num_threads(1)
    return CASES[name].run()


if __name__ == "__main__":
    sys.exit(main())
