from __future__ import annotations

import torch

from ..data import Data
from . import Prepared


def decode_images(data: Data) -> Prepared:
    pixels, loss = torch.from_numpy(data.probs).flatten(2), torch.from_numpy(data.loss)
    return Prepared(
        lambda: (loss @ pixels).min(1), lambda least: (least.indices.numpy(), least.values.numpy())
    )
