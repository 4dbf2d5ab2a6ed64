"""The reference mirrors the fast API, and never leans on it."""

import inspect

import minrisk as mr
import numpy as np
import pytest
from common.checks import kernels_used
from minrisk._cross_check import _CHECKS

SHARED = {"constraints", "estimate", "losses", "reference", "Best", "Decision", "__version__"}
SHARED |= {"InfeasibleError", "InputError", "build_info", "cross_check"}
SHARED |= {"evaluate", "get_num_threads", "set_num_threads"}
SHARED |= {"FBeta", "Hamming", "Jaccard", "LabeledBest", "LabeledDecision", "SpanDecision"}


def pairs(fast, reference, prefix=""):
    """The path of every decoder, posterior and method, with its two twins."""
    if inspect.ismodule(fast):
        names = set(fast.__all__) - SHARED
        assert names == set(reference.__all__)
    else:
        names = {name for name in vars(fast) if not name.startswith("_")}
    for name in sorted(names):
        own, other = getattr(fast, name), getattr(reference, name)
        if not inspect.ismodule(own):
            yield prefix + name, own, other
        if not inspect.isfunction(own):
            yield from pairs(own, other, f"{prefix}{name}.")


PAIRS = {path: twins for path, *twins in pairs(mr, mr.reference)}


@pytest.mark.parametrize("path", PAIRS)
def test_the_twins_have_one_signature_and_two_bodies(path):
    fast, reference = PAIRS[path]
    assert inspect.signature(reference) == inspect.signature(fast)
    assert reference.__module__.startswith("minrisk.reference")


def test_cross_check_covers_every_function():
    functions = {path for path, (fast, _) in PAIRS.items() if inspect.isfunction(fast)}
    assert set(_CHECKS) == functions - {"chain.Posterior.sample"}


def test_the_reference_runs_no_kernel():
    probs, reference = np.eye(2), mr.reference
    with kernels_used() as used:
        reference.decode(probs, reference.risk(probs, "exact"))
        reference.masked_argmin(reference.marginalize([[0], [1]], probs))
        post = reference.chain.Posterior(probs)
        post.marginals(), post.log_partition(), post.log_prob(post.best().action)
        reference.chain.risk(post, reference.chain.viterbi(probs).action, "hamming")
        reference.chain.decode(mr.chain.Posterior(probs), "hamming")
        post.pair_marginals(), post.log_prob(post.top_k(2).action), post.sample(2)
        reference.spans.probabilities(post, ["O", "B"]), reference.spans.decode(post, ["O", "B"])
    assert not used
