import os
from pathlib import Path

import minrisk as mr
import pytest
from hypothesis import HealthCheck, settings
from minrisk import _core

pytest.register_assert_rewrite("common")
from common.checks import KERNELS  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")

LEVELS = ["baseline", "avx2", "avx512"]


def pytest_terminal_summary(terminalreporter):
    missing = [level for level in LEVELS if level not in _core.available_simd()]
    if missing:
        terminalreporter.write_line(f"vector levels not run, as this CPU lacks them: {missing}")


@pytest.fixture(autouse=True)
def restore_settings():
    threads, level = mr.get_num_threads(), _core.simd()
    yield
    mr.set_num_threads(threads)
    _core.cap_simd(level)
    _core.force_kernel(None)


@pytest.fixture(params=[mr, mr.reference], ids=["fast", "reference"])
def twin(request):
    return request.param


@pytest.fixture(params=KERNELS, ids=lambda kernel: kernel or "chosen")
def kernel(request):
    _core.force_kernel(request.param)
    return request.param


@pytest.fixture(params=LEVELS)
def level(request):
    if request.param not in _core.available_simd():
        pytest.skip(f"this CPU lacks {request.param}")
    _core.cap_simd(request.param)
    return request.param


@pytest.fixture(params=[*KERNELS, "reference"], ids=lambda name: name or "chosen")
def engine(request):
    """The reference, and the fast twin under each of its kernels."""
    if request.param == "reference":
        return mr.reference
    _core.force_kernel(request.param)
    return mr


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("MINRISK_DATA"):
        pytest.skip("the real posteriors are absent; set MINRISK_DATA to their folder")
    return Path(os.environ["MINRISK_DATA"])
