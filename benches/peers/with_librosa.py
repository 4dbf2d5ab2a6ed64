from __future__ import annotations

import librosa
import numpy as np

from ..data import Data
from . import Prepared


def viterbi(data: Data) -> Prepared:
    likelihoods = np.exp(data.logits - data.logits.max(-1, keepdims=True)).swapaxes(-1, -2)
    transitions = data.transitions
    sparse = {} if transitions.all() else {"transition_min_prob": _under_every(transitions)}
    return Prepared(
        lambda: librosa.sequence.viterbi(likelihoods, transitions, **sparse),
        lambda paths: (paths, None),
    )


def _under_every(weights: np.ndarray) -> float:
    return float(weights[weights > 0].min()) / 2
