"""Numbers the cases. Each is one input, which is called under every one of the `SETTINGS`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import minrisk as mr
import numpy as np
from common.cases import by_path
from common.draw import Draw, Drawn
from minrisk import _core
from minrisk._inputs import Argument

DECODERS = by_path("draws")
FORCED_KERNELS = [None, *_core.kernel_counts()]
SETTINGS = [(kernel, level) for level in _core.available_simd() for kernel in FORCED_KERNELS]

_ROUND = [path for path, (_, share) in DECODERS.items() for _ in range(share)]


class Case(NamedTuple):
    path: str
    call: Drawn
    threads: int
    max_rows: int

    def __str__(self) -> str:
        arguments = [*map(_shown, self.call.args)]
        arguments += [f"{name}={_shown(value)}" for name, value in self.call.kwargs.items()]
        lines = [f"{self.path}(", *(f"  {text}," for text in arguments), ")"]
        return "\n".join([f"threads: {self.threads}", *lines])


def path_of(number: int) -> str:
    return _ROUND[number % len(_ROUND)]


def numbers(paths: list[str]) -> Iterator[int]:
    """The numbers of the cases of these decoders, without end."""
    return (number for number in count() if path_of(number) in paths)


def generate(seed: int, number: int) -> Case:
    # By the decoder's own count, so that a new structure changes no other's cases.
    path, (rounds, place) = path_of(number), divmod(number, len(_ROUND))
    draw = Draw(f"{seed} {path} {rounds} {place - _ROUND.index(path)}")
    threads = draw.between(1, 3)
    with np.errstate(all="ignore"):
        call = DECODERS[path][0](draw)
    if draw.bad and draw.chance(0.2):
        call = _misshapen(draw, call)
    return Case(path, call, threads, draw.max_rows)


def _misshapen(draw: Draw, call: Drawn) -> Drawn:
    """`call` with one array cropped, or given another axis."""
    arguments = {**dict(enumerate(call.args)), **call.kwargs}
    arrays = [key for key, own in arguments.items() if isinstance(own, np.ndarray) and own.ndim]
    if arrays:
        crops = [np.s_[..., 1:], np.s_[1:], np.s_[..., :0], np.s_[None], np.s_[..., None]]
        key = draw.pick(arrays)
        arguments[key] = arguments[key][draw.pick(crops)]
    return Drawn(tuple(arguments.pop(index) for index in range(len(call.args))), arguments)


def _shown(value: Any) -> str:
    """With every digit, and with the numbers inside an object."""
    if type(value).__name__ == "Posterior":
        inputs = value._inputs._asdict().items()
        shown = (f"\n    {name}={_shown(own)}" for name, own in inputs if own is not None)
        return f"Posterior({','.join(shown)})"
    if isinstance(value, Argument):
        return _shown(value.values)
    if isinstance(value, mr.chain.Stream):
        fields = (value._options._asdict() | value._progress()._asdict()).items()
        shown = (f"\n    {name}={_shown(own)}" for name, own in fields if own is not None)
        return f"Stream({','.join(shown)})"
    if isinstance(value, mr.constraints.Automaton):
        return f"Automaton({value.table.tolist()}, {value.start}, {list(map(int, value.accept))})"
    if isinstance(value, mr.losses.Loss):
        return f"Loss({', '.join(map(_shown, value._blocks))})"
    if isinstance(value, np.ndarray) and value.size <= 1000:
        return f"np.array({value.tolist()}, '{value.dtype}')"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return repr(value)
