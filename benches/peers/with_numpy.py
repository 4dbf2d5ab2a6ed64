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


def spans(data: Data) -> Prepared:
    """BIO spans at equal costs. Those above 1/2 cannot overlap, so no search is needed.

    Nothing is padded: the words come position by position, and longest sentence first.
    """
    sentences = np.repeat(np.arange(len(data.lengths)), data.lengths)
    positions = np.arange(len(sentences)) - (np.cumsum(data.lengths) - data.lengths)[sentences]
    order = np.lexsort((-data.lengths[sentences], positions))
    logits, sentences = data.logits[order].T.copy(), sentences[order]
    counts = np.bincount(positions)
    blocks = [slice(end - count, end) for end, count in zip(counts.cumsum(), counts, strict=True)]
    last = positions[order] + 1 == data.lengths[sentences]
    following = np.where(last, -1, np.arange(len(order)) + counts[positions[order]])
    start, transitions = np.exp(data.log_start)[:, None], np.exp(data.log_transitions)

    def run() -> tuple[NDArray, NDArray]:
        emissions = np.exp(logits - logits.max(0))
        alpha, beta, arriving = np.empty_like(emissions), np.ones_like(emissions), start
        for block, count in zip(blocks, counts, strict=True):
            forward = np.multiply(arriving[:, :count], emissions[:, block], out=alpha[:, block])
            scale = 1 / forward.sum(0)
            forward *= scale
            emissions[:, block] *= scale
            arriving = transitions.T @ forward
        for before, block in zip(blocks[-2::-1], blocks[:0:-1], strict=True):
            onward = transitions @ (emissions[:, block] * beta[:, block])
            beta[:, before.start : before.start + onward.shape[1]] = onward
        opening = alpha[1::2] * beta[1::2]
        risks = np.bincount(sentences, opening.sum(0), len(data.lengths))
        tags = np.zeros(len(order), np.int64)
        kinds, firsts = np.nonzero(opening > 0.5)
        inside, words = 2 * kinds + 2, firsts[None]
        mass = alpha[inside - 1, firsts]
        while len(mass):
            word, after = words[-1], following[words[-1]]
            onward = np.where(after < 0, 0, mass * emissions[inside, after])
            going_on = onward * beta[inside, after]
            ending = mass * beta[inside, word] - going_on
            chosen, alive = ending > 0.5, going_on > 0.5
            tags[words[:, chosen]] = inside[chosen]
            tags[words[0, chosen]] -= 1
            np.subtract.at(risks, sentences[word[chosen]], 2 * ending[chosen] - 1)
            words, inside, mass = np.vstack([words, after])[:, alive], inside[alive], onward[alive]
        return tags, risks

    return Prepared(run, lambda answer: (answer[0][np.argsort(order)], answer[1]))


def padded_spans(data: Data) -> Prepared:
    batch, width, labels = data.padded.shape
    whole = {"logits": data.padded.reshape(-1, labels), "lengths": np.full(batch, width)}
    run, convert = spans(Data(**vars(data) | whole))
    return Prepared(run, lambda answer: (convert(answer)[0][data.real.ravel()], answer[1]))


def arc_marginals(data: Data) -> Prepared:
    """The matrix-tree theorem for a single root (Koo et al. 2007), by a batched inverse."""
    words = np.arange(data.logits.shape[1])

    def run() -> NDArray:
        weights = np.exp(data.logits - data.logits.max(2, keepdims=True))
        weights[:, words, words + 1] = 0
        roots, arcs = weights[:, :, 0], weights[:, :, 1:]
        laplacian = -arcs
        laplacian[:, words, words] = arcs.sum(2)
        laplacian[:, :, 0] = roots
        slopes = np.linalg.inv(laplacian).transpose(0, 2, 1)
        roots *= slopes[:, :, 0]
        slopes[:, :, 0] = 0
        arcs *= slopes[:, words, words, None] - slopes
        return weights

    return Prepared(run)
