from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from ..data import Data
from . import Prepared


def wer_risks(data: Data) -> Prepared:
    def run() -> NDArray:
        words = [text.split() for text in data.texts]
        shares = 1 / (np.array([max(len(truth), 1) for truth in words]) * len(words))
        return cdist(words, words, scorer=Levenshtein.distance) @ shares

    return Prepared(run)
