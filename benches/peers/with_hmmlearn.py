"""hmmlearn's compiled routines, without the model classes around them. They need float64."""

from __future__ import annotations

import numpy as np
from hmmlearn import _hmmc
from numpy.typing import NDArray

from ..data import Data
from . import Prepared


def viterbi(data: Data) -> Prepared:
    start, transitions, logits = _in_float64(data)
    return Prepared(
        lambda: [_hmmc.viterbi(start, transitions, sequence) for sequence in logits],
        lambda answers: ([path for _, path in answers], [score for score, _ in answers]),
    )


def marginals(data: Data) -> Prepared:
    start, transitions, logits = _in_float64(data)

    def run() -> NDArray:
        result = np.exp(logits)
        for sequence in result:
            _, alpha, scales = _hmmc.forward_scaling(start, transitions, sequence)
            beta = _hmmc.backward_scaling(start, transitions, sequence, scales)
            np.multiply(alpha, beta / scales[:, None], out=sequence)
        return result

    return Prepared(run)


def _in_float64(data: Data) -> list[NDArray]:
    arrays = (np.exp(data.log_start), data.transitions, data.logits)
    return [array.astype(np.float64) for array in arrays]
