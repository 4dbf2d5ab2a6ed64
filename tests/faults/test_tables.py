"""A chain that falls back from kernel to kernel does not keep the table of each."""

import sys

import pytest
from common.checks import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")

FALLING_BACK = """
import numpy as np, minrisk as mr
from benches.machine import with_peak_growth

logits = np.zeros((140_000, 256), np.float32)
logits[5] = -1e30
_, growth = with_peak_growth(mr.chain.Posterior(logits, kind="logits").best)
print(growth >> 20, mr.build_info()["kernels"]["exact"])
"""


def test_one_large_table_at_a_time():
    megabytes, exact_runs = map(int, run_python(FALLING_BACK).split())
    assert exact_runs == 1
    assert megabytes < 2 * 128
