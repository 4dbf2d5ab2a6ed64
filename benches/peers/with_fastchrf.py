from __future__ import annotations

import numpy as np
from fastchrf import pairwise_chrf

from ..data import Data
from . import Prepared


def chrf_risks(data: Data) -> Prepared:
    return Prepared(
        lambda: pairwise_chrf([data.texts], [data.texts]),
        lambda scores: 1 - np.mean(scores[0], axis=1) / 100,
    )
