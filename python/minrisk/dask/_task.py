"""What runs on a worker: one chunk, on one thread, with errors placed in the whole array."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._arrays import Array
from .._errors import InfeasibleError, InputError, in_callers_layout
from .._results import Decision
from .._runtime import get_num_threads, set_num_threads


@dataclass(frozen=True)
class Job:
    """What the chunks of one call share."""

    decoder: Callable[..., Decision]
    shared: dict[str, Any]
    lazy_names: list[str]
    leading: dict[str, tuple[int, ...]]
    moved: int | None


@dataclass(frozen=True)
class Chunk:
    """Where a chunk starts in the batch, and its rows of the arguments that were in memory."""

    starts: list[int]
    held: dict[str, Any]


class _OneThread:
    """Holds minrisk to one thread while any task runs, since Dask runs a task on every core."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks = 0
        self._before = 1

    def __enter__(self) -> None:
        with self._lock:
            if not self._tasks:
                self._before = get_num_threads()
                set_num_threads(1)
            self._tasks += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._tasks -= 1
            if not self._tasks:
                self._restore()

    def after_fork(self) -> None:
        """A child has none of the running tasks, one of which may have held the lock."""
        if self._tasks:
            self._restore()
        self._lock, self._tasks = threading.Lock(), 0

    def _restore(self) -> None:
        # Any other count was set by the user in the meantime.
        if get_num_threads() == 1:
            set_num_threads(self._before)


_ONE_THREAD = _OneThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ONE_THREAD.after_fork)


def run(job: Job, cell: Array, *blocks: Any) -> tuple[Array, Array]:
    chunk: Chunk = cell.item()
    lazy = dict(zip(job.lazy_names, map(_only_block, blocks), strict=True))
    try:
        with _ONE_THREAD:
            action, risk = job.decoder(**job.shared, **chunk.held, **lazy)
    except InputError as error:
        if error.argument is None:
            raise
        index = _shifted(error.index, chunk.starts, job.leading.get(error.argument, ()))
        placed = InputError.about(error.argument, error.problem, index)
        raise in_callers_layout(placed, "probs", len(chunk.starts) + 1, job.moved, None) from None
    except InfeasibleError as error:
        if not error.index:
            raise
        index = _shifted(error.index, chunk.starts, job.leading[job.lazy_names[0]])
        raise InfeasibleError.about(error.unit, error.problem, index) from None
    return action, risk


def pick(pair: tuple[Array, Array], index: int) -> Array:
    return pair[index]


def _only_block(blocks: Any) -> Any:
    """Dask lists the blocks along each of a row's own axes; asked to join them, it copies."""
    while isinstance(blocks, list):
        (blocks,) = blocks
    return blocks


def _shifted(index: tuple[Any, ...], starts: list[int], leading: tuple[int, ...]) -> list[Any]:
    """An index into a chunk of an argument, as one into all of it."""
    whole = list(index)
    for axis, size in enumerate(leading[: len(index)]):
        if size > 1:
            whole[axis] += starts[axis]
    return whole
