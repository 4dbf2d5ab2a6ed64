"""Chains. Spans and constraints build on what is here."""

from functools import partial
from typing import Any

import minrisk as mr
import numpy as np
from common.cases import Case, Workload
from common.draw import Draw, Drawn
from common.draw_losses import class_loss
from common.inputs import SQUARE, WIDE, Inputs, Size, lazy, uniform, with_logits
from contract.calls import ACTIONS, CLASSES, MARK, ROWS, STEPS, Call
from minrisk import chain, constraints
from scipy import sparse

from .sequences import Sequences, constraint

on_chain = partial(Call, source="emissions", holds="factors", post="chain")


def example_model(make):
    return {
        "emissions": make.probs(ROWS, STEPS, CLASSES),
        "transitions": make.weights(CLASSES, CLASSES),
        "transition_kind": "weights",
        "start": make.weights(CLASSES),
        "end": make.weights(CLASSES),
        "mask": make.rng.permuted(np.arange(STEPS) < make.lengths(STEPS)[:, None], axis=1),
        "allowed": make.allowed(ROWS, STEPS, CLASSES),
    }


def _examples(make):
    model, paths = example_model(make), make.rng.integers(CLASSES, size=(ROWS, STEPS))
    yield on_chain("chain.Posterior.best", model)
    yield on_chain("chain.Posterior.marginals", model, follows=True)
    yield on_chain("chain.Posterior.pair_marginals", model, follows=True)
    yield on_chain("chain.Posterior.entropy", model)
    no_positions = ("test_padding_gets_no_action_and_no_probability",)
    yield on_chain("chain.Posterior.transition_counts", model, exempt=no_positions)
    yield on_chain("chain.Posterior.top_k", model | {"k": 2})
    yield on_chain("chain.Posterior.sample", model | {"n": 2, "seed": 0})
    yield on_chain("chain.Posterior.log_partition", model)
    yield on_chain("chain.Posterior.log_prob", model | {"paths": paths}, whole=("paths",))
    even = {"constraint": constraints.parity(CLASSES, 1)}
    yield Call("chain.viterbi", model | even, "emissions", "factors")
    steps = model | {"transitions": make.weights(ROWS, STEPS, CLASSES, CLASSES)}
    yield Call("chain.viterbi", steps, "emissions", "factors", variant="per-step")
    model = model | {"loss": make.costs(ROWS, STEPS, CLASSES, CLASSES)}
    model["switch_cost"] = make.costs(CLASSES, CLASSES)
    yield on_chain("chain.decode", model | even, own=("allowed",))
    yield on_chain("chain.risk", model | {"actions": paths}, whole=("actions",))
    bare = {
        "posterior": model["emissions"],
        "loss": make.costs(ROWS, STEPS, ACTIONS, CLASSES),
        "lengths": make.lengths(STEPS),
        "switch_cost": make.costs(ACTIONS, ACTIONS),
    }
    on_marginals = partial(Call, source="posterior", holds="rows", variant="marginals")
    yield on_marginals("chain.decode", bare | {"allowed": make.allowed(ROWS, STEPS, ACTIONS)})
    yield on_marginals("chain.risk", bare | {"actions": paths % ACTIONS}, whole=("actions",))


_ALTERNATING = [[0.5, 0.5]] * 3, [[0, 1], [1, 0]]


def _alternating(twin):
    return twin.chain.Posterior(*_ALTERNATING)


def _viterbi(draw: Draw) -> Drawn:
    # Enough labels to prune among, or to take their logarithms in vectors.
    is_wide = not (draw.medium or draw.large) and draw.chance(0.04)
    model = Sequences(draw, draw.pick([9, 12, 17, 24, 32, 33, 40]) if is_wide else None).model()
    model |= {"constraint": model.pop("given", None), "on_infeasible": draw.on_infeasible()}
    return Drawn((), model, draw.ties)


def _best(draw: Draw) -> Drawn:
    return _marginals(draw)._replace(exact_ties=draw.ties)


def _marginals(draw: Draw) -> Drawn:
    return Drawn((_posterior(Sequences(draw)),), {"on_infeasible": draw.on_infeasible()})


def _top_k(draw: Draw) -> Drawn:
    call = _best(draw)
    return call._replace(args=(*call.args, draw.pick([0, 1, 2, 2, 3, 3, 5])))


def _sample(draw: Draw) -> Drawn:
    call = _marginals(draw)
    return call._replace(args=(*call.args, draw.pick([0, 1, 1, 2, 5, 17]), draw.between(0, 99)))


def _log_partition(draw: Draw) -> Drawn:
    return Drawn((_posterior(Sequences(draw)),), {})


def _log_prob(draw: Draw) -> Drawn:
    sequences = Sequences(draw)
    posterior = _posterior(sequences)
    paths = sequences.paths(sequences.labels)
    if sequences.layout in ("lengths", "mask", "padded") and draw.chance(0.3):
        paths = np.stack([np.asarray(paths), np.asarray(sequences.paths(sequences.labels))], 1)
    return Drawn((posterior, paths), {})


def _decode(draw: Draw) -> Drawn:
    sequences = Sequences(draw)
    posterior, loss, actions, options = _problem(draw, sequences)
    is_bare = not isinstance(posterior, mr.chain.Posterior)
    if draw.chance(0.4):
        options["constraint"] = constraint(draw, actions)
    if draw.chance(0.25):
        options["allowed"] = sequences.allowed(actions)
    keeps = actions == sequences.labels or draw.bad
    options["support"] = draw.pick([None, None, True, False]) if keeps else False
    options["on_infeasible"] = draw.on_infeasible()
    return Drawn((posterior, loss), options, draw.ties and is_bare)


def _risk(draw: Draw) -> Drawn:
    sequences = Sequences(draw)
    posterior, loss, actions, options = _problem(draw, sequences)
    # Beside names that are numbers, an index would be ambiguous.
    names = getattr(loss, "actions", ())
    by_name = names and isinstance(names[0], float)
    return Drawn((posterior, sequences.paths(names if by_name else actions), loss), options)


def _posterior(sequences: Sequences) -> mr.chain.Posterior:
    return mr.chain.Posterior(**sequences.model())


def _problem(draw: Draw, sequences: Sequences) -> tuple[Any, Any, int, dict[str, Any]]:
    """A posterior or bare marginals, a loss, its number of actions, and the options."""
    labels, options = sequences.labels, {}
    if draw.chance(0.2 if draw.ties else 0.6):
        posterior = _posterior(sequences)
    else:
        kind = draw.kind("probs") if labels > 1 else "probs"
        posterior, options = sequences.rows(kind), {"kind": kind, **sequences.options}
    actions = labels if draw.chance(0.7) else draw.between(1, 4)
    if labels < 10 and draw.chance(0.12):
        tables = draw.recast(draw.costs((sequences.total, actions, labels)))
        loss = sequences.laid_out(draw.spoiled(tables, np.nan, np.inf))
    else:
        loss, actions = class_loss(draw, sequences.positions, labels, actions, "hamming")
    if draw.chance(0.35):
        options["switch_cost"] = draw.costs(draw.pick([(), (actions, actions)]))
    return posterior, loss, actions, options


class Chains(Inputs):
    # Logits that the guards send to the exact kernels.
    extreme = lazy(lambda x: x.floats(6e4 * x.random(*x.shape)))
    listed = lazy(lambda x: list(x.probs))
    transitions = lazy(lambda x: x.normalised(x.random(x.labels, x.labels)))
    step_transitions = lazy(lambda x: x.normalised(x.random(1, x.steps, x.labels, x.labels)))
    banded = lazy(lambda x: x.normalised(np.tri(x.labels, k=1) - np.tri(x.labels, k=-2)))
    start = lazy(lambda x: x.normalised(x.random(x.labels)))
    packed_lengths = lazy(lambda x: x.keep(np.full(x.batch, x.steps)))
    mask = lazy(lambda x: x.keep(x.random(x.batch, x.steps) < 0.9))
    paths = lazy(lambda x: x.indices(x.labels, x.batch, x.steps))
    parity = lazy(lambda x: constraints.parity(x.labels, x.labels - 1, even=x.labels > 1))
    tags = lazy(lambda x: ["O", *(f"{'BI'[n % 2]}-T{n // 2}" for n in range(x.labels - 1))])
    masked = lazy(lambda x: chain.Posterior(x.probs, mask=x.mask, allowed=x.allowed, copy=False))

    @lazy
    def post(self):
        """It keeps no copy, so that its arrays can change after it has checked them."""
        options = {"start": self.start, "end": self.start, "lengths": self.lengths, "copy": False}
        return chain.Posterior(self.logits, self.transitions, kind="logits", **options)

    @lazy
    def sparse(self):
        """One row is full, and the others stay where they are."""
        full = np.full((1, self.labels), 1 / self.labels)
        return sparse.vstack([full, sparse.eye(self.labels - 1, self.labels, 1)], "csr")


def long_chain(*shape, scale=1):
    emissions = np.broadcast_to(uniform(shape[-1]) * scale, shape)
    transitions = uniform(shape[-1], shape[-1]) * scale
    return chain.Posterior(emissions, transitions, kind="logits", transition_kind="logits")


_on = partial(Workload, inputs=Chains, threaded=Size(100, 150, 17), capped=SQUARE)
_wide = partial(_on, capped=WIDE)
_slow = partial(_on, threaded=Size(12, 40, 16))
# Its tables are too large to keep whole.
_LONG = Size(1, 300_000, 250)

CASE = Case(
    enumeration="test_enumeration.py",
    examples=_examples,
    ties={
        "chain.Posterior.best": (lambda m: _alternating(m).best(), [0, 1, 0]),
        "chain.Posterior.top_k": (lambda m: _alternating(m).top_k(2), [[0, 1, 0], [1, 0, 1]]),
        "chain.viterbi": (lambda m: m.chain.viterbi(*_ALTERNATING), [0, 1, 0]),
        "chain.decode": (lambda m: m.chain.decode(_alternating(m), "hamming"), [0, 1, 0]),
    },
    draws={
        "chain.viterbi": (_viterbi, 6),
        "chain.decode": (_decode, 9),
        "chain.risk": (_risk, 2),
        "chain.Posterior.best": (_best, 3),
        "chain.Posterior.marginals": (_marginals, 7),
        "chain.Posterior.pair_marginals": (_marginals, 2),
        "chain.Posterior.transition_counts": (_marginals, 1),
        "chain.Posterior.entropy": (_marginals, 1),
        "chain.Posterior.top_k": (_top_k, 2),
        "chain.Posterior.sample": (_sample, 2),
        "chain.Posterior.log_partition": (_log_partition, 3),
        "chain.Posterior.log_prob": (_log_prob, 2),
    },
    workloads={
        "best": _on(lambda x: x.post.best()),
        "marginals": _on(lambda x: x.post.marginals()),
        "log_prob": _on(lambda x: x.post.log_prob(x.paths)),
        "pair_marginals": _on(lambda x: x.post.pair_marginals(), threaded=Size(40, 50, 16)),
        "transition_counts": _on(lambda x: x.post.transition_counts(), threaded=Size(40, 50, 16)),
        "entropy": _on(lambda x: x.post.entropy(), threaded=Size(40, 50, 16)),
        "top_k": _slow(lambda x: x.post.top_k(3)),
        "sample": _slow(lambda x: x.post.sample(3, seed=0)),
        "masked best": _wide(lambda x: x.masked.best(), read_twice=_LONG),
        "masked marginals": _wide(lambda x: x.masked.marginals(), read_twice=_LONG),
        "masked sample": _wide(lambda x: x.masked.sample(3, seed=0)),
        "packed": _on(
            lambda x: chain.Posterior(
                x.probs.reshape(-1, x.labels), x.banded, lengths=x.packed_lengths
            ).log_partition()
        ),
        "list": _on(lambda x: chain.viterbi(x.listed, x.banded), is_list=True),
        "sparse": _wide(lambda x: chain.viterbi(x.probs, x.sparse)),
        "per step": _slow(lambda x: chain.Posterior(x.probs, x.step_transitions).marginals()),
        "guarded": _on(
            lambda x: chain.Posterior(x.extreme, x.banded, kind="logits").marginals(),
            threaded=Size(80, 100, 16),
        ),
        "constrained": _wide(lambda x: chain.viterbi(x.probs, constraint=x.parity, **MARK)),
        "decode": _on(lambda x: chain.decode(x.post, x.loss, allowed=x.allowed, switch_cost=0.1)),
        "hamming": _wide(lambda x: chain.decode(x.masked, "hamming")),
        "from marginals": _wide(lambda x: chain.decode(x.probs, x.row_losses, mask=x.mask)),
        "risk": _on(lambda x: chain.risk(x.post, x.paths, x.loss, switch_cost=x.loss)),
    },
    endless={
        "one sequence": lambda: long_chain(10**6, 500).log_partition,
        "batch": lambda: long_chain(10**6, 20, 500).best,
        "exact": lambda: long_chain(10**6, 100, scale=1e30).best,
        "decode": lambda: partial(chain.decode, long_chain(10**6, 20, 500), "hamming"),
        "entropy": lambda: long_chain(10**4, 100, 200).entropy,
        "top_k": lambda: partial(long_chain(100, 10**4, 200).top_k, 10),
        "sample": lambda: partial(long_chain(10**4, 100, 200).sample, 1),
    },
    large={
        "long best": lambda: long_chain(2 * 10**7, 9).best,
        "long marginals": lambda: long_chain(10**7, 9).marginals,
        "many labels": lambda: long_chain(3, 5000).best,
        "many labels, marginals": lambda: long_chain(3, 5000).marginals,
        "pair_marginals": lambda: long_chain(2000, 300).pair_marginals,
        "many paths": lambda: partial(long_chain(14, 9).top_k, 3 * 10**6),
        "many samples": lambda: partial(long_chain(5, 9).sample, 10**7),
        "log_prob": lambda: partial(long_chain(2 * 10**7, 9).log_prob, np.zeros(2 * 10**7, int)),
        "risk": lambda: partial(
            chain.risk, long_chain(10**7, 9), np.zeros(10**7, int), "hamming", switch_cost=1
        ),
        "large automaton": lambda: with_logits(
            partial(chain.viterbi, constraint=constraints.count(9, 0, max=500_000)), uniform(3, 9)
        ),
    },
)
