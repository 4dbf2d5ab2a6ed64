"""Tries each limit on size, and ten times each structure's usual size. It needs Linux and 8 GB.

Input just past a limit must be refused at once, and input at it must give its result. At ten times
the size, the answer must be right, and the time and the memory must keep to their order.
Each case has a process of its own, with caps on both.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import signal
import sys
import tempfile
import traceback

import minrisk as mr

from .growth import GROWTHS
from .stated import LIMITS

MOST_BYTES, MOST_CPU_SECONDS = 8 << 30, 300
# A deadlock uses no CPU. This is generous, since the machine may be busy.
MOST_SECONDS = 900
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
    print(f"{name}: ", end="", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        child = multiprocessing.get_context("fork").Process(target=_run, args=(name, folder))
        child.start()
        child.join()
    if child.exitcode:
        cause = signal.Signals(-child.exitcode).name if child.exitcode < 0 else "see above"
        print(f"FAILED {name}: {cause}", flush=True)
    return child.exitcode == 0


def _run(name: str, folder: str) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(MOST_SECONDS)
    tempfile.tempdir = folder
    mr.set_num_threads(1)
    try:
        print(CASES[name].run())
    except BaseException:  # A panic is not an Exception.
        traceback.print_exc(file=sys.stdout)
        sys.exit(1)


if __name__ == "__main__":
    sys.exit(main())
