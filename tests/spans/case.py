"""Spans, over a chain's posterior."""

from functools import partial
from typing import Any

import minrisk as mr
from chain.case import Chains, example_model, long_chain, on_chain
from chain.sequences import Sequences
from common.cases import Case, Workload
from common.draw import Draw, Drawn
from common.inputs import SQUARE, Size
from contract.calls import ROWS, STEPS, UNSIZED, Call
from minrisk import spans


def _examples(make):
    model = example_model(make) | {"labels": ["O", "B-X", "I-X", "B-Y"]}
    yield on_chain("spans.probabilities", model | {"min_prob": 0.0}, exempt=UNSIZED)
    yield on_chain("spans.decode", model | {"false_negative": 3.0})
    tags = {"tags": make.rng.choice([0, 1, 3], (ROWS, STEPS)), "mask": model["mask"]}
    yield Call("spans.from_tags", tags | {"labels": model["labels"]}, "tags", exempt=UNSIZED)


def _tie(twin):
    return twin.spans.decode(twin.chain.Posterior([[0.5, 0.5]]), ["B", "O"])


_ROLES = {
    "IO": "I",
    "BIO": "BI",
    "IOB1": "IB",
    "IOE2": "IE",
    "IOE1": "IE",
    "BIOS": "BIS",
    "BIOES": "BIES",
    "BILOU": "BILU",
    "BMES": "BMES",
}


def _probabilities(draw: Draw) -> Drawn:
    call, _, _ = _on_posterior(draw)
    call.kwargs["min_prob"] = draw.pick([0.01, 0.01, 0.3, 0.5, 1e-6, 1e-30, 1.0])
    return call


def _decode(draw: Draw) -> Drawn:
    call, types, longest = _on_posterior(draw)
    # Under lopsided costs every stretch is a candidate, which takes the reference minutes.
    for name in ("false_positive", "false_negative") if longest < 200 else ():
        if draw.chance(0.4):
            call.kwargs[name] = draw.cost(signed=False)
        elif draw.chance(0.4):
            call.kwargs[name] = {own: draw.cost(signed=False) for own in types if draw.chance(0.8)}
    return call


def _from_tags(draw: Draw) -> Drawn:
    scheme, labels, _ = _tagging(draw)
    sequences = Sequences(draw, len(labels))
    return Drawn((sequences.paths(len(labels)), labels), {"scheme": scheme, **sequences.options})


def _on_posterior(draw: Draw) -> tuple[Drawn, list[str], int]:
    """A call, its types, and its longest sequence's length."""
    scheme, labels, types = _tagging(draw)
    sequences = Sequences(draw, len(labels))
    # The reference follows each type from every start, which is slow on a long, flat sequence.
    while len(types) > 1 and max(sequences.lengths, default=0) >= 200:
        sequences = Sequences(draw, len(labels))
    posterior = mr.chain.Posterior(**sequences.model())
    options: dict[str, Any] = {"scheme": scheme, "on_infeasible": draw.on_infeasible()}
    return Drawn((posterior, labels), options), types, max(sequences.lengths, default=0)


def _tagging(draw: Draw) -> tuple[str | None, list[str], list[str]]:
    """A scheme or None, its labels and their types."""
    scheme = draw.pick(["BIO", "BIO", "BIO", "IOB1", "IOE2", *_ROLES])
    types = ["PER", "LOC", "ORG", "MISC"][: draw.pick([1] * 14 + [2] * 4 + [3, 4])]
    labels = ["O", *(f"{role}-{name}" for name in types for role in _ROLES[scheme])]
    labels += ["[PAD]"] * draw.chance(0.1)
    named = scheme if draw.chance(0.5) else None
    return named, draw.shuffled(labels) if draw.chance(0.3) else labels, types


_TAGS = ["O", *(f"{part}-T{kind}" for kind in range(200) for part in "BI")]
_on = partial(Workload, inputs=Chains, threaded=Size(60, 100, 17), capped=SQUARE)

CASE = Case(
    enumeration="test_enumeration.py",
    examples=_examples,
    ties={"spans.decode": (_tie, [1])},
    draws={
        "spans.probabilities": (_probabilities, 2),
        "spans.decode": (_decode, 3),
        "spans.from_tags": (_from_tags, 1),
    },
    workloads={
        "probabilities": _on(lambda x: spans.probabilities(x.masked, x.tags, scheme="BIO")),
        "decode": _on(lambda x: spans.decode(x.post, x.tags, scheme="BIO", false_negative=9)),
    },
    endless={"decode": lambda: partial(spans.decode, long_chain(10**5, 50, len(_TAGS)), _TAGS)},
    large={
        "every span": lambda: partial(
            spans.probabilities, long_chain(10**5, 3), _TAGS[:3], min_prob=1e-12
        ),
        "one sequence": lambda: partial(spans.decode, long_chain(10**7, 3), _TAGS[:3]),
    },
)
