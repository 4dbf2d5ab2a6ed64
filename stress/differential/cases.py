"""Numbers the cases. Each is one call, with the settings that it runs under."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

import minrisk as mr
import numpy as np
from minrisk import _core

from . import candidates, chain, flat, sets, spans, trees
from .call import Call
from .draw import Draw

DECODERS: dict[str, tuple[Callable[[Draw], Call], int]] = {
    "risk": (flat.risk, 10),
    "decode": (flat.decode, 16),
    "masked_argmin": (flat.masked_argmin, 6),
    "marginalize": (flat.marginalize, 2),
    "allocate": (flat.allocate, 3),
    "chain.viterbi": (chain.viterbi, 6),
    "chain.decode": (chain.decode, 9),
    "chain.risk": (chain.risk, 2),
    "chain.Posterior.best": (chain.best, 3),
    "chain.Posterior.marginals": (chain.marginals, 7),
    "chain.Posterior.pair_marginals": (chain.marginals, 2),
    "chain.Posterior.top_k": (chain.top_k, 2),
    "chain.Posterior.log_partition": (chain.log_partition, 3),
    "chain.Posterior.log_prob": (chain.log_prob, 2),
    "spans.probabilities": (spans.probabilities, 2),
    "spans.decode": (spans.decode, 3),
    "spans.from_tags": (spans.from_tags, 1),
    "sets.decode": (sets.decode, 4),
    "sets.risk": (sets.risk, 2),
    "sets.decode_samples": (sets.decode_samples, 2),
    "sets.shortlist": (sets.shortlist, 1),
    "trees.decode": (trees.decode, 2),
    "trees.Posterior.best": (trees.best, 2),
    "trees.Posterior.marginals": (trees.marginals, 2),
    "trees.Posterior.log_partition": (trees.log_partition, 1),
    "trees.Posterior.log_prob": (trees.log_prob, 1),
    "candidates.risk": (candidates.risk, 2),
    "candidates.decode": (candidates.decode, 1),
    "candidates.decode_batch": (candidates.decode_batch, 1),
}
"""By public path: the generator, and its number of cases in each round."""
FORCED_KERNELS = [None, *_core.kernel_counts()]

_ROUND = [path for path, (_, share) in DECODERS.items() for _ in range(share)]


class Case(NamedTuple):
    path: str
    call: Call
    kernel: str | None
    level: str
    threads: int
    max_rows: int

    def __str__(self) -> str:
        arguments = [*map(_shown, self.call.args)]
        arguments += [f"{name}={_shown(value)}" for name, value in self.call.kwargs.items()]
        settings = f"forced kernel: {self.kernel}; level: {self.level}; threads: {self.threads}"
        return "\n".join([settings, f"{self.path}(", *(f"  {text}," for text in arguments), ")"])


def path_of(number: int) -> str:
    return _ROUND[number % len(_ROUND)]


def numbers(paths: list[str]) -> Iterator[int]:
    """The numbers of the cases of these decoders, without end."""
    return (number for number in count() if path_of(number) in paths)


def generate(seed: int, number: int) -> Case:
    draw, path = Draw(seed, number), path_of(number)
    kernel = draw.pick([None, "across", *FORCED_KERNELS])
    level, threads = draw.pick(_core.available_simd()), draw.between(1, 3)
    with np.errstate(all="ignore"):
        call = DECODERS[path][0](draw)
    if draw.bad and draw.chance(0.2):
        call = _misshapen(draw, call)
    return Case(path, call, kernel, level, threads, draw.max_rows)


def _misshapen(draw: Draw, call: Call) -> Call:
    """`call` with one array cropped, or given another axis."""
    arguments = {**dict(enumerate(call.args)), **call.kwargs}
    arrays = [key for key, own in arguments.items() if isinstance(own, np.ndarray) and own.ndim]
    if arrays:
        crops = [np.s_[..., 1:], np.s_[1:], np.s_[..., :0], np.s_[None], np.s_[..., None]]
        key = draw.pick(arrays)
        arguments[key] = arguments[key][draw.pick(crops)]
    return Call(tuple(arguments.pop(index) for index in range(len(call.args))), arguments)


def _shown(value: Any) -> str:
    """With every digit, and with the numbers inside an object."""
    if isinstance(value, mr.chain.Posterior | mr.trees.Posterior):
        inputs = value._inputs._asdict().items()
        shown = (f"\n    {name}={_shown(own)}" for name, own in inputs if own is not None)
        return f"Posterior({','.join(shown)})"
    if isinstance(value, mr.constraints.Automaton):
        return f"Automaton({value.table.tolist()}, {value.start}, {list(map(int, value.accept))})"
    if isinstance(value, mr.losses.Loss):
        return f"Loss({', '.join(map(_shown, value._blocks))})"
    if isinstance(value, np.ndarray) and value.size <= 1000:
        return f"np.array({value.tolist()}, '{value.dtype}')"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return repr(value)
