"""Seeded inputs, and the layouts in which they can be passed."""

import minrisk as mr
import numpy as np

KINDS = ["probs", "logits", "weights"]
LAYOUTS = ["list", "packed", "lengths", "left", "holes"]
# One below, at and one above the lanes of each vector level and precision, and their multiples.
AROUND_WIDTHS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65]


def scores(rng, shape, kind="probs", dtype="float64", zeros=0.0):
    """Rows of `kind`. About the share `zeros` of the entries is impossible, but no whole row."""
    weights = rng.exponential(size=shape) ** 2 + 1e-3
    weights[(rng.random(shape) < zeros) & (weights < weights.max(-1, keepdims=True))] = 0
    if kind == "probs":
        weights /= weights.sum(-1, keepdims=True)
    with np.errstate(divide="ignore"):
        return (np.log(weights) if kind == "logits" else weights).astype(dtype)


def eighths(rng, shape, dtype="float64"):
    """Probabilities on which sums of small whole losses are exact, so that ties are true ties."""
    counts = rng.multinomial(8, np.full(shape[-1], 1 / shape[-1]), size=shape[:-1])
    return (counts / 8).astype(dtype)


def whole_scores(rng, shape, dtype="float64", zeros=0.0):
    """Logits from a few whole numbers, so that many paths tie exactly."""
    return np.where(rng.random(shape) < zeros, -np.inf, rng.integers(-1, 2, shape)).astype(dtype)


def costs(rng, *shape):
    """An asymmetric loss of both signs."""
    return rng.uniform(-1, 4, shape)


def whole_costs(rng, *shape):
    return rng.integers(-1, 3, shape).astype(float)


def automaton_parts(rng, labels, states=3):
    """The table, start and accepting states of a small automaton with a few missing edges."""
    table = np.where(
        rng.random((states, labels)) < 0.2, -1, rng.integers(states, size=(states, labels))
    )
    accept = rng.permutation(states)[: rng.integers(1, states + 1)]
    return table, 0, accept.tolist()


def automaton(rng, labels, states=3):
    return mr.constraints.Automaton(*automaton_parts(rng, labels, states))


def bio_labels(types):
    return ["O", *(f"{tag}-T{index}" for index in range(types) for tag in "BI")]


def memory_layouts(array):
    """The same values, by name of how they lie in memory."""
    spaced = np.zeros([2 * size for size in array.shape], array.dtype)
    spaced = spaced[(slice(None, None, 2),) * array.ndim]
    spaced[...] = array
    unaligned = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    unaligned[...] = array
    field = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])["value"]
    field[...] = array
    frozen = array.copy()
    frozen.flags.writeable = False
    return {
        "fortran": np.asfortranarray(array),
        "spaced": spaced,
        "reversed": np.flip(np.flip(array).copy()),
        "rows reversed": array[::-1].copy()[::-1],
        "unaligned": unaligned,
        "odd strides": field,
        "byte-swapped": array.astype(array.dtype.newbyteorder()),
        "read-only": frozen,
    }


class Batch:
    """Lays sequences of the given lengths out in one of `LAYOUTS`, and takes results apart."""

    def __init__(self, layout, lengths):
        self.layout, self.lengths = layout, list(lengths)
        width = max(self.lengths) + 2
        self.real = np.arange(width) < np.array(self.lengths)[:, None]
        if layout == "left":
            self.real = self.real[:, ::-1]
        if layout == "holes":
            self.real = np.random.default_rng(width).permuted(self.real, axis=1)
        self.options = {
            "list": {},
            "packed": {"lengths": self.lengths},
            "lengths": {"lengths": self.lengths},
            "left": {"mask": self.real.astype(np.int64)},
            "holes": {"mask": self.real},
        }[layout]

    def split(self, packed):
        return np.split(packed, np.cumsum(self.lengths)[:-1])

    def lay_out(self, packed, padding=np.nan):
        """`packed` has the sequences end to end."""
        if self.layout in ("list", "packed"):
            return self.split(packed) if self.layout == "list" else packed
        padded = np.full((*self.real.shape, *packed.shape[1:]), padding, packed.dtype)
        padded[self.real] = packed
        return padded

    def sequences(self, result, padding):
        """Each sequence's part of `result`, whose padding must hold `padding`."""
        if self.layout == "list":
            assert isinstance(result, list)
            return result
        if self.layout == "packed":
            return self.split(result)
        assert (result[~self.real] == padding).all()
        return self.split(result[self.real])

    def index(self, sequence, position):
        """The index of a real position in an argument laid out by `lay_out`."""
        if self.layout == "packed":
            return (sum(self.lengths[:sequence]) + position,)
        if self.layout == "list":
            return sequence, position
        return sequence, int(np.flatnonzero(self.real[sequence])[position])
