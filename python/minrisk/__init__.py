"""Turn a model's probabilities into the decision of least expected loss."""

from . import (
    candidates,
    chain,
    constraints,
    estimate,
    evaluate,
    losses,
    reference,
    sets,
    spans,
    trees,
)
from ._allocate import allocate
from ._core import __version__
from ._cross_check import cross_check
from ._errors import InfeasibleError, InputError
from ._flat import decode, marginalize, masked_argmin, risk
from ._results import Best, Decision
from ._runtime import build_info, get_num_threads, set_num_threads
from ._runtime import configure_from_environment as _configure_from_environment

__all__ = [
    "Best",
    "Decision",
    "InfeasibleError",
    "InputError",
    "__version__",
    "allocate",
    "build_info",
    "candidates",
    "chain",
    "constraints",
    "cross_check",
    "decode",
    "estimate",
    "evaluate",
    "get_num_threads",
    "losses",
    "marginalize",
    "masked_argmin",
    "reference",
    "risk",
    "set_num_threads",
    "sets",
    "spans",
    "trees",
]

_configure_from_environment()
