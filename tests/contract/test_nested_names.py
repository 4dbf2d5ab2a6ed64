"""Names that come inside lists, in a shuffled index, or only from a part of the call."""

import minrisk as mr
import numpy as np
import pandas as pd
import pytest

NAMES, SHUFFLED = ["a", "b", "c"], ["c", "a", "b"]
PROBS = np.array([[0.2, 0.5, 0.3], [0.6, 0.3, 0.1], [0.1, 0.1, 0.8]])
FRAME = pd.DataFrame(PROBS, columns=NAMES)
OTHER = FRAME[SHUFFLED]
STEPS = pd.DataFrame(PROBS, index=NAMES, columns=NAMES)
LOSS = mr.losses.zero_one(NAMES, [1, 1, 9])
BY_NAME = ["c", "c", "c"]


def test_a_list_of_rows_or_frames_is_matched_by_name(twin):
    assert twin.decode(FRAME, LOSS).names() == BY_NAME
    assert twin.decode([row for _, row in OTHER.iterrows()], LOSS).names() == BY_NAME
    assert twin.decode([OTHER, OTHER], LOSS).names() == [BY_NAME] * 2
    assert twin.chain.decode([OTHER, OTHER], LOSS, lengths=[3, 3]).names() == [BY_NAME] * 2
    assert twin.chain.decode([[], OTHER], LOSS).names() == [[], BY_NAME]


def test_a_list_of_losses_keeps_their_names(twin):
    assert twin.decode(OTHER, [LOSS] * 3).names() == BY_NAME
    scaled = [LOSS * np.ones((length, 1, 1)) for length in (3, 2)]
    assert twin.chain.decode([OTHER, OTHER[:2]], scaled).names() == [BY_NAME, BY_NAME[:2]]


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("probs", lambda m: m.decode([FRAME, OTHER], LOSS)),
        ("emissions", lambda m: m.chain.viterbi([FRAME, OTHER], lengths=[3, 2])),
        ("emissions", lambda m: m.chain.viterbi([FRAME, PROBS])),
        ("allowed", lambda m: m.chain.viterbi([FRAME] * 2, allowed=[OTHER > 0.25] * 2)),
        ("transitions", lambda m: m.chain.viterbi(OTHER, [STEPS] * 3)),
        ("loss", lambda m: m.decode(FRAME, [STEPS] * 3)),
        ("loss", lambda m: m.decode(FRAME, [LOSS, LOSS, mr.losses.zero_one(SHUFFLED)])),
        ("end", lambda m: m.chain.viterbi(PROBS, start=FRAME.iloc[0], end=OTHER.iloc[0])),
        ("loss", lambda m: m.chain.decode(m.chain.Posterior(PROBS, start=OTHER.iloc[0]), LOSS)),
        ("allowed", lambda m: m.masked_argmin(FRAME, OTHER > 0.25, axis=0)),
        ("allowed", lambda m: m.trees.Posterior(FRAME[:2], allowed=OTHER[:2] > 0)),
        ("switch_cost", lambda m: m.chain.decode(PROBS, "hamming", switch_cost=STEPS[SHUFFLED])),
    ],
)
def test_names_that_disagree_are_refused(twin, argument, call):
    with pytest.raises(mr.InputError) as caught:
        call(twin)
    assert caught.value.argument == argument


@pytest.mark.parametrize(
    "call",
    [
        lambda m, shares: m.chain.viterbi(PROBS, start=shares),
        lambda m, shares: m.chain.viterbi(PROBS, pd.DataFrame(PROBS).loc[[2, 0, 1], [2, 0, 1]]),
        lambda m, shares: m.decode(PROBS, "exact", allowed=shares > 0.2),
        lambda m, shares: m.allocate(PROBS, "exact", (6 * shares).astype(int)),
        lambda m, shares: m.sets.decode(PROBS, mr.sets.FBeta(), allowed=shares > 0.2),
        lambda m, shares: m.sets.risk(PROBS, shares > 0.2, mr.sets.FBeta()),
        lambda m, shares: mr.losses.zero_one(3, 1 / shares),
        lambda m, shares: mr.losses.zero_one(3) * shares,
        lambda m, shares: mr.constraints.duration(3, (6 * shares).astype(int)),
    ],
)
def test_value_counts_are_not_read_by_position(twin, call):
    with pytest.raises(mr.InputError, match="by position or by number"):
        call(twin, pd.Series([2, 2, 2, 0, 0, 1]).value_counts(normalize=True))


def test_the_labels_name_the_actions_before_a_reject_action(twin):
    loss = mr.losses.with_reject(mr.losses.zero_one(3), 0.45)
    assert twin.decode(FRAME, loss).names() == ["reject", "a", "c"]
    unnamed = mr.constraints.count(3, 0).with_wildcard()
    assert twin.chain.decode(FRAME, loss, constraint=unnamed).names() == ["reject", "a", "c"]
    reordered = mr.constraints.parity(SHUFFLED, "a").with_wildcard()
    with pytest.raises(mr.InputError, match="same order"):
        twin.chain.decode(FRAME, loss, constraint=reordered)
