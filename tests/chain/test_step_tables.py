"""Transitions that differ from step to step, on the vector kernels."""

from functools import cache

import minrisk as mr
import numpy as np
import pytest
from common import generators as make
from common.checks import Call, assert_checks, assert_identical, kernels_used, refused, under_kernel

MARK = {"on_infeasible": "mark"}


@cache
def random_calls(dtype):
    rng, calls = np.random.default_rng(0), []
    sizes = [(3, rng.integers(6, size=19)), (2, [700]), (9, [4, 3]), (17, [3, 1]), (33, [3])]
    for labels, lengths in sizes:
        for kind in make.KINDS:
            batch, total = make.Batch(str(rng.choice(make.LAYOUTS)), lengths), sum(lengths)
            tables = make.scores(rng, (total, labels, labels), kind, dtype, zeros=0.1)
            own = str(rng.choice(make.KINDS))
            model = {
                "emissions": batch.lay_out(make.scores(rng, (total, labels), own, dtype)),
                "transitions": batch.lay_out(tables),
                "end": make.scores(rng, (labels,), kind),
                "kind": own,
                "transition_kind": kind,
                **batch.options,
            }
            if rng.random() < 0.4:
                model["given"] = mr.constraints.transitions(rng.random((labels, labels)) < 0.8)
            elif labels < 10 and total < 100 and rng.random() < 0.6:
                model["given"] = mr.constraints.count(labels, 1, max=2)
            calls += [Call(name, posterior=model, **MARK) for name in ("best", "marginals")]
            if total < 100:
                post, loss = mr.chain.Posterior(**model), make.costs(rng, labels, labels)
                calls.append(Call("log_partition", posterior=model))
                calls.append(Call("chain.decode", post, loss, switch_cost=0.1, **MARK))
    return calls


def test_random_tables_agree(kernel, level, dtype):
    for call in random_calls(dtype):
        result, expected = call.run(), call.expected
        if call.path == "best" and np.abs(expected.score).max() > 100:
            assert_identical(result.action, expected.action)
            np.testing.assert_allclose(result.score, expected.score, 1e-6, 1e-5)
        else:
            call.assert_agrees(dtype)


@pytest.mark.parametrize("labels", [3, 19])
def test_exact_ties_go_to_the_smallest_path(kernel, level, dtype, labels):
    rng = np.random.default_rng(1)
    rows = make.whole_scores(rng, (2, 5, labels), dtype)
    tables = make.whole_scores(rng, (2, 5, labels, labels), dtype, zeros=0.1)
    options = {"kind": "logits", "transition_kind": "logits", **MARK}
    expected = mr.reference.chain.viterbi(rows, tables, **options)
    assert_identical(mr.chain.viterbi(rows, tables, **options), expected)


@pytest.mark.parametrize("kind", make.KINDS)
def test_vectors_do_the_work_and_miss_no_fault(kernel, level, dtype, kind):
    rng = np.random.default_rng(2)
    tables = make.scores(rng, (20, 4, 3, 3), kind, dtype)
    tables[:, 0] = np.nan
    rows = make.scores(rng, (20, 4, 3), dtype=dtype)
    post = mr.chain.Posterior(rows, tables, transition_kind=kind, copy=False)
    with kernels_used() as used:
        mr.chain.decode(post, "hamming")
    assert used["exact"] == (40 if kernel == "exact" else 0)
    for sequence in reversed(range(20)):
        index = (sequence, 1 + sequence % 3, sequence % 2, sequence % 3)
        tables[index] = [np.nan, np.inf, -1e3][sequence % (2 if kind == "logits" else 3)]
        for method in (post.best, post.marginals):
            with refused("transitions", index):
                method()


@pytest.mark.parametrize("given", [None, "pairs", "parity"])
@pytest.mark.parametrize("kind", make.KINDS)
def test_vectors_answer_every_question(kernel, level, dtype, kind, given):
    rng, tags = np.random.default_rng(5), ["O", "B-X", "I-X"]
    automata = {"pairs": mr.constraints.tagging(tags), "parity": mr.constraints.parity(3, 1)}
    post = mr.chain.Posterior(
        make.scores(rng, (9, 6, 3), dtype=dtype),
        make.scores(rng, (9, 6, 3, 3), kind, dtype),
        transition_kind=kind,
        lengths=rng.integers(3, 7, size=9),
        given=automata.get(given),
    )
    methods = post.best, post.marginals, post.pair_marginals, post.entropy, post.transition_counts
    calls = [
        *((method,) for method in methods),
        (post.top_k, 3),
        (mr.chain.decode, post, "hamming"),
    ]
    calls += [] if given == "parity" else [(mr.spans.decode, post, tags)]
    with kernels_used() as used:
        for call in calls:
            assert_checks(*call)
        samples = [post.sample(count, 0) for count in (1, 40)]
    assert bool(used["exact"]) == (kernel == "exact")
    for own in samples:
        assert_identical(own, under_kernel("exact", post.sample, own.shape[1], 0))


def test_rows_that_nearly_sum_to_one_are_read_with_their_small_ends(kernel):
    end = np.array([0.001, 0.009])
    tables = make.scores(np.random.default_rng(3), (6, 2, 2)) * (1 - end[:, None])
    assert_checks(mr.chain.Posterior(np.full((6, 2), 0.5), tables, end=end).log_partition)


def test_a_broadcast_table_is_one_table(kernel):
    rng = np.random.default_rng(4)
    rows, table = make.scores(rng, (5, 6, 4)), make.scores(rng, (4, 4), zeros=0.2)
    expected = mr.chain.Posterior(rows, table).pair_marginals()
    for tables in (table[None, None], np.broadcast_to(table, (5, 6, 4, 4))):
        assert_identical(mr.chain.Posterior(rows, tables).pair_marginals(), expected)


def test_a_bad_broadcast_table_is_a_fault_only_if_a_step_reads_it(twin):
    rows, tables = np.full((2, 2, 2), 0.5), np.full((1, 1, 2, 2), np.nan)
    assert twin.chain.viterbi(rows, tables, lengths=[1, 1]).action.tolist() == [[0, -1]] * 2
    with refused("transitions", (0, 0, 0, 0)):
        twin.chain.viterbi(rows, tables)


@pytest.mark.parametrize(("dtype", "tiny"), [(np.float32, 3e-44), (np.float64, 1e-322)])
def test_a_subnormal_transition_keeps_its_digits_in_a_line_that_sums_to_over_1(twin, dtype, tiny):
    tables = np.array([[[1.008, tiny], [0.5, 0.5]], [[1.008, tiny], [0.5, 0.5]]], dtype)
    post = twin.chain.Posterior(np.eye(2, dtype=dtype), tables)
    expected = np.log(float(dtype(tiny))) - np.log(1.008)
    assert post.best().score == pytest.approx(expected, rel=1e-6)
