"""ufal.chu_liu_edmonds takes one float64 sentence a call, with a row for the root."""

from __future__ import annotations

import numpy as np
from ufal.chu_liu_edmonds import chu_liu_edmonds

from ..data import Data
from . import Prepared


def best_tree(data: Data) -> Prepared:
    squares = np.pad(data.logits.astype(np.float64), [(0, 0), (1, 0), (0, 0)])
    sentences = list(squares)
    return Prepared(
        lambda: [chu_liu_edmonds(sentence) for sentence in sentences],
        lambda answers: [heads[1:] for heads, _ in answers],
    )
