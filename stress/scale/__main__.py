"""Run each workload in a process of its own. This needs Linux, and 10 GB of free memory."""

from __future__ import annotations

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import minrisk as mr

from . import huge, tenfold

ROWS = tenfold.ROWS | huge.ROWS


def main() -> int:
    parser = argparse.ArgumentParser("python -m stress.scale", description=__doc__)
    parser.add_argument("-k", default="", metavar="TEXT", help="only rows with this in their name")
    options = parser.parse_args()
    mr.set_num_threads(1)
    passed = [_passes(name) for name in ROWS if options.k in name]
    print(f"{sum(passed)} of {len(passed)} rows passed")
    return 0 if passed and all(passed) else 1


def _passes(name: str) -> bool:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            report, faults = pool.submit(_run, name).result()
        except Exception as error:
            report, faults = "no result", [repr(error)]
    print(f"{name}: {report}", *(f"  FAILED: {fault}" for fault in faults), sep="\n", flush=True)
    return not faults


def _run(name: str) -> tuple[str, list[str]]:
    return ROWS[name]()


if __name__ == "__main__":
    sys.exit(main())
