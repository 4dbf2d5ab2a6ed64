"""Plain loops. They may reorder sums, which lets them vectorise, but they keep infinities."""

from __future__ import annotations

import numba
import numpy as np
from numpy.typing import NDArray

from ..data import Data
from . import Prepared
from .with_numpy import forward_backward

FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
compiled = numba.njit(cache=True, fastmath=FAST_MATH, error_model="numpy")
inlined = numba.njit(inline="always")
ZERO, INF = np.float32(0), np.float32(np.inf)
Pair = tuple[NDArray, NDArray]


def decode(data: Data) -> Prepared:
    return Prepared(lambda: _decode(data.probs, data.loss))


def decode_logits(data: Data) -> Prepared:
    return Prepared(lambda: _decode_logits(data.logits, data.loss))


def decode_per_row(data: Data) -> Prepared:
    return Prepared(lambda: _decode_per_row(data.probs, data.loss))


def masked_argmin(data: Data) -> Prepared:
    return Prepared(lambda: _masked_argmin(data.values, data.allowed))


def viterbi(data: Data) -> Prepared:
    rows = data.logits.reshape(-1, data.logits.shape[-1])
    lengths, start, into = data.lengths, data.log_start, data.log_transitions.T.copy()
    return Prepared(lambda: _viterbi(rows, lengths, start, into))


def chain_decode(data: Data) -> Prepared:
    """numpy's marginals and product, then the best legal path over the negated risks."""
    into = np.where(np.isfinite(data.log_transitions.T), ZERO, -INF).copy()
    gain = np.ascontiguousarray(-data.loss.T)

    def run() -> Pair:
        gains = forward_backward(data).transpose(2, 0, 1).reshape(-1, len(gain)) @ gain
        paths, scores = _viterbi(gains, data.lengths, data.log_start, into)
        return paths, -scores

    return Prepared(run)


def viterbi_with_duration(data: Data) -> Prepared:
    """State (label, n) is the n-th position of a run; the last n also stands for later ones."""
    state = np.arange(len(data.log_start) * data.duration).reshape(-1, data.duration)
    edges = [(a, a + 1) for a in state[:, :-1].flat] + [(a, a) for a in state[:, -1]]
    edges += [(a[-1], b[0]) for a in state for b in state if a[0] != b[0]]
    source, target = np.array(edges, np.uint32).T.copy()
    label, place = np.divmod(state.ravel().astype(np.uint32), data.duration)
    weight = data.log_transitions[label[source], label[target]]
    start = np.where(place == 0, ZERO, -INF)
    end = np.where(place == data.duration - 1, ZERO, -INF)
    return Prepared(lambda: _viterbi_edges(data.logits, label, source, target, weight, start, end))


@inlined
def _least_risk(probs: NDArray, loss: NDArray) -> tuple[int, float]:
    best, least = 0, INF
    for action in range(loss.shape[0]):
        risk = ZERO
        for truth in range(loss.shape[1]):
            risk += loss[action, truth] * probs[truth]
        if risk < least:
            best, least = action, risk
    return best, least


@compiled
def _decode(probs: NDArray, loss: NDArray) -> Pair:
    actions, risks = np.empty(len(probs), np.int64), np.empty(len(probs), np.float32)
    for row in range(len(probs)):
        actions[row], risks[row] = _least_risk(probs[row], loss)
    return actions, risks


@compiled
def _decode_per_row(probs: NDArray, losses: NDArray) -> Pair:
    actions, risks = np.empty(len(probs), np.int64), np.empty(len(probs), np.float32)
    for row in range(len(probs)):
        actions[row], risks[row] = _least_risk(probs[row], losses[row])
    return actions, risks


@compiled
def _decode_logits(logits: NDArray, loss: NDArray) -> Pair:
    rows, classes = logits.shape
    actions, risks = np.empty(rows, np.int64), np.empty(rows, np.float32)
    weights = np.empty(classes, np.float32)
    for row in range(rows):
        top, total = -INF, ZERO
        for truth in range(classes):
            top = max(top, logits[row, truth])
        for truth in range(classes):
            weights[truth] = np.exp(logits[row, truth] - top)
            total += weights[truth]
        actions[row], least = _least_risk(weights, loss)
        risks[row] = least / total
    return actions, risks


@compiled
def _masked_argmin(values: NDArray, allowed: NDArray) -> NDArray:
    indices = np.empty(len(values), np.int64)
    for row in range(len(values)):
        best, least = -1, INF
        for index in range(values.shape[1]):
            if allowed[row, index] and values[row, index] < least:
                best, least = index, values[row, index]
        indices[row] = best
    return indices


@compiled
def _viterbi(rows: NDArray, lengths: NDArray, start: NDArray, into: NDArray) -> Pair:
    """`rows` are packed, and `into[to, from]` is a transition's score."""
    labels = rows.shape[1]
    paths, scores = np.empty(len(rows), np.int64), np.empty(len(lengths))
    back = np.empty((lengths.max(), labels), np.int32)
    value = np.empty((lengths.max(), labels), np.float32)
    first = 0
    for sequence, length in enumerate(lengths):
        emissions = rows[first : first + length]
        for label in range(labels):
            value[0, label] = start[label] + emissions[0, label]
        for step in range(1, length):
            previous = value[step - 1]
            for label in range(labels):
                best, top = 0, -INF
                for source in range(labels):
                    score = previous[source] + into[label, source]
                    if score > top:
                        best, top = source, score
                back[step, label] = best
                value[step, label] = top + emissions[step, label]
        label = value[length - 1].argmax()
        scores[sequence] = value[length - 1, label]
        for step in range(length - 1, -1, -1):
            paths[first + step] = label
            label = back[step, label]
        first += length
    return paths, scores


@compiled
def _viterbi_edges(
    logits: NDArray,
    label: NDArray,
    source: NDArray,
    target: NDArray,
    weight: NDArray,
    start: NDArray,
    end: NDArray,
) -> Pair:
    batch, steps, _ = logits.shape
    paths, scores = np.empty((batch, steps), np.int64), np.empty(batch)
    back = np.empty((steps, len(label)), np.int32)
    value, reached = np.empty_like(start), np.empty_like(start)
    for sequence in range(batch):
        for state in range(len(label)):
            value[state] = start[state] + logits[sequence, 0, label[state]]
        for step in range(1, steps):
            reached[:] = -INF
            for edge in range(len(source)):
                score = value[source[edge]] + weight[edge]
                if score > reached[target[edge]]:
                    reached[target[edge]] = score
                    back[step, target[edge]] = source[edge]
            for state in range(len(label)):
                value[state] = reached[state] + logits[sequence, step, label[state]]
        state = (value + end).argmax()
        scores[sequence] = value[state]
        for step in range(steps - 1, -1, -1):
            paths[sequence, step] = label[state]
            state = back[step, state]
    return paths, scores


def best_f1_sets(data: Data) -> Prepared:
    return Prepared(lambda: _best_f1_sets(data.probs, np.argsort(-data.probs, axis=1)))


@compiled
def _best_f1_sets(probs: NDArray, order: NDArray) -> Pair:
    """The quadratic algorithm: each prefix's count of hits, against a table of reciprocals."""
    rows, labels = probs.shape
    sets, risks = np.zeros((rows, labels), np.bool_), np.empty(rows)
    # Prefix k's chance of each number of hits, until that is negligible, is from starts[k] on.
    hits, starts = np.empty((labels + 2) * (labels + 1) // 2), np.arange(labels + 2)
    reciprocals = 1 / np.maximum(np.arange(2 * labels + 1), 1)
    hits[0] = 1
    for row in range(rows):
        for k in range(labels):
            p, width = np.float64(probs[row, order[row, k]]), starts[k + 1] - starts[k]
            before, after = hits[starts[k] :], hits[starts[k + 1] :]
            after[0], after[width] = before[0] * (1 - p), before[width - 1] * p
            for a in range(width - 1):
                after[a + 1] = before[a + 1] * (1 - p) + before[a] * p
            starts[k + 2] = starts[k + 1] + width + (after[width] > 1e-30)
        # means[n]: the mean of 1 / (n + misses).
        means, best, size = reciprocals.copy(), -1.0, 0
        for k in range(labels, 0, -1):
            score, chances, shifted = 0.0, hits[starts[k] : starts[k + 1]], means[k:]
            for a in range(len(chances)):
                score += 2 * a * chances[a] * shifted[a]
            if score >= best:
                best, size = score, k
            p = np.float64(probs[row, order[row, k - 1]])
            for n in range(k - 1 + starts[k] - starts[k - 1]):
                means[n] = means[n] * (1 - p) + means[n + 1] * p
        if hits[starts[labels]] >= best:
            best, size = hits[starts[labels]], 0
        for k in range(size):
            sets[row, order[row, k]] = True
        risks[row] = 1 - best
    return sets, risks
