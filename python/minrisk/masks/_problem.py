"""The shapes and names of the arguments, checked and put as the core takes them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._base import CLIP, Array, InputError, Shape, as_count
from .._inputs import (
    Argument,
    as_mask,
    check_kind,
    check_leading_axes,
    check_row_order,
    is_of,
    require,
    with_rows,
)
from ..sets._losses import FBeta, Jaccard
from ._axes import refuse_distributions_along_rows, refuse_narrow_maps
from ._results import MaskDecision

# The core numbers a pixel's class in 16 bits.
_MOST_CLASSES = 2**16


class Maps(NamedTuple):
    """The core reads it by name."""

    probs: Array
    kind: str
    spatial: int
    valid: Array | None
    """With the axes of the action, each of which is whole or has length 1."""
    present: Array | None
    """Checked and clipped, with no axes or one for each that counts the maps."""
    beta: float | None
    """Only F-beta has one."""
    empty: float


class Problem:
    """One call. With `has_classes`, an image has a map for each class; without, it is one map."""

    __slots__ = ("_source", "batch", "has_classes", "image", "maps", "names")

    def __init__(
        self,
        probs: object,
        loss: object,
        spatial: object,
        present: object,
        valid: object,
        kind: str,
        *,
        has_classes: bool,
    ) -> None:
        if not isinstance(loss, FBeta | Jaccard):
            raise InputError.about(
                "loss", f"is {loss!r}; pass minrisk.sets.FBeta() for Dice, or Jaccard() for IoU"
            )
        self._source = _read_images(probs)
        values = self._source.for_core()
        axes = check_shape(values.shape, spatial, kind, has_classes)
        check_dtype(getattr(self._source.values, "dtype", None), kind)
        if kind == "probs" and not has_classes:
            refuse_distributions_along_rows(values, axes)
        self.has_classes = has_classes
        self.batch: Shape = values.shape[: values.ndim - axes - has_classes]
        self.image: Shape = values.shape[-axes:]
        self.names = self._source.names(-axes - 1) if has_classes else None
        self.maps = Maps(
            values,
            kind,
            axes,
            None if valid is None else self._valid(valid),
            None if present is None else self._present(present, values.shape[:-axes]),
            loss.beta if isinstance(loss, FBeta) else None,
            loss.empty,
        )

    def decision(self, action: Array, risk: Any, gap: Any, threshold: Any) -> MaskDecision:
        count = self.maps.probs.shape[len(self.batch) if self.has_classes else -1]
        decision = MaskDecision(action, risk, gap, threshold, count, self.names)
        return with_rows(
            decision, self._source, len(self.image) + self.has_classes, class_axis=None
        )

    def _valid(self, value: object) -> Array:
        given = Argument(value, "valid")
        array = as_mask(given.array(), "valid")
        leading = array.shape[: -len(self.image)]
        if array.shape[len(leading) :] != self.image:
            raise InputError.about(
                "valid", f"has shape {array.shape}; its last axes must be a map's, {self.image}"
            )
        if leading and len(leading) != len(self.batch):
            remedy = "add an axis of 1 for the classes, as in valid[:, None]"
            if len(leading) > len(self.batch):
                remedy = "drop any axis of classes"
            raise InputError.about(
                "valid",
                f"has shape {array.shape}; give it {self.image}, or {self.batch + self.image} "
                f"({remedy})",
            )
        check_leading_axes(leading, self.batch, "valid")
        self._check_rows(given, len(self.image))
        for axis in range(-len(self.image), 0) if given.axes else ():
            given.check_names(self._source.names(axis), "probs", axis)
        return array if leading else array[(None,) * len(self.batch)]

    def _present(self, value: object, by_map: Shape) -> Array:
        given = Argument(value, "present")
        array = given.floats().astype(np.float64)
        if self.has_classes and array.ndim:
            if array.shape[-1] != by_map[-1]:
                raise InputError.about(
                    "present",
                    f"has shape {array.shape}; give it an entry for each of the {by_map[-1]} "
                    "classes",
                )
            given.check_names(self.names, "the classes")
        leading = array.shape[:-1] if self.has_classes else array.shape
        check_leading_axes(leading, self.batch, "present")
        self._check_rows(given, int(self.has_classes))
        remedy = "pass a probability from 0 to 1, also with kind='logits'"
        require((array >= -CLIP) & (array <= 1 + CLIP), array, "present", remedy)
        clipped = np.asarray(array.clip(0, 1))
        return clipped.reshape((1,) * (len(by_map) - array.ndim) + array.shape)

    def _check_rows(self, given: Argument, own_axes: int) -> None:
        check_row_order((self._source, len(self.image) + self.has_classes), (given, own_axes))


def _read_images(probs: object) -> Argument:
    if is_of(probs, "numpy.ma", "MaskedArray"):
        raise InputError.about(
            "probs",
            "is a masked array, whose mask would be lost; pass its .data, and the pixels that "
            "count as valid=",
        )
    given = Argument(probs, "probs")
    if isinstance(given.values, list | tuple):
        shapes = {item.shape for item in given.values if isinstance(item, np.ndarray)}
        if len(shapes) > 1:
            raise InputError.about(
                "probs",
                f"has images of {len(shapes)} shapes; call once for each, or pad them to one shape "
                "and pass valid=",
            )
    return given


def check_shape(shape: Shape, spatial: object, kind: str, has_classes: bool) -> int:
    """`spatial` as a number of axes, which an input of this `shape` and `kind` must have."""
    (check_kind if has_classes else check_chance_kind)(kind)
    axes = as_count(spatial, "spatial", least=1)
    if len(shape) < axes + has_classes:
        needed = "an axis of classes, and after it " if has_classes else ""
        raise InputError.about(
            "spatial",
            f"is {axes}, but probs has shape {shape}; it needs {needed}that many axes of pixels",
        )
    if 0 in shape[-axes - has_classes :]:
        lacked = "pixel" if 0 in shape[-axes:] else "class"
        raise InputError.about("probs", f"has shape {shape}; give an image at least one {lacked}")
    if has_classes and shape[-axes - 1] > _MOST_CLASSES:
        problem = f"has over {_MOST_CLASSES} classes; check spatial=, and the axes' order"
        raise InputError.about("probs", problem)
    if has_classes and kind == "logits" and shape[-axes - 1] == 1:
        raise InputError.about(
            "probs",
            f"has shape {shape}, so one class, which always has probability 1; for the log-odds "
            "of one class against the background, use masks.decode",
        )
    # A distribution on the wrong axis shows in its sums.
    if kind != "probs" or not has_classes:
        refuse_narrow_maps(shape, axes, has_classes)
    return axes


def check_dtype(dtype: Any, kind: str) -> None:
    if kind == "logits" and getattr(dtype, "kind", None) in ("u", "b"):
        raise InputError.about(
            "probs",
            f"is {dtype}, which cannot hold logits; scale it to probabilities, as by dividing by "
            "255, and leave kind= out",
        )


def check_chance_kind(kind: object) -> None:
    if not isinstance(kind, str) or kind not in ("probs", "logits"):
        raise InputError.about(
            "kind",
            f"is {kind!r}; each pixel needs a probability of its own, so use 'probs', or 'logits' "
            "for log-odds",
        )
