"""Every decoder is in a case.py, and has a twin that agrees with it and never leans on it."""

import inspect

import minrisk as mr
import pandas as pd
import pytest
from common.cases import TESTS, by_path, cases
from common.checks import (
    KERNELS,
    PRECISION,
    assert_checks,
    assert_close,
    kernels_used,
    under_kernel,
)
from minrisk._cross_check import _CHECKS

from .calls import all_calls, each

SHARED = {"constraints", "estimate", "reference", "__version__"}
SHARED |= {"InfeasibleError", "InputError", "build_info", "cross_check"}
SHARED |= {"evaluate", "get_num_threads", "set_num_threads"}
SHARED |= {"Allocation", "Budget", "Explanation", "Rule"}
SHARED |= {"FBeta", "Hamming", "Jaccard"}
SHARED |= {"Batched", "ChrF", "Consensus", "fit_weights"}
SHARED |= {"Alignment", "NGram", "Samples", "SpelledAutomaton", "Vocabulary", "lexicon", "pattern"}
SHARED |= set(mr.losses.__all__) - {"for_metric"}


def pairs(fast, reference, prefix=""):
    """The path of every decoder, posterior and method, with its two twins."""
    if inspect.ismodule(fast):
        names = {name for name in fast.__all__ if not name.endswith(("Best", "Decision"))} - SHARED
        assert names == set(reference.__all__)
    else:
        names = {name for name in dir(fast) if not name.startswith("_") or name == "__call__"}
    for name in sorted(names):
        own, other = getattr(fast, name), getattr(reference, name)
        if not inspect.ismodule(own):
            yield prefix + name, own, other
        if not inspect.isfunction(own):
            yield from pairs(own, other, f"{prefix}{name}.")


PAIRS = {path: twins for path, *twins in pairs(mr, mr.reference)}
FUNCTIONS = {path for path, (fast, _) in PAIRS.items() if inspect.isfunction(fast)}
# A stream's calls depend on those before them, so its own tests stand in for the contract.
STATELESS = {path for path in FUNCTIONS if "stream" not in path.lower()}
CHECKED = STATELESS | {path for path in FUNCTIONS if path.startswith("chain.Stream.")}


def test_every_public_decoder_has_an_example_and_a_generator():
    assert set(by_path("draws")) == CHECKED
    assert {call.path for call in all_calls()} == STATELESS


@pytest.mark.parametrize("folder", cases())
def test_a_structure_has_an_oracle_and_calls_for_the_fault_checks(folder):
    case = cases()[folder]
    assert "def test_" in (TESTS / folder / case.enumeration).read_text(encoding="utf-8")
    assert case.workloads and case.endless


@pytest.mark.parametrize("path", PAIRS)
def test_the_twins_have_one_signature_and_two_bodies(path):
    fast, reference = PAIRS[path]
    assert inspect.signature(reference) == inspect.signature(fast)
    assert inspect.isclass(fast) or "_reference" in reference.__code__.co_filename


@each(lambda call: not call.is_random)
def test_the_twins_agree_on_every_kernel_and_level(call, dtype):
    arguments = call.arrays(dtype=dtype)
    expected = call.parts(mr.reference, **arguments)
    for level in mr._core.available_simd():
        mr._core.cap_simd(level)
        for kernel in KERNELS:
            parts = under_kernel(kernel, call.parts, mr, **arguments)
            assert_close(parts, expected, PRECISION[dtype] / 10)


def test_cross_check_covers_every_function():
    assert set(_CHECKS) == CHECKED


@each()
def test_cross_check_passes(call):
    function, arguments = call.bind(mr)
    assert_checks(function, **arguments)


@each()
def test_the_reference_runs_no_kernel(call):
    function, arguments = call.bind(mr.reference)
    fast_posterior = {
        name: own for name, own in call.bind(mr)[1].items() if name in ("post", "posterior")
    }
    with kernels_used() as used:
        function(**arguments)
        function(**arguments | fast_posterior)
    assert not used


def test_the_reference_runs_no_kernel_to_match_columns():
    probs = pd.DataFrame({"b": [0.25], "a": [0.75]})
    with kernels_used() as used:
        mr.reference.chain.decode(probs, mr.losses.zero_one(["a", "b"]))
    assert not used
