"""From what a model gives to a posterior."""

from __future__ import annotations

import numpy as np

from ._arrays import Array, as_floats, require
from ._errors import InputError

__all__ = ["from_binary"]


def from_binary(positive: object, *, kind: str = "probs") -> Array:
    """Two-class probabilities from those of class 1 alone.

    Parameters
    ----------
    positive : array-like
        P(class 1), or its log-odds. Every axis is a batch axis, so take ``x[:, 0]`` of a
        model's single output column.
    kind : {"probs", "logits"}
        Which of the two `positive` holds. Log-odds of -inf mean impossible.

    Returns
    -------
    ndarray of shape (..., 2)

    Examples
    --------
    >>> mr.estimate.from_binary([0.25, 1.0])
    array([[0.75, 0.25],
           [0.  , 1.  ]])
    """
    if not isinstance(kind, str) or kind not in ("probs", "logits"):
        raise InputError.about("kind", f"is {kind!r}; use 'probs', or 'logits' for log-odds")
    values = as_floats(positive, "positive")
    if kind == "probs":
        remedy = "a probability lies in [0, 1]; for log-odds, pass kind='logits'"
        require((values >= 0) & (values <= 1), values, "positive", remedy)
        return np.stack([1 - values, values], axis=-1)
    require(values < np.inf, values, "positive", "log-odds must be finite or -inf")
    # Each side is computed by itself, since 1 - p would lose a small probability.
    with np.errstate(under="ignore"):
        both: Array = np.exp(-np.logaddexp(0, np.stack([values, -values], axis=-1)))
    return both
