"""Checks a call against the reference. Each structure's `_check` module lists its `CHECKS`."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .. import reference
from .._base import InfeasibleError, InputError, as_count
from .._verify.comparison import Comparison
from ._report import Difference, Report

_CHECKS: dict[str, Callable[..., Comparison]] = {
    path: check
    for module in sorted(Path(__file__).parents[1].glob("*/_check.py"))
    for path, check in import_module(f"minrisk.{module.parent.name}._check").CHECKS.items()
}
"""By public path. Each takes the call's result, and then its arguments by name."""


def cross_check(
    function: Callable[..., Any], *args: Any, max_rows: int = 1000, **kwargs: Any
) -> Report:
    """Run ``function(*args, **kwargs)`` on the whole input, and check it against the reference.

    The reference reads the raw arguments itself, and recomputes the feasibility and the risk of
    each returned action. So a near-tie may fall either way, but a wrong action does not pass.

    Parameters
    ----------
    function : callable
        A decoder of this package, or a bound method of a `Posterior`. What it raises is raised.
    max_rows : int
        The most rows or sequences to check. The sample depends only on the size of the batch,
        and includes the first and the last. The rows of `allocate`, `losses.for_metric` and
        `sets.decode_macro` depend on each other, so they are checked whole, and a larger batch is
        refused.

    Returns
    -------
    Report
        True if all is well, as is its `ok`. It has the number of rows `checked`, their `total`,
        and the `differences`, and prints the first of those.

    Notes
    -----
    Marginals must be within 1e-4 in float32, and 1e-9 in float64. A risk must be within that
    share of its expected absolute loss. An action may fall short of the best by that share of the
    two regrets, which are their risks less the cost that no allowed action avoids. A chain's log
    scores must be within that share of its length plus the absolute scores of the steps on the
    paths concerned. The risk that a row reports, but not its action, may also leave out
    probabilities that underflow. A structure's risk may be off by the smallest normal float64 at
    each position. A random sample must be possible, and not so improbable that a sound sampler
    would hardly ever draw it; the samples' frequencies are not checked.

    Examples
    --------
    >>> probs = np.random.default_rng(0).dirichlet([1, 1], size=5000)
    >>> mr.cross_check(mr.decode, probs, mr.losses.binary(1, 10))
    decode agrees with the reference on 1000 of 5000 rows
    """
    max_rows = as_count(max_rows, "max_rows", least=1)
    path = _public_path(function)
    result = function(*args, **kwargs)
    owner = (function.__self__,) if inspect.ismethod(function) else ()
    arguments = _signature(path).bind(*owner, *args, **kwargs)
    arguments.apply_defaults()
    try:
        comparison = _CHECKS[path](result, **arguments.arguments)
    except InputError as error:
        return Report(path, "row", 0, 0, (Difference(None, _refusal(error)),))
    total = math.prod(comparison.batch)
    if comparison.together is not None and total > max_rows:
        raise InputError.about(
            "max_rows",
            f"is {max_rows}, but the {total} rows of {path} depend on each other, so no sample "
            "can be checked; raise max_rows, or check a smaller batch",
        )
    if comparison.malformed:
        differences = [Difference(None, problem) for problem in comparison.malformed]
        return Report(path, comparison.unit, 0, total, tuple(differences))
    differences = []
    sample = _sample(total, max_rows)
    for number in sample:
        index = tuple(map(int, np.unravel_index(number, comparison.batch)))
        try:
            problem = next(comparison.problems(index), None)
        except (InputError, InfeasibleError) as error:
            problem = _refusal(error)
        if problem is not None:
            differences.append(Difference(index, problem))
    if comparison.together is not None and not differences:
        try:
            differences = [Difference(None, problem) for problem in comparison.together()]
        except InfeasibleError as error:
            differences = [Difference(None, _refusal(error))]
    return Report(path, comparison.unit, len(sample), total, tuple(differences))


@cache
def _signature(path: str) -> inspect.Signature:
    return inspect.signature(attrgetter(path)(reference))


@cache
def _owners(package: ModuleType) -> list[tuple[str, Any, str]]:
    """Each path, with the module or class that holds its function, and its name there."""
    parts = [(path, *path.rpartition(".")[::2]) for path in _CHECKS]
    return [(path, attrgetter(at)(package) if at else package, name) for path, at, name in parts]


def _public_path(function: Any) -> str:
    instance = function.__self__ if inspect.ismethod(function) else None
    unwrapped = inspect.unwrap(function)
    for package in (sys.modules["minrisk"], reference):
        for path, owner, name in _owners(package):
            if isinstance(owner, type):
                if isinstance(instance, owner) and function == getattr(instance, name):
                    return path
            elif (own := getattr(owner, name)) is function or own is unwrapped:
                return path
    raise InputError.about(
        "function",
        f"is {function!r}; pass one of {', '.join(_CHECKS)} (a method bound to its posterior), "
        "followed by its arguments",
    )


def _sample(total: int, size: int) -> list[int]:
    if total <= size:
        return list(range(total))
    # Kernels go wrong at the ends of a batch; even spacing would visit the same lane each time.
    ends = [0, total - 1][:size]
    inner = np.random.default_rng(0).choice(total - 2, size - len(ends), replace=False) + 1
    return sorted([*ends, *inner.tolist()])


def _refusal(error: ValueError) -> str:
    return f"the reference refuses it: {error}"
