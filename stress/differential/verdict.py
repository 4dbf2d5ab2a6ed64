"""Runs one case on both twins, and says whether they agree.

The fast twin is called under each kernel and vector level. The reference, which takes ten times as
long, checks each outcome that differs in any bit from those before it.
"""

from __future__ import annotations

import pickle
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import minrisk as mr
import numpy as np
from minrisk import _core

from .cases import SETTINGS, Case, generate, path_of

_REFUSALS = (mr.InputError, mr.InfeasibleError)


class Verdict(NamedTuple):
    counted: list[tuple[str, str]]
    """What the case counts towards, each as a heading and a name."""
    problem: str | None


def judge(seed: int, number: int, before_check: Callable[[], None] = lambda: None) -> Verdict:
    """Changes this process's kernel, vector level and number of threads."""
    counted, before = [("decoder", path_of(number))], core_counts()
    setting = ""
    try:
        case = generate(seed, number)
        mr.set_num_threads(case.threads)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.filterwarnings("ignore", ".*ill-formed", UserWarning)
            fast, checked = _repeatable(mr, case), set()
            for kernel, level in SETTINGS:
                setting = f"forced kernel: {kernel}; level: {level}\n"
                _core.force_kernel(kernel)
                _core.cap_simd(level)
                counted += [("forced kernel", kernel or "none"), ("vector level", level)]
                if (bits := _bits(fast)) not in checked:
                    checked.add(bits)
                    before_check()
                    outcome, problem = _compare(case)
                    counted.append(("outcome", outcome))
                    if problem is not None:
                        break
    except KeyboardInterrupt:
        raise
    except BaseException:  # A panic is no Exception.
        problem = traceback.format_exc(limit=-4).rstrip()
    for heading, counts in core_counts().items():
        counted += [(heading, name) for name in counts if counts[name] > before[heading][name]]
    return Verdict(counted, problem and setting + problem)


def core_counts() -> dict[str, dict[str, int]]:
    return {"kernel": _core.kernel_counts(), "guard": _core.guard_counts()}


def _bits(call: Callable[[], Any]) -> bytes:
    try:
        return pickle.dumps(call())
    except _REFUSALS as error:
        return pickle.dumps(_identity(error))


def _compare(case: Case) -> tuple[str, str | None]:
    """How the fast twin ended, and what is wrong with that."""
    args, kwargs, exact_ties = case.call
    fast, reference = (_repeatable(twin, case) for twin in (mr, mr.reference))
    if case.path.count(".") == 2:
        owner = _stream_copy(mr, args[0]) if ".Stream." in case.path else args[0]
        function, args = getattr(owner, case.path.rpartition(".")[2]), args[1:]
    else:
        function = attrgetter(case.path)(mr)
    try:
        report = mr.cross_check(function, *args, max_rows=case.max_rows, **kwargs)
    except _REFUSALS as error:
        return type(error).__name__, _other_refusal(error, reference)
    if not report.ok:
        return "result", repr(report)
    if exact_ties:
        own, expected = (_listed(getattr(out, "action", out)) for out in (fast(), reference()))
        if own != expected:
            return "exact ties", f"a tie goes to {own}, but the reference has {expected}"
    return "exact ties" if exact_ties else "result", None


def _repeatable(twin: Any, case: Case) -> Callable[[], Any]:
    """The case's call on `twin`. A call changes a stream, so each gets a copy of it as it was."""
    function, (args, kwargs, _) = attrgetter(case.path)(twin), case.call
    if ".Stream." not in case.path:
        return partial(function, *args, **kwargs)
    return lambda: function(_stream_copy(twin, args[0]), *args[1:])


def _stream_copy(twin: Any, stream: Any) -> Any:
    copy = object.__new__(twin.chain.Stream)
    copy.__setstate__(stream.__getstate__())
    return copy


def _other_refusal(error: ValueError, reference: Callable[[], Any]) -> str | None:
    try:
        reference()
    except _REFUSALS as expected:
        if _identity(error) == _identity(expected):
            return None
        return f"it raises {error!r}, but the reference raises {expected!r}"
    return f"it raises {error!r}, but the reference gives a result"


def _identity(error: Any) -> tuple[Any, ...]:
    return type(error), getattr(error, "argument", None), error.index


def _listed(action: Any) -> Any:
    return list(map(_listed, action)) if isinstance(action, list) else np.asarray(action).tolist()
