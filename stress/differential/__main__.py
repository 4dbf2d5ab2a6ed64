"""Compares generated calls of every decoder with the reference.

A case is one input, which is called under every kernel and vector level.
It fails on a disagreement, a panic, a crash or a hang. A full run, of 100,000 cases or more with no
filter, also fails if it never reaches some decoder, kernel, guard, vector level or outcome.
"""

from __future__ import annotations

import argparse
import sys
import textwrap
import time
from collections import Counter
from fnmatch import fnmatchcase
from itertools import islice

from minrisk import _core

from . import workers
from .cases import DECODERS, FORCED_KERNELS, generate, numbers, path_of
from .verdict import core_counts

COMMAND = "python -m stress.differential"
FULL_RUN = 100_000


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(COMMAND, description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="only these decoders, such as decode, chain or '*.best'")
    add("--cases", type=int, default=1_000_000, help="how many (default: a million)")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=_core.available_cpus(), help="processes (default: the CPUs)")
    add("--timeout", type=float, default=60, help="a check's limit in CPU seconds (default: 60)")
    add("--replay", type=int, metavar="NUMBER", help="show and run this one case")
    options = parser.parse_args(argv)
    if min(options.cases, options.jobs, options.timeout) <= 0 or options.seed < 0:
        parser.error("--cases, --jobs and --timeout must be positive, and --seed at least 0")
    for name in options.names:
        if not _matching([name]):
            parser.error(f"no decoder matches {name!r}; there are {', '.join(DECODERS)}")

    paths = _matching(options.names or ["*"])
    chosen = islice(numbers(paths), options.cases)
    if options.replay is not None:
        print(generate(options.seed, options.replay), flush=True)
        chosen = islice([options.replay], 1)
    started, counts, failed = time.monotonic(), Counter[tuple[str, str]](), 0
    for tally in workers.run(options.seed, chosen, options.jobs, options.timeout):
        counts += tally.counts
        failed += len(tally.problems)
        for number, problem in tally.problems.items():
            print(f"FAILED {path_of(number)}: {COMMAND} --seed {options.seed} --replay {number}")
            print(textwrap.indent(problem, "    "), flush=True)

    unreached = _print_counts(counts, paths) if options.replay is None else []
    total = sum(counts["decoder", path] for path in DECODERS)
    calls = sum(counts["vector level", level] for level in _core.available_simd())
    seconds = time.monotonic() - started
    print(f"{failed:,} of {total:,} cases failed, in {calls:,} calls and {seconds:.0f} s")
    is_incomplete = bool(unreached) and total >= FULL_RUN and not options.names
    if is_incomplete:
        print(f"FAILED to reach: {', '.join(unreached)}")
    return int(failed > 0 or is_incomplete)


def _matching(names: list[str]) -> list[str]:
    patterns = [pattern for name in names for pattern in (name, f"{name}.*")]
    return [path for path in DECODERS if any(fnmatchcase(path, own) for own in patterns)]


def _print_counts(counts: Counter[tuple[str, str]], paths: list[str]) -> list[str]:
    """Returns what no case reached."""
    headings = {
        "decoder": paths,
        "outcome": ["result", "exact ties", "InputError", "InfeasibleError"],
        "vector level": _core.available_simd(),
        "forced kernel": [kernel or "none" for kernel in FORCED_KERNELS],
        **{heading: list(names) for heading, names in core_counts().items()},
    }
    unreached = []
    for heading, names in headings.items():
        print(f"By {heading}")
        for name in names:
            print(f"  {name:<34}{counts[heading, name]:>10,}")
        unreached += [f"{heading} {name}" for name in names if not counts[heading, name]]
    return unreached


if __name__ == "__main__":
    sys.exit(main())
