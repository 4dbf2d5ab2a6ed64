"""A call to each part of the compiled core, for inputs of any size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import minrisk as mr
import numpy as np
from minrisk import candidates, chain, constraints, losses, sets, spans, trees

from .inputs import Inputs, Size

MARK = {"on_infeasible": "mark"}
TINY = Size(2, 3, 3)

CALLS: dict[str, Callable[[Inputs], Any]] = {
    "flat: decode": lambda x: mr.decode(x.probs, x.loss),
    "flat: pruned": lambda x: mr.decode(x.logits, x.loss, kind="logits", allowed=x.allowed),
    "flat: moved axis": lambda x: mr.decode(x.probs.T, x.loss, axis=0),
    "flat: loss per row": lambda x: mr.decode(x.probs, x.row_losses, kind="weights"),
    "flat: risk": lambda x: mr.risk(x.probs, x.loss),
    "flat: ordinal": lambda x: mr.decode(x.probs, losses.ordinal(x.values, power=2)),
    "flat: hierarchy": lambda x: mr.risk(x.probs, losses.hierarchy(x.parents, backoff=True)),
    "flat: reject": lambda x: mr.decode(
        x.probs, losses.with_reject(losses.zero_one(x.labels), x.row_costs)
    ),
    "flat: masked_argmin": lambda x: mr.masked_argmin(x.logits, x.allowed),
    "flat: marginalize": lambda x: mr.marginalize(x.outputs, x.probs, 3),
    "chain: best": lambda x: x.chain.best(),
    "chain: marginals": lambda x: x.chain.marginals(),
    "chain: log_prob": lambda x: x.chain.log_prob(x.paths),
    "chain: pair_marginals": lambda x: x.chain.pair_marginals(),
    "chain: top_k": lambda x: x.chain.top_k(3),
    "chain: sample": lambda x: x.chain.sample(3, seed=0),
    "chain: masked best": lambda x: x.masked_chain.best(),
    "chain: masked marginals": lambda x: x.masked_chain.marginals(),
    "chain: masked sample": lambda x: x.masked_chain.sample(3, seed=0),
    "chain: packed": lambda x: chain.Posterior(
        x.probs.reshape(-1, x.labels), x.banded, lengths=x.packed_lengths
    ).log_partition(),
    "chain: list": lambda x: chain.viterbi(x.listed, x.banded),
    "chain: sparse": lambda x: chain.viterbi(x.probs, x.sparse),
    "chain: per step": lambda x: chain.Posterior(x.probs, x.step_transitions).marginals(),
    "chain: guarded": lambda x: chain.Posterior(x.extreme, x.banded, kind="logits").marginals(),
    "chain: constrained": lambda x: chain.viterbi(x.probs, constraint=x.parity, **MARK),
    "chain: decode": lambda x: chain.decode(x.chain, x.loss, allowed=x.allowed, switch_cost=0.1),
    "chain: hamming": lambda x: chain.decode(x.masked_chain, "hamming"),
    "chain: from marginals": lambda x: chain.decode(x.probs, x.row_losses, mask=x.mask),
    "chain: risk": lambda x: chain.risk(x.chain, x.paths, x.loss, switch_cost=x.loss),
    "spans: probabilities": lambda x: spans.probabilities(x.masked_chain, x.tags, scheme="BIO"),
    "spans: decode": lambda x: spans.decode(x.chain, x.tags, scheme="BIO", false_negative=9),
    "allocate: capacity": lambda x: mr.allocate(x.binary, x.tall_loss, x.capacity),
    "allocate: allowed": lambda x: mr.allocate(
        x.logits, x.loss, {0: x.batch * x.steps}, kind="logits", allowed=x.allowed, minimum={0: 1}
    ),
    "allocate: ties": lambda x: mr.allocate(x.binary, np.ones((x.labels, 2)), x.capacity),
    "sets: Hamming": lambda x: sets.decode(
        x.probs, sets.Hamming(), min_size=x.sizes, allowed=x.allowed, **MARK
    ),
    "sets: F-beta": lambda x: sets.decode(x.probs, sets.FBeta(), max_size=x.sizes),
    "sets: risk": lambda x: sets.risk(x.logits, x.allowed, sets.Jaccard(), kind="logits"),
    "sets: samples": lambda x: sets.decode_samples(x.allowed, sets.FBeta(), weights=x.row_costs),
    "sets: samples, Hamming": lambda x: sets.decode_samples(x.allowed, sets.Hamming()),
    "sets: shortlist": lambda x: sets.shortlist(x.probs, x.row_costs),
    "trees: best": lambda x: x.tree.best(),
    "trees: marginals": lambda x: x.tree.marginals(),
    "trees: log_prob": lambda x: x.tree.log_prob(x.heads),
    "trees: projective best": lambda x: x.projective_tree.best(),
    "trees: projective decode": lambda x: trees.decode(x.projective_tree, x.row_costs),
    "trees: list": lambda x: trees.Posterior(x.listed_arcs, kind="weights").log_partition(),
    "trees: labelled": lambda x: trees.decode(
        trees.Posterior(x.labelled_arcs, kind="weights", labeled=True), "hamming"
    ),
    "trees: allowed": lambda x: trees.decode(
        trees.Posterior(x.arcs, kind="logits", allowed=x.allowed_arcs), "hamming", **MARK
    ),
    "candidates: exact": lambda x: candidates.decode_batch(x.groups, "exact", weights=x.weights),
    "candidates: wer": lambda x: candidates.decode_batch(x.groups, "wer", weights=x.weights),
    "candidates: cer": lambda x: candidates.decode_batch(x.groups, "cer"),
    "candidates: chrf++": lambda x: candidates.decode_batch(x.groups, "chrf++"),
    "automata: table": lambda x: constraints.Automaton(x.table, 0, [0]),
    # By name, since valgrind takes Python 3.11's int("0") for an undefined value.
    "automata: pattern": lambda x: constraints.pattern(
        x.tags, f"(O .?){{{x.steps // 99 + 1},}} .*"
    ),
    "automata: long pattern": lambda x: constraints.pattern(x.tags, "O " * x.steps),
    "automata: one_of": lambda x: constraints.one_of(x.labels, x.paths),
    "automata: product": lambda x: ~(x.counter & x.parity) | x.parity,
    "automata: wildcard": lambda x: x.counter.with_wildcard(),
    "automata: accepts": lambda x: x.counter.accepts(x.paths[0]),
}


def prepared(name: str, size: Size, make: type[Inputs] = Inputs) -> Inputs:
    """All that the call uses, made without running it at this size."""
    tiny, inputs = Inputs(TINY), make(size)
    CALLS[name](tiny)
    for attribute in vars(tiny):
        getattr(inputs, attribute)
    return inputs


def bits(result: Any) -> bytes:
    """Equal for results that are identical."""
    if isinstance(result, mr.Decision | mr.Best | list):
        return b"".join(map(bits, result))
    if isinstance(result, constraints.Automaton):
        return bits([result.table, result.accept])
    return np.asarray(result).tobytes()
