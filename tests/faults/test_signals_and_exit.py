"""A real Ctrl-C, a signal handler that calls back in, and leaving while a call still runs."""

import os
import platform
import subprocess
import sys

import pytest
from common.checks import run_python

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

ENDLESS = """
import os, signal, threading, time
import numpy as np, minrisk as mr

def endless():
    mr.masked_argmin(np.broadcast_to(np.float32(1), (4_000_000, 4_000_000)))
"""


@pytest.mark.parametrize("threads", ["1", "3"])
def test_ctrl_c(threads):
    """The signal comes from another Python thread, which runs only if the GIL is released."""
    code = """
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    endless()
except KeyboardInterrupt:
    print(mr.decode([0.25, 0.75], "exact").action)
"""
    assert run_python(ENDLESS + code, MINRISK_NUM_THREADS=threads) == "1"


def test_a_handler_may_decode_and_raise_its_own_error():
    code = """
def handler(*_):
    raise TimeoutError(mr.decode([0.25, 0.75], "exact").action)

signal.signal(signal.SIGALRM, handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    endless()
except TimeoutError as error:
    print(error)
"""
    assert run_python(ENDLESS + code, MINRISK_NUM_THREADS="2") == "1"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="registers an exit function")
def test_python_may_exit_while_a_daemon_thread_is_in_a_call():
    """The process lingers after Python has shut down, as it does with large libraries loaded."""
    code = """
import ctypes
libc = ctypes.CDLL(None)
getattr(libc, "__cxa_atexit")(libc.usleep, ctypes.c_void_p(300_000), None)
threading.Thread(target=endless, daemon=True).start()
time.sleep(0.01)
"""
    done = subprocess.run([sys.executable, "-c", ENDLESS + code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
