from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..data import Data
from . import Prepared


def least(risks: NDArray) -> tuple[NDArray, NDArray]:
    action = risks.argmin(1)
    return action, np.take_along_axis(risks, action[:, None], 1)[:, 0]


def risk(data: Data) -> Prepared:
    return Prepared(lambda: data.probs @ data.loss.T)


def decode(data: Data) -> Prepared:
    return Prepared(lambda: least(data.probs @ data.loss.T))


def decode_images(data: Data) -> Prepared:
    pixels = data.probs.reshape(*data.probs.shape[:2], -1)
    return Prepared(lambda: least(data.loss @ pixels))


def decode_per_row(data: Data) -> Prepared:
    return Prepared(lambda: least(np.einsum("nak,nk->na", data.loss, data.probs)))


def masked_argmin(data: Data) -> Prepared:
    return Prepared(lambda: np.where(data.allowed, data.values, np.inf).argmin(1))


def marginals(data: Data) -> Prepared:
    return Prepared(lambda: forward_backward(data).transpose(2, 0, 1))


def forward_backward(data: Data) -> NDArray:
    """Rescaled marginals as (T, K, B): numpy reduces a short last axis slowly."""
    batch, steps, labels = data.logits.shape
    transitions = np.exp(data.log_transitions)
    emissions = np.empty((steps, labels, batch), data.logits.dtype)
    result = np.empty_like(emissions)
    alpha = np.exp(data.log_start)[:, None]
    for step, (emission, forward) in enumerate(zip(emissions, result, strict=True)):
        emission[...] = data.logits[:, step].T
        emission -= emission.max(0)
        np.exp(emission, out=emission)
        np.multiply(alpha, emission, out=forward)
        scale = 1 / forward.sum(0)
        forward *= scale
        emission *= scale
        alpha = transitions.T @ forward
    beta = np.ones_like(alpha)
    for step in range(steps - 1, 0, -1):
        beta *= emissions[step]
        beta = transitions @ beta
        result[step - 1] *= beta
    return result
