"""A chain that falls back from kernel to kernel does not keep the table of each."""

import sys

import pytest
from common.checks import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")

FALLING_BACK = """
from pathlib import Path
import numpy as np, minrisk as mr

def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0]) >> 10

logits = np.zeros((140_000, 256), np.float32)
logits[5] = -1e30
post, before = mr.chain.Posterior(logits, kind="logits"), megabytes("VmRSS")
post.best()
print(megabytes("VmHWM") - before, mr.build_info()["kernels"]["exact"])
"""


def test_one_large_table_at_a_time():
    megabytes, exact_runs = map(int, run_python(FALLING_BACK).split())
    assert exact_runs == 1
    assert megabytes < 2 * 128
