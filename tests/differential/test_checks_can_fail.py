"""For every decoder, a generated case fails once a fault is planted in its result."""

import copy
import functools
from itertools import islice
from operator import attrgetter

import minrisk as mr
import numpy as np
import pytest

from stress.differential.cases import DECODERS, numbers
from stress.differential.verdict import judge

ONLY_CHOICES = ("masked_argmin", "chain.Stream.push", "chain.Stream.finish")
SAMPLERS = [path for path in DECODERS if path.endswith(".sample")]
NUMBERS = {"MetricMatrix": "_expected", "Alignment": "_score", "Consensus": "_risk"}


def arrays(result):
    """Each array of a result, as something that can be written to."""
    if isinstance(result, mr.Decision | mr.Best):
        result._action, result._value = writable(result._action), writable(result._value)
        return arrays([*result, getattr(result, "spans", [])])
    if (name := NUMBERS.get(type(result).__name__)) is not None:
        setattr(result, name, np.array(getattr(result, name)))
        return [getattr(result, name)]
    if isinstance(result, list):
        return [array for item in result for array in arrays(item)]
    return [result[field] for field in ("stop", "prob")] if result.dtype.names else [result]


def writable(value):
    return np.array(value) if isinstance(value, np.generic) else value


def wrong_number(array):
    """Ten times the tolerance of float32, in results that are not yet wrong in any other way."""
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            array *= 1.001


def wrong_choice(array):
    if array.dtype.kind != "f":
        array[...] = np.where(array < 0, array, array == 0)


def has_choices(path):
    return path.endswith(
        ("decode", "best", "viterbi", "argmin", "allocate", "top_k", "shortlist", "_samples")
    ) or path in (
        *ONLY_CHOICES,
        "candidates.decode_batch",
        "spans.probabilities",
        "spans.from_tags",
        "sets.decode_macro",
        "masks.decode_labels",
    )


@pytest.mark.parametrize(
    ("path", "fault"),
    [(path, wrong_number) for path in DECODERS if path not in ONLY_CHOICES and path not in SAMPLERS]
    + [(path, wrong_choice) for path in DECODERS if has_choices(path)],
)
def test_a_planted_fault_is_caught(monkeypatch, path, fault):
    real = attrgetter(path)(mr)

    @functools.wraps(real)
    def faulty(*args, **kwargs):
        result = writable(copy.deepcopy(real(*args, **kwargs)))
        for array in arrays(result):
            fault(array)
        return result

    sound = [number for number in islice(numbers([path]), 20) if judge(0, number).problem is None]
    parent, _, name = path.rpartition(".")
    monkeypatch.setattr(attrgetter(parent)(mr) if parent else mr, name, faulty)
    problems = [judge(0, number).problem or "" for number in sound]
    assert sum("differs from the reference" in problem for problem in problems) >= 5, problems


@pytest.mark.parametrize("gap", [50, np.inf])
@pytest.mark.parametrize("path", SAMPLERS)
def test_a_sample_from_another_distribution_is_caught(monkeypatch, path, gap):
    kind = attrgetter(path.removesuffix(".sample"))(mr)
    logits = np.array([[0, -gap, -gap], [-gap, 0, -gap]])
    options = {"kind": "logits"} | (
        {"vocab": mr.ctc.Vocabulary(["_", "a", "b"], blank=0)} if "ctc" in path else {}
    )
    post, flat = kind(logits, **options), kind(np.zeros((2, 3)), **options)
    assert mr.cross_check(post.sample, 20, 0)

    real = kind.sample
    monkeypatch.setattr(kind, "sample", lambda _, *args: real(flat, *args))
    assert "has log-probability" in repr(mr.cross_check(post.sample, 20, 0))
