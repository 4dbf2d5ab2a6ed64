"""Calls that make one choice per row."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .call import Call
from .draw import AROUND_LANES, Array, Draw, Shape
from .losses import class_loss


def risk(draw: Draw) -> Call:
    return _rows_and_loss(draw, decides=False)


def decode(draw: Draw) -> Call:
    return _rows_and_loss(draw, decides=True)


def masked_argmin(draw: Draw) -> Call:
    batch, width = draw.batch(), draw.pick([1, 2, 3, *AROUND_LANES, 64, 65])
    if draw.large:
        batch, width = draw.pick([((3000,), width), ((70,), 1025), ((2,), 5000), ((20_000,), 16)])
    shape, axis = (*batch, width), _axis(draw, batch)
    values = draw.cast(draw.pick([draw.costs, draw.logits])(shape))
    for special in (np.inf, -np.inf, -0.0):
        if draw.chance(0.25):
            values[draw.flags(shape, draw.pick([0.1, 0.9]))] = special
    options: dict[str, Any] = {"axis": axis, "on_infeasible": draw.on_infeasible()}
    if draw.chance(0.75):
        allowed = draw.allowed((*draw.leading(batch), width))
        if draw.chance(0.3):
            values = np.where(allowed, values, values.dtype.type(np.nan))
        options["allowed"] = draw.stored(_moved(allowed, axis))
    values = draw.spoiled(values, np.nan)
    if draw.chance(0.1):
        # Integers that float64 cannot tell apart.
        base = draw.pick([np.int64(2**62), np.int64(-(2**62)), np.uint64(2**63), np.int32(2**30)])
        values = draw.rng.integers(0, 4, shape).astype(base.dtype) + base
    return Call((draw.stored(_moved(values, axis)),), options)


def marginalize(draw: Draw) -> Call:
    count = draw.pick([600, 5000] if draw.large else AROUND_LANES if draw.medium else [2, 3, 5])
    labels, kind = draw.between(1, 4), draw.kind("probs")
    outputs = draw.rng.integers(labels, size=(count, draw.between(1, 3)))
    probs = draw.given(draw.scores((*draw.batch(), count), kind))
    n_labels = draw.pick([None, labels, labels + 1])
    return Call((draw.given(outputs, -1, labels + 1), probs, n_labels), {"kind": kind})


def allocate(draw: Draw) -> Call:
    batch = (draw.pick([70, 150, 300]),) if draw.large else draw.batch()
    if not (draw.large or draw.medium) and draw.chance(0.5):
        batch = (draw.between(3, 6),)
    rows, truths, kind = math.prod(batch), draw.between(2, 4), draw.kind("probs")
    probs = draw.given(draw.scores((*batch, truths), kind))
    loss, actions = class_loss(draw, batch, truths, draw.between(1, 4), "exact")
    share = rows // actions + 1
    capacity = [None if draw.chance(0.25) else draw.between(0, 2 * share) for _ in range(actions)]
    options: dict[str, Any] = {"kind": kind}
    if draw.chance(0.4):
        limits = (share if most is None else min(most, share) for most in capacity)
        options["minimum"] = [draw.between(0, limit) * draw.chance(0.6) for limit in limits]
    if draw.chance(0.3):
        allowed = draw.allowed((*draw.leading(batch), actions))
        allowed[..., draw.between(0, actions - 1)] |= draw.chance(0.8)
        options["allowed"] = draw.stored(allowed)
    draw.max_rows = max(rows, 1)
    return Call((probs, loss, capacity), options, draw.ties)


def _plain_rows(draw: Draw, decides: bool) -> Call:
    """Many narrow rows of probabilities under one table, which have a kernel of their own."""
    truths = draw.between(2, 13)
    actions = draw.pick([truths, truths, draw.between(1, 13)])
    probs = draw.spoiled(draw.scores((draw.between(120, 200), truths), "probs"))
    draw.max_rows = max(draw.max_rows, 12)
    return Call((probs, draw.costs((actions, truths))), {}, decides and draw.ties)


def _rows_and_loss(draw: Draw, decides: bool) -> Call:
    if draw.medium and draw.chance(0.25):
        return _plain_rows(draw, decides)
    batch, truths, actions = _sizes(draw)
    kind, axis = draw.kind("probs"), _axis(draw, batch)
    if truths == 1 and kind == "logits" and not draw.bad:
        kind = "weights"
    probs = _moved(draw.spoiled(draw.scores((*batch, truths), kind)), axis)
    loss, actions = class_loss(draw, batch, truths, actions, "exact")
    options: dict[str, Any] = {"kind": kind, "axis": axis}
    if decides and draw.chance(0.4):
        allowed = _moved(draw.allowed((*draw.leading(batch), actions)), axis)
        options |= {"allowed": draw.stored(allowed), "on_infeasible": draw.on_infeasible()}
    return Call((draw.stored(probs), loss), options, decides and draw.ties)


def _sizes(draw: Draw) -> tuple[Shape, int, int]:
    """The batch, and the numbers of truths and of actions."""
    if draw.large:
        return draw.pick(
            [
                ((draw.between(500, 5000),), draw.between(2, 10), draw.between(1, 10)),
                ((draw.between(500, 5000),), draw.between(2, 4), draw.between(2, 4)),
                ((draw.between(1, 40),), draw.between(500, 1100), draw.between(1, 5)),
                ((draw.between(1, 40),), draw.between(60, 130), draw.between(60, 130)),
                ((draw.between(256, 400),), draw.between(190, 260), draw.between(190, 260)),
                ((draw.between(1, 8),), draw.pick([4097, 17_000]), 2),
            ]
        )
    if draw.medium and draw.chance(0.5):
        draw.max_rows = draw.max_rows if draw.bad else 3
        return draw.batch(), draw.pick(AROUND_LANES), draw.pick([1, 2, 3, *AROUND_LANES])
    draw.max_rows = max(draw.max_rows, 17)
    return draw.batch(), draw.pick([1, 2, 2, 2, 3, 3, 4, 5, 6]), draw.between(1, 5)


def _axis(draw: Draw, batch: Shape) -> int:
    return draw.between(-len(batch) - 1, len(batch)) if draw.chance(0.2) else -1


def _moved(rows: Array, axis: int) -> Array:
    """`rows` with their last axis at `axis`. One axis alone stands for that one."""
    return rows if axis == -1 or rows.ndim == 1 else np.moveaxis(rows, -1, axis).copy()
