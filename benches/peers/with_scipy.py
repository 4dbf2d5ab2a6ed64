from __future__ import annotations

from scipy.special import softmax

from ..data import Data
from . import Prepared
from .with_numpy import least


def decode_logits(data: Data) -> Prepared:
    return Prepared(lambda: least(softmax(data.logits, axis=1) @ data.loss.T))
