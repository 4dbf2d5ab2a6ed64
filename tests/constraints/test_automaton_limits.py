"""Large constraints, in a child process whose memory is capped."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's RLIMIT_AS")

PRELUDE = """
import resource
import numpy as np
from minrisk import InputError
from minrisk.constraints import *
resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9, 3 * 10**9))
AB = ["a", "b"]
"""


def output_of(code):
    # Each BLAS thread reserves address space, which would count against the cap.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.run(
        [sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, env=environment
    )
    assert child.returncode == 0, child.stderr
    return child.stdout.splitlines()


def test_past_the_limits():
    reasons = {
        "pattern(AB, '.* a .{40}')": "1,000,000 states",
        "pattern(AB, '(' * 5000 + 'a' + ')' * 5000)": "100 deep",
        "pattern(AB, 'a{2000000000}')": "1,000,000 states",
        "pattern(AB, 'a{1000000}')": "1,000,000 states",
        "pattern(AB, '(((){1000}){1000}){1000}')": "1,000,000 states",
        "pattern(AB, '(' + 'a|' * 1000 + 'b){100000}')": "2**24 parts",
        "pattern(AB, '(a?){100000}')": "too many alternatives",
        "pattern(AB, '|' * 30_000_000)": "30,000,000 characters",
        "pattern(10**5, '0{1000}')": "2**26 table cells",
        "count(AB, 'a', max=10**6)": "1,000,001 states",
        "count(AB, 'a', min=10**5000)": "over 10**18 states",
        "count(1000, 0, max=10**5)": "100,001 states by 1,000 labels",
        "runs(AB, 'a', max=10**9)": "2,000,000,001 states",
        "duration(AB, min=10**9)": "2,000,000,001 states",
        "duration(10**9)": "1,000,000,000 labels",
        "parity(10**30, 0)": "over 10**18 labels",
        "tagging([f'B-{n}' for n in range(70_000)])": "70,000 labels",
        "transitions(np.broadcast_to(True, (70_000, 70_000)))": "70,000 labels",
        "Automaton(np.broadcast_to(0, (10**6, 10**6)), 0, [0])": "1,000,000 labels",
        "one_of(2, [[0] * 10**6])": "1,000,000 states",
        "one_of(10**5, [range(1000)])": "2**26 table cells",
        "count(3, 1, max=2000) & count(3, 2, max=2000)": "1,000,000 states",
        "count(900, 1, max=2000) | count(900, 2, max=2000)": "2**26 table cells",
        "~count(2, 1, max=999_999)": "one more state",
        "count(AB, 'a', 5000, 10_000).with_wildcard()": "a wildcard has to track",
    }
    lines = output_of(
        f"for call in {list(reasons)!r}:\n"
        "    try: print(eval(call))\n"
        "    except InputError as error: print('InputError:', str(error).splitlines()[0])"
    )
    for (call, reason), line in zip(reasons.items(), lines, strict=True):
        assert line.startswith("InputError") and reason in line, call


def test_large_but_within_the_limits():
    states = {
        "pattern(AB, 'a{5000}')": 5001,
        "pattern(AB, '(a|b){1,2000}')": 2001,
        "pattern(AB, '.* a .{14}')": 2**15,
        "count(AB, 'a', max=999_999)": 10**6,
        "parity(70_000, 3)": 2,
        "duration(5, min=10_000)": 50_001,
        "count(3, 1, max=299) & count(3, 2, max=299)": 300**2,
        # Its trie has 4 million nodes.
        "one_of(2, np.arange(2**17)[:, None] >> np.arange(47) & 1)": 48,
    }
    lines = output_of(f"for call in {list(states)!r}: print(eval(call).n_states)")
    assert dict(zip(states, map(int, lines), strict=True)) == states
