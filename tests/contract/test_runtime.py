"""Threads, vector levels, the environment, fork and Ctrl-C."""

import os
from concurrent.futures import ThreadPoolExecutor

import minrisk as mr
import numpy as np
import pytest
from common import generators as make
from common.checks import assert_identical, refused, run_python

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def test_the_thread_count_can_be_set():
    mr.set_num_threads(np.int64(3))
    assert mr.get_num_threads() == mr.build_info()["threads"] == 3
    for bad in (0, -1, 1.5, True, None):
        with refused("n"):
            mr.set_num_threads(bad)
    assert mr.get_num_threads() == 3


def test_build_info_reports_the_level(level):
    info = mr.build_info()
    assert (info["simd"], info["version"]) == (level, mr.__version__)
    assert level in info["simd_available"]


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"MINRISK_NUM_THREADS": "5", "OMP_NUM_THREADS": "7"}, 5),
        ({"MINRISK_NUM_THREADS": "", "OMP_NUM_THREADS": "7,2"}, 7),
        ({"OMP_NUM_THREADS": "many"}, mr._core.available_cpus()),
        ({}, mr._core.available_cpus()),
    ],
)
def test_threads_from_the_environment(environment, expected):
    code = "import minrisk; print(minrisk.get_num_threads())"
    assert run_python(code, **environment) == str(expected)


def test_the_environment_caps_the_level_and_never_raises_it():
    code = "import minrisk; print(minrisk.build_info()['simd'])"
    assert run_python(code, MINRISK_SIMD="baseline") == "baseline"
    assert run_python(code, MINRISK_SIMD="avx512") == mr.build_info()["simd_available"][-1]


@pytest.mark.parametrize("name", ["MINRISK_SIMD", "MINRISK_NUM_THREADS"])
def test_a_bad_setting_is_named(name):
    code = """
        try:
            import minrisk
        except ValueError as error:
            print(error.argument)
    """
    assert run_python(code, **{name: "fast"}) == name


def test_importing_brings_in_nothing_but_numpy():
    code = """
        import sys, numpy
        before = set(sys.modules)
        import minrisk
        added = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(sorted(added - sys.stdlib_module_names - {"numpy"}))
    """
    assert run_python(code) == "['minrisk']"


def test_python_threads_may_call_at_once():
    rng = np.random.default_rng(0)
    probs, loss = make.scores(rng, (300, 100, 9), dtype="float32"), make.costs(rng, 9, 9)
    post = mr.chain.Posterior(probs, make.scores(rng, (9, 9)))

    def both(_):
        return [mr.decode(probs, loss), mr.chain.decode(post, loss)]

    mr.set_num_threads(2)
    with ThreadPoolExecutor(4) as pool:
        assert_identical(list(pool.map(both, range(8))), [both(0)] * 8)


@posix
def test_a_forked_child_can_use_threads():
    code = """
        import os, signal
        import numpy as np, minrisk as mr

        rng = np.random.default_rng(0)
        logits, loss = rng.normal(size=(500, 200, 20)), rng.random((20, 20))

        def total():
            path = mr.chain.viterbi(logits, loss, kind="logits", transition_kind="logits").action
            return path.sum() + mr.decode(logits, loss, kind="logits").action.sum()

        expected = total()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int(total() != expected))
        print(os.wait()[1], total() == expected)
    """
    assert run_python(code, MINRISK_NUM_THREADS="3") == "0 True"


@posix
@pytest.mark.parametrize("threads", ["1", "3"])
def test_ctrl_c_stops_a_call_that_would_take_many_minutes(threads):
    """The signal comes from another Python thread, which runs only if the GIL is released."""
    code = """
        import os, signal, threading
        import numpy as np, minrisk as mr

        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        table = rng.dirichlet(np.ones(2000), 2000)
        rows = np.broadcast_to(np.float32(1 / 2000), (20_000_000, 2000))
        wide = np.broadcast_to(np.float32(1), (4_000_000, 4_000_000))
        one = mr.chain.Posterior(rows[:200_000], table)
        many = mr.chain.Posterior(rows.reshape(-1, 20, 2000), table)
        for call in (
            lambda: mr.decode(rows, table),
            lambda: mr.masked_argmin(wide),
            one.log_partition,
            many.best,
            lambda: mr.chain.decode(many, "hamming"),
        ):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call()
            except KeyboardInterrupt:
                print("stopped", end=" ")
        print(mr.decode([0.25, 0.75], "exact").action)
    """
    assert run_python(code, MINRISK_NUM_THREADS=threads) == "stopped " * 5 + "1"


def test_the_reference_and_cross_check_load_on_first_use():
    code = """
        import sys, minrisk as mr
        print(any("reference" in name or "cross_check" in name for name in sys.modules))
        print({"reference", "cross_check"} <= set(dir(mr)), hasattr(mr, "no_such_name"))
        print(mr.reference.decode([0, 1], "exact").action)
        from minrisk import *
        print(cross_check(decode, [0, 1], "exact").ok)
    """
    assert run_python(code).split() == ["False", "True", "False", "1", "True"]
