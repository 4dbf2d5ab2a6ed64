from __future__ import annotations

import torch
from torchcrf import CRF

from ..data import Data
from . import Prepared


def viterbi(data: Data) -> Prepared:
    crf = CRF(len(data.log_start)).requires_grad_(False)
    crf.start_transitions.copy_(torch.from_numpy(data.log_start))
    crf.transitions.copy_(torch.from_numpy(data.log_transitions))
    crf.end_transitions.zero_()
    logits = torch.from_numpy(data.logits.swapaxes(0, 1).copy())
    mask = torch.ones(logits.shape[:2], dtype=torch.bool)
    return Prepared(lambda: crf.decode(logits, mask), lambda paths: (paths, None))
