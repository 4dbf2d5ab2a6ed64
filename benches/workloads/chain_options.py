"""A chain's other calls and options."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import minrisk as mr
import numpy as np

from ..data import Data, dirichlet, generator, logits
from ..race import Job, Race
from .chain import MARGINALS, VITERBI, chains, posterior
from .flat import assert_close
from .scaling import Slowdown, TwoThreads


def several(count: int, *shape: int) -> Data:
    return Data(**vars(chains(*shape)), count=count)


def per_step(batch: int, steps: int, labels: int) -> Data:
    data = chains(batch, steps, labels)
    data.tables = logits(np.random.default_rng(1), batch, steps, labels, labels)
    return data


def per_step_or_shared(is_per_step: bool, has_parity: bool = False) -> Data:
    data = per_step(*NINE)
    data.tables = data.tables if is_per_step else data.log_transitions
    data.given = mr.constraints.parity(NINE[-1], 1) if has_parity else None
    return data


def switching(steps: int, actions: int) -> Data:
    return Data(probs=dirichlet(generator(), steps, actions), switch_cost=3 / actions)


def masked(mask: float) -> Data:
    """A CRF with a label that nothing follows, and a third of the other labels' logits masked."""
    data = chains(4096, 128, 9)
    data.logits[..., 1:][np.random.default_rng(1).random((4096, 128, 8)) < 1 / 3] = mask
    data.tables = data.log_transitions
    data.tables[-1] = mask
    return data


def with_tables(*axes: None) -> Data:
    data = chains(4096, 128, 9)
    data.tables = data.log_transitions[axes]
    return data


def counted(most: int) -> Data:
    data = chains(1, 20, 50)
    data.transitions, data.constraint = None, mr.constraints.count(50, 0, max=most)
    return data


def independent(labels: int) -> Data:
    """The same number of logits, whatever the labels."""
    return Data(
        logits=logits(generator(), 2**20 // labels, labels), transitions=None, constraint=None
    )


def crf(data: Data) -> mr.chain.Posterior:
    kinds = {"kind": "logits", "transition_kind": "logits"}
    return mr.chain.Posterior(
        data.logits, data.tables, **kinds, given=vars(data).get("given"), copy=False
    )


def same_scores(data: Data, ours: Any, theirs: Any) -> None:
    """Paths that nearly tie may differ, but few do."""
    np.testing.assert_allclose(ours[1], theirs[1], 1e-4, 1e-3)
    assert np.mean(ours[0] != theirs[0]) < 0.01


def same_distribution(data: Data, ours: Any, theirs: Any) -> None:
    """The two sets of paths are as likely on average, within five standard errors."""
    gaps = np.subtract(*(posterior(data).log_prob(paths).ravel() for paths in (ours, theirs)))
    assert abs(gaps.mean()) <= 5 * gaps.std() / np.sqrt(gaps.size)


def same_shares(data: Data, ours: Any, theirs: Any) -> None:
    assert_close(ours, theirs, 1e-4)


TOP_K = Job(lambda d: posterior(d).top_k(d.count), same_scores, "top_k")
SAMPLE = Job(lambda d: posterior(d).sample(d.count, seed=0), same_distribution, "sample")
PAIRS = Job(lambda d: posterior(d).pair_marginals(), same_shares, "pair_marginals")
CRF_BEST = Job(lambda d: crf(d).best(), same_scores, "viterbi_per_step")
CRF_MARGINALS = Job(lambda d: crf(d).marginals(), same_shares, "marginals_per_step")
SWITCHING = Job(
    lambda d: mr.chain.decode(d.probs, "hamming", switch_cost=d.switch_cost),
    lambda _, ours, theirs: np.testing.assert_allclose(ours[1], theirs[1], 1e-5),
    "decode_with_switch_cost",
)
BEST_OR_TOP = replace(
    TOP_K, ours=lambda d: posterior(d).top_k(1) if d.count else posterior(d).best()
)
NINE = (256, 128, 9)
CRF_METHODS = {
    "top_k(5)": replace(CRF_BEST, ours=lambda d: crf(d).top_k(5)),
    "sample(100)": replace(CRF_BEST, ours=lambda d: crf(d).sample(100, seed=0)),
    "pair marginals": replace(CRF_BEST, ours=lambda d: crf(d).pair_marginals()),
}


def _race(name: str, job: Job, make: Any, shape: tuple[int, ...], *peers: str) -> Race:
    return Race(f"{name}, {' x '.join(f'{n:,}' for n in shape)}", job, partial(make, *shape), peers)


LONG = [
    _race(
        "one sequence: Viterbi",
        replace(VITERBI, function="long_viterbi"),
        chains,
        (1, 10**7, 9),
        "numba",
    ),
    _race("one sequence: marginals", MARGINALS, chains, (1, 10**7, 9), "numba"),
]
ROWS = [
    *(_race(f"top_k({k})", TOP_K, partial(several, k), NINE, "numba") for k in (5, 50)),
    *(
        _race(f"sample({n})", SAMPLE, partial(several, n), shape, "numba", "numpy")
        for shape in (NINE, (64, 128, 64), (8, 128, 1000))
        for n in (1, 100)
    ),
    *(_race("pair marginals", PAIRS, chains, shape, "numpy") for shape in (NINE, (16, 128, 64))),
    *(
        _race(f"a table per step: {name}", job, per_step, shape, "numba")
        for name, job in (("best path", CRF_BEST), ("marginals", CRF_MARGINALS))
        for shape in (NINE, (16, 128, 64))
    ),
    *(
        Slowdown(
            f"a table per step over one table: {name}",
            job,
            {
                "one table": partial(per_step_or_shared, False),
                "one per step": partial(per_step_or_shared, True),
            },
        )
        for name, job in CRF_METHODS.items()
    ),
    Slowdown(
        "a table per step: marginals given a parity over none",
        CRF_MARGINALS,
        {
            "none": partial(per_step_or_shared, True),
            "parity": partial(per_step_or_shared, True, True),
        },
    ),
    *(_race("switch_cost", SWITCHING, switching, (500, n), "numpy") for n in (3000, 10_000)),
    *LONG,
    *map(TwoThreads, LONG),
    Slowdown(
        "top_k(1) over best()",
        BEST_OR_TOP,
        {"best()": partial(several, 0, *NINE), "top_k(1)": partial(several, 1, *NINE)},
    ),
    Slowdown(
        "a broadcast table over a plain one",
        CRF_BEST,
        {"(K, K)": with_tables, "(1, 1, K, K)": partial(with_tables, None, None)},
    ),
    Slowdown(
        "masks of -1e9 over -inf", CRF_BEST, {f"{m:g}": partial(masked, m) for m in (-np.inf, -1e9)}
    ),
    Slowdown(
        "a count that 20 steps cannot reach",
        VITERBI,
        {f"max={most:,}": partial(counted, most) for most in (20, 10_000)},
    ),
    Slowdown(
        "no transitions: 1,024 labels over 768",
        VITERBI,
        {f"{labels:,} labels": partial(independent, labels) for labels in (768, 1024)},
    ),
]
