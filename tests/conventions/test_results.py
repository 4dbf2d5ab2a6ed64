"""Results and exceptions as objects."""

import pickle

import minrisk as mr
import numpy as np
import pytest
from common.checks import assert_identical, refused


@pytest.fixture
def decision(twin):
    allowed = [[True, True], [False, False]]
    loss = mr.losses.zero_one(["no", "yes"])
    return twin.decode([[0.25, 0.75]] * 2, loss, allowed=allowed, on_infeasible="mark")


def test_a_result_is_a_frozen_pair(twin, decision):
    best = twin.chain.viterbi([[0.0, 1.0]], kind="logits")
    for result, field in ((decision, "risk"), (best, "score")):
        action, value = result
        assert action is result.action is result[0]
        assert value is getattr(result, field)
        assert f"{field}=" in repr(result)
        for name in ("action", field, "feasible", "other"):
            with pytest.raises(AttributeError):
                setattr(result, name, 0)


def test_names(decision):
    assert decision.feasible.tolist() == [True, False]
    assert decision.names() == ["yes", None]
    assert decision.names({0: "nein", 1: "ja"}) == ["ja", None]
    with refused("labels", match="reorders"):
        decision.names(["yes", "no"])
    with refused("labels", match="3 names"):
        decision.names(["a", "b", "c"])


def test_names_follow_the_layout(twin):
    assert twin.decode([0, 1], "exact").names() == 1
    assert twin.decode([0, 1], "exact").names([("a", 1), ("b", 2)]) == ("b", 2)
    padded = twin.chain.viterbi([np.eye(2)] * 2, lengths=[2, 1])
    assert padded.names() == [[0, 1], [0, None]]
    assert padded.names(["a", "b"]) == [["a", "b"], ["a", None]]
    assert twin.chain.viterbi([np.eye(2), np.empty((0, 2))]).names(["a", "b"]) == [["a", "b"], []]


def test_a_result_survives_pickling(decision):
    restored = pickle.loads(pickle.dumps(decision))
    assert_identical(restored, decision)
    assert restored.names() == decision.names()


def test_a_posterior_survives_pickling(twin):
    post = twin.chain.Posterior(np.eye(2)[[1, 1]], given=mr.constraints.parity(2, 1))
    restored = pickle.loads(pickle.dumps(post))
    assert type(restored) is twin.chain.Posterior
    assert_identical(restored.best(), post.best())


@pytest.mark.parametrize(
    ("probs", "error"), [([[1, np.nan]], mr.InputError), ([[1, 0]], mr.InfeasibleError)]
)
def test_an_error_is_a_value_error_that_can_cross_processes(twin, probs, error):
    with pytest.raises(ValueError) as caught:
        twin.decode(probs, "exact", allowed=[False, False])
    restored = pickle.loads(pickle.dumps(caught.value))
    assert type(restored) is error
    assert (str(restored), restored.index) == (str(caught.value), caught.value.index)


def test_names_may_repeat(twin):
    samples = ["a", "b", "b"]
    assert twin.candidates.decode(samples, "exact").names(samples) == "b"
    tree = twin.trees.Posterior([[1, 0, 0], [0, 1, 0]]).best()
    assert tree.names(["ROOT", "bye", "bye"]) == ["ROOT", "bye"]


def test_a_whole_result_in_place_of_its_action(twin):
    post, probs, loss = twin.trees.Posterior([[1, 0]]), [0.9, 0.2], mr.sets.FBeta()
    with pytest.raises(mr.InputError, match=r"heads is a Best; pass its \.action"):
        post.log_prob(post.best())
    with pytest.raises(mr.InputError, match=r"actions is a Decision; pass its \.action"):
        twin.sets.risk(probs, twin.sets.decode(probs, loss), loss)
