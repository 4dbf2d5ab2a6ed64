"""One valid call of every decoder and posterior method, which the other files here vary.

A new decoder needs an entry in `CALLS`, and then has to meet every convention.
"""

import inspect
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter

import minrisk as mr
import numpy as np
import pytest
from common.checks import arrays_of

# More rows than any vector has lanes. No other axis has this length, so it marks a batch axis.
ROWS = 18
STEPS, WORDS, CLASSES, ACTIONS = 5, 3, 4, 3
# Faults are planted in these rows, which have no padding.
FIRST, SECOND = 7, 17
# The starts, stops and types that a span can have.
GRID = (STEPS, STEPS + 1, 2)
TAGS = ["O", "B-X", "I-X", "B-Y"]
MARK = {"on_infeasible": "mark"}
_signature = cache(inspect.signature)


@dataclass(frozen=True, eq=False)
class Call:
    path: str
    arguments: dict
    """By name, with those of the `Posterior` and of a `Hamming` loss among them."""
    source: str
    """The argument that holds the model's output."""
    holds: str | None = None
    """What `kind` describes: "rows" to normalise, "factors" to multiply, or labels' "chances"."""
    follows: bool = False
    """Whether the result has the working precision, and is not a float64 total."""
    post: str | None = None
    """The module whose `Posterior` takes the source."""
    own: tuple = ()
    """The arguments that go to the decoder, although its `Posterior` has the same name."""
    variant: str = ""

    def __repr__(self):
        return f"{self.path}-{self.variant}" if self.variant else self.path

    @property
    def is_random(self):
        """The twins draw from one distribution, but with different generators."""
        return "seed" in self.arguments

    @property
    def returns_a_pair(self):
        return isinstance(self.run(mr), mr.Decision | mr.Best)

    @property
    def parameters(self):
        """Every name that the call can be given."""
        names = set(_signature(attrgetter(self.path)(mr)).parameters)
        if self.post or self.path == "chain.viterbi":
            names = names - {"self", "post", "posterior", "options"} | self._of_posterior
        return names - {"given"} if self.path == "chain.viterbi" else names

    @property
    def _of_posterior(self):
        return set(_signature(getattr(mr, self.post or "chain").Posterior).parameters)

    @property
    def per_row(self):
        return [name for name, array in self.arrays().items() if len(array) == ROWS]

    @property
    def real(self):
        """True at the positions that are not padding; None if it has no positions."""
        if "lengths" in self.arguments:
            steps = self.arguments[self.source].shape[1]
            return np.arange(steps) < self.arguments["lengths"][:, None]
        return self.arguments.get("mask")

    def arrays(self, kinds="bif", dtype="float64"):
        """Copies of the array arguments of these kinds, with the floats as `dtype`."""
        return {
            name: value.astype(dtype if value.dtype.kind == "f" else value.dtype)
            for name, value in self.arguments.items()
            if isinstance(value, np.ndarray) and value.dtype.kind in kinds
        }

    def changed(self, **changes):
        return replace(self, arguments=self.arguments | changes)

    def copy_of_source(self):
        return self.arguments[self.source].copy()

    def rows(self, index):
        """The changes that leave only these rows of the batch."""
        return {name: self.arguments[name][index] for name in self.per_row}

    def bind(self, twin, **changes):
        """The function or bound method, and its arguments."""
        arguments = self.arguments | changes
        if "false_positive" in self.arguments and self.path.startswith("sets"):
            costs = arguments.pop("false_positive"), arguments.pop("false_negative")
            arguments.setdefault("loss", mr.sets.Hamming(*costs))
        function = attrgetter(self.path)(twin)
        if self.post is None:
            return function, arguments
        names = (self._of_posterior & set(arguments)) - set(self.own)
        post = getattr(twin, self.post).Posterior(**{name: arguments.pop(name) for name in names})
        if ".Posterior." in self.path:
            return getattr(post, function.__name__), arguments
        return function, {next(iter(_signature(function).parameters)): post, **arguments}

    def run(self, twin, **changes):
        function, arguments = self.bind(twin, **changes)
        return function(**arguments)

    def parts(self, twin, **changes):
        return parts_of(self.run(twin, **changes))


def parts_of(result):
    """The result as a list of plain arrays, each with the batch's axes in front."""
    parts = arrays_of(result)
    if isinstance(result, mr.spans.SpanDecision):
        parts.append(result.spans)
    return [_as_grid(part) if part.dtype.names else part for part in parts]


def _as_grid(spans):
    """Each probability, by ``[sequence, start, stop, type]``. Rows past the batch are zeros."""
    grid = np.zeros((max(ROWS, spans["sequence"].max(initial=0) + 1), *GRID))
    grid[spans["sequence"], spans["start"], spans["stop"], 1 * (spans["type"] == "Y")] = spans[
        "prob"
    ]
    return grid


def each(condition=lambda call: True):
    """Runs a test on every call that meets `condition`."""
    chosen = [call for call in CALLS if condition(call)]
    assert chosen
    return pytest.mark.parametrize("call", chosen, ids=repr)


def taking(name):
    return each(lambda call: name in call.parameters)


def given(name):
    return each(lambda call: name in call.arrays())


def _calls():
    """Every number is exact in every float type, bfloat16 included, and ties are rare."""
    rng = np.random.default_rng(0)

    def probs(*shape):
        shares = rng.dirichlet(np.ones(shape[-1]), shape[:-1])
        return (rng.multinomial(128 - shape[-1], shares) + 1) / 128

    def costs(*shape):
        return rng.integers(-32, 128, shape) / 32

    def weights(*shape):
        return rng.integers(1, 128, shape) / 32

    def allowed(*shape):
        return (rng.random(shape) < 0.75) | (np.arange(shape[-1]) == 0)

    def lengths(longest):
        drawn = rng.integers(longest + 1, size=ROWS)
        drawn[[0, 1, 2, FIRST, SECOND]] = longest, 0, 1, longest, longest
        return drawn

    rows, tables = probs(ROWS, CLASSES), costs(ROWS, ACTIONS, CLASSES)
    flat = {"probs": rows, "loss": tables}
    choice = flat | {"allowed": allowed(ROWS, ACTIONS)}
    outputs = rng.integers(3, size=(CLASSES, STEPS))
    budget = {"capacity": np.array([ROWS, 4, 5]), "minimum": np.array([0, 1, 2])}
    values = {"values": costs(ROWS, CLASSES), "allowed": allowed(ROWS, CLASSES)}
    yield Call("risk", flat, "probs", "rows", follows=True)
    yield Call("decode", choice, "probs", "rows", follows=True)
    shared = choice | {"loss": tables[0]}
    yield Call("decode", shared, "probs", "rows", follows=True, variant="one-table")
    yield Call("masked_argmin", values, "values")
    yield Call("marginalize", {"outputs": outputs, "probs": rows}, "probs", "rows", follows=True)
    yield Call("allocate", choice | budget, "probs", "rows", follows=True)

    emissions, paths = probs(ROWS, STEPS, CLASSES), rng.integers(CLASSES, size=(ROWS, STEPS))
    mask = rng.permuted(np.arange(STEPS) < lengths(STEPS)[:, None], axis=1)
    chain = {
        "emissions": emissions,
        "transitions": weights(CLASSES, CLASSES),
        "transition_kind": "weights",
        "start": weights(CLASSES),
        "end": weights(CLASSES),
        "mask": mask,
        "allowed": allowed(ROWS, STEPS, CLASSES),
    }
    on_chain = {"source": "emissions", "holds": "factors", "post": "chain"}
    for method, arguments in {
        "best": {},
        "marginals": {},
        "pair_marginals": {},
        "top_k": {"k": 2},
        "sample": {"n": 2, "seed": 0},
        "log_partition": {},
        "log_prob": {"paths": paths},
    }.items():
        follows = method.endswith("marginals")
        yield Call(f"chain.Posterior.{method}", chain | arguments, follows=follows, **on_chain)
    even = {"constraint": mr.constraints.parity(CLASSES, 1)}
    yield Call("chain.viterbi", chain | even, "emissions", "factors")
    steps = chain | {"transitions": weights(ROWS, STEPS, CLASSES, CLASSES)}
    yield Call("chain.viterbi", steps, "emissions", "factors", variant="per-step")
    square = {"loss": costs(ROWS, STEPS, CLASSES, CLASSES), "switch_cost": costs(CLASSES, CLASSES)}
    yield Call("chain.decode", chain | square | even, own=("allowed",), **on_chain)
    yield Call("chain.risk", chain | square | {"actions": paths}, **on_chain)
    bare = {
        "posterior": emissions,
        "loss": costs(ROWS, STEPS, ACTIONS, CLASSES),
        "lengths": lengths(STEPS),
        "switch_cost": costs(ACTIONS, ACTIONS),
    }
    limited, chosen = {"allowed": allowed(ROWS, STEPS, ACTIONS)}, {"actions": paths % ACTIONS}
    yield Call("chain.decode", bare | limited, "posterior", "rows", variant="marginals")
    yield Call("chain.risk", bare | chosen, "posterior", "rows", variant="marginals")

    tagged = chain | {"labels": TAGS}
    yield Call("spans.probabilities", tagged | {"min_prob": 0.0}, **on_chain)
    yield Call("spans.decode", tagged | {"false_negative": 3.0}, **on_chain)
    tags = np.array([0, 1, 3])[paths % 3]
    yield Call("spans.from_tags", {"tags": tags, "labels": TAGS, "mask": mask}, "tags")

    sizes = {"min_size": np.ones(ROWS, np.int64), "max_size": rng.integers(1, 5, ROWS)}
    feasible = sizes | {"allowed": allowed(ROWS, CLASSES)}
    hamming = {"false_positive": weights(ROWS, CLASSES), "false_negative": weights(CLASSES)}
    chances = {"probs": rng.integers(1, 128, (ROWS, CLASSES)) / 128}
    samples = {"samples": rng.integers(2, size=(ROWS, 6, CLASSES)) / 1, "weights": weights(ROWS, 6)}
    f_beta, members = {"loss": mr.sets.FBeta(1.3)}, {"actions": allowed(ROWS, CLASSES)}
    yield Call("sets.decode", chances | f_beta | feasible, "probs", "chances")
    yield Call("sets.decode", chances | hamming | feasible, "probs", "chances", variant="Hamming")
    yield Call("sets.risk", chances | members | {"loss": mr.sets.Jaccard()}, "probs", "chances")
    yield Call("sets.decode_samples", samples | f_beta | feasible, "samples")
    size_cost = rng.integers(32, size=ROWS) / 64 + 1 / 256
    yield Call("sets.shortlist", {"probs": rows, "size_cost": size_cost}, "probs", "rows")

    on_tree = {"source": "scores", "holds": "factors", "post": "trees"}
    for variant, relations in (("", ()), ("labeled", (2,))):
        shape, words = (ROWS, WORDS, WORDS + 1, *relations), lengths(WORDS)
        # Each word's probabilities sum to 1 over its sentence's own heads.
        scores, permitted = np.zeros(shape), rng.random(shape) < 0.75
        for row, word in np.argwhere(np.arange(WORDS) < words[:, None]):
            heads = [head for head in range(words[row] + 1) if head != word + 1]
            scores[row, word, heads] = probs(scores[row, word, heads].size).reshape(-1, *relations)
            permitted[row, word, word] = True
        tree = {
            "scores": scores,
            "lengths": words,
            "allowed": permitted,
            "labeled": bool(relations),
        }
        heads = np.tile(np.arange(WORDS), (ROWS, 1))
        for path, arguments in {
            "Posterior.best": {},
            "Posterior.marginals": {},
            "Posterior.log_partition": {},
            "Posterior.log_prob": {
                "heads": np.stack([heads, heads % 2], -1) if relations else heads
            },
            "decode": {"loss": weights(ROWS, WORDS)},
        }.items():
            traits = on_tree | {"follows": path.endswith("marginals"), "variant": variant}
            yield Call(f"trees.{path}", tree | arguments, **traits)

    groups, truths = rng.integers(3, size=(ROWS, 6, 4)), rng.integers(3, size=(ROWS, 5, 4))
    batch = {"groups": groups, "loss": "edit", "truths": truths, "weights": weights(ROWS, 5)}
    one = {"candidates": groups[0], "loss": "edit", "truths": truths[0], "weights": weights(5)}
    yield Call("candidates.risk", one, "weights")
    yield Call("candidates.decode", one, "weights")
    yield Call("candidates.decode_batch", batch, "weights")


CALLS = list(_calls())
pairs = each(lambda call: call.returns_a_pair)
