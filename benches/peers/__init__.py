"""What a user would run instead of minrisk: a module for each library, a function for each job.

A function takes a row's input, converts it as its library needs, and returns the call to time.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

PACKAGES = {
    "numpy": "numpy",
    "scipy": "scipy",
    "numba": "numba",
    "jax": "jax",
    "hmmlearn": "hmmlearn",
    "librosa": "librosa",
    "fastchrf": "fastchrf",
    "rapidfuzz": "rapidfuzz",
    "unisson": "unisson",
    "ortools": "ortools",
    "torch": "torch",
    "torchcrf": "pytorch-crf",
    "ufal": "ufal.chu_liu_edmonds",
    "ltp_extension": "ltp-extension",
}
"""Each peer's import name, and the package that has it."""


class Prepared(NamedTuple):
    run: Callable[[], Any]
    convert: Callable[[Any], Any] = lambda answer: answer
    """Lays the answer out like minrisk's. It is not timed."""


def is_installed(peer: str) -> bool:
    """`peer` is an import name, or several joined by "+"."""
    return all(find_spec(name) for name in peer.split("+"))


def prepare(peer: str, function: str, data: Any) -> Prepared:
    """Of several libraries joined by "+", the last one's module holds the function."""
    module = import_module(f".with_{peer.split('+')[-1]}", __name__)
    return getattr(module, function)(data)
