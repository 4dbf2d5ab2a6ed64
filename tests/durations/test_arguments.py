"""What is refused beside durations, and estimating them."""

import minrisk as mr
import numpy as np
import pandas as pd
import pytest
from common.checks import assert_close, refused
from scipy import sparse

ROWS = np.random.default_rng(0).dirichlet(np.ones(3), 7)
DURATIONS = np.random.default_rng(1).dirichlet(np.ones(4), 3)
STEPS = np.array([[0, 0.25, 0.75], [1, 0, 0], [0.5, 0.5, 0]])
NAMES = ["a", "b", "c"]


@pytest.mark.parametrize(
    ("changes", "argument", "index", "advice"),
    [
        ({"durations": DURATIONS.T}, "durations", (), r"\(3, D\)"),
        ({"durations": np.ones((3, 0))}, "durations", (), r"\(3, D\)"),
        ({"durations": DURATIONS * [[1], [3], [1]]}, "durations", (1,), "transition_kind"),
        ({"durations": np.log(DURATIONS)}, "durations", (0, 0), "logits"),
        ({"durations": mr.constraints.duration(3, min=2)}, "durations", (), "given="),
        ({"durations": None, "open_ends": True}, "open_ends", (), "durations="),
        ({"open_ends": "yes"}, "open_ends", (), "True or False"),
        ({"transitions": STEPS[[0, 2, 1]]}, "transitions", (1, 1), "diagonal"),
        ({"transitions": np.tile(STEPS, (7, 1, 1))}, "transitions", (), "one .K, K. table"),
    ],
)
def test_a_bad_model_is_refused(twin, changes, argument, index, advice):
    with refused(argument, index, advice):
        twin.chain.Posterior(
            ROWS, **{"transitions": STEPS, "durations": DURATIONS} | changes
        ).best()


def test_too_many_lengths_are_refused_at_once():
    post = mr.chain.Posterior(np.full((2000, 400), 1 / 400), durations=np.full((400, 1000), 1e-3))
    with refused("durations", (), "2..27"):
        post.best()


def test_lengths_beyond_the_longest_sequence_do_not_count_towards_the_limit():
    rows = 0.5 / 400 + 0.5 * np.eye(400)[[7, 7, 9]]
    post = mr.chain.Posterior(rows, durations=np.full((400, 1000), 1e-3))
    assert post.best().action.tolist() == [7, 7, 7]


def test_too_large_a_table_is_not_estimated():
    with refused("max_length", (), "2..27"):
        mr.estimate.durations_from_counts([[0, 1]], 2, max_length=2**26 + 1)


def test_an_infeasible_length_blames_the_durations(twin):
    with pytest.raises(mr.InfeasibleError, match="durations"):
        twin.chain.viterbi(ROWS, durations=[[0, 1]] * 3)


def test_spans_take_no_durations(twin):
    with refused("post", (), "durations"):
        twin.spans.decode(mr.chain.Posterior(ROWS, durations=DURATIONS), ["O", "B", "I"])


def test_transitions_may_be_sparse_or_left_out(twin):
    def marginals(steps, kind="probs"):
        post = twin.chain.Posterior(ROWS, steps, durations=DURATIONS, transition_kind=kind)
        return post.marginals()

    assert_close(marginals(sparse.csr_array(STEPS)), marginals(STEPS), 1e-12)
    assert_close(marginals(None), marginals(1 - np.eye(3), "weights"), 1e-12)


def test_names_are_matched(twin):
    frame, order = pd.DataFrame(ROWS, columns=NAMES), [2, 0, 1]
    loss = mr.losses.zero_one(NAMES, {"b": 5})
    with refused("durations", (), "same order"):
        twin.chain.Posterior(frame, durations=pd.DataFrame(DURATIONS, NAMES[::-1]))
    plain = twin.chain.Posterior(frame, durations=pd.DataFrame(DURATIONS, NAMES))
    moved = twin.chain.Posterior(frame.iloc[:, order], durations=DURATIONS[order])
    assert_close(twin.chain.decode(moved, loss), twin.chain.decode(plain, loss), 1e-12)


def test_a_calibrated_posterior_keeps_its_durations():
    rows = np.random.default_rng(2).dirichlet(np.ones(3), (60, 20))
    truth = mr.chain.Posterior(rows, STEPS, durations=DURATIONS).sample(1, seed=0)[:, 0]
    too_sure = mr.chain.Posterior(3 * np.log(rows), STEPS, kind="logits", durations=DURATIONS)
    calibrator = mr.estimate.calibrate(too_sure, truth, method="temperature")
    assert calibrator.temperature == pytest.approx(3, rel=0.2)
    assert calibrator(too_sure).log_prob(np.zeros((60, 20), int)).max() == -np.inf


def test_runs_are_counted_within_each_sequence():
    sequences = [list("aab"), [], list("bbbca"), list("a")]
    counts = np.array([[2, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0]])
    found = mr.estimate.durations_from_counts(sequences, NAMES)
    assert_close(found, mr.estimate.from_counts(counts[:, :3]), 1e-15)
    options = {"method": "mean", "concentration": [2, 1, 1, 0.5]}
    found = mr.estimate.durations_from_counts(sequences, NAMES, max_length=4, **options)
    assert_close(found, mr.estimate.from_counts(counts, **options), 1e-15)
    assert mr.estimate.durations_from_counts(np.zeros((3, 2), int), 1).tolist() == [[0, 1]]


def test_durations_are_recovered_from_samples():
    post = mr.chain.Posterior(np.full((40_000, 3), 1 / 3), STEPS, durations=DURATIONS)
    assert_close(mr.estimate.durations_from_counts(post.sample(1, seed=0), 3), DURATIONS, 0.03)


@pytest.mark.parametrize(
    ("options", "argument", "advice"),
    [
        ({"max_length": 2}, "max_length", "'b' lasts 3"),
        ({"max_length": 0}, "max_length", "at least 1"),
        ({"max_length": 10**12}, "max_length", "coarser"),
        ({}, "sequences", "no run of 'c'.*method='mean'"),
        ({"method": "map", "concentration": 0.5}, "sequences", "'a' that lasts 2"),
    ],
)
def test_counts_that_give_no_estimate(options, argument, advice):
    with refused(argument, (), advice):
        mr.estimate.durations_from_counts([list("abbb")], NAMES, **options)


def test_a_table_of_counts_must_have_every_length(twin):
    table = pd.crosstab(pd.Series([0, 0, 1, 1]), pd.Series([3, 4, 4, 5]), normalize="index")
    rows = mr.estimate.from_binary([0.1] * 3 + [0.9] * 5 + [0.1] * 4)
    with refused("durations", (), "reindex"):
        twin.chain.viterbi(rows, durations=table)
    whole = table.reindex(columns=range(1, 6), fill_value=0)
    assert twin.chain.viterbi(rows, durations=whole).action.tolist() == [0] * 3 + [1] * 5 + [0] * 4


def test_of_two_bad_costs_the_first_is_named_though_its_sequence_is_shorter(engine):
    post = engine.chain.Posterior([ROWS[:3], ROWS[3:]], STEPS, durations=DURATIONS)
    with refused("loss", (0, 0, 0)):
        engine.chain.decode(post, mr.losses.Matrix(np.full((7, 3, 3), 1e20), rows="action") * 1e20)
