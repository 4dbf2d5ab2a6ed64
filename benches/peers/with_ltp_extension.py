"""LTP's Eisner decoder takes a whole batch as one flat list, with a row for each root."""

from __future__ import annotations

import numpy as np
from ltp_extension.algorithms import eisner

from ..data import Data
from . import Prepared


def best_tree(data: Data) -> Prepared:
    batch, _, heads = data.logits.shape
    scores = np.pad(data.logits, [(0, 0), (1, 0), (0, 0)]).ravel().tolist()
    lengths = [heads] * batch
    return Prepared(lambda: eisner(scores, lengths, True))
