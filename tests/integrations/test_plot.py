import io

import matplotlib
import minrisk as mr
import numpy as np
import pandas as pd
import pytest
from common.checks import infeasible, refused
from matplotlib import pyplot
from matplotlib.backend_bases import MouseEvent
from matplotlib.figure import Figure
from minrisk import plot
from scipy.stats import binomtest

RANDOM = np.random.default_rng(0)
LABELS = ["O", "B", "I"]
BIO = mr.constraints.tagging(LABELS)
MISS = mr.losses.Matrix([[0, 9, 9], [1, 0, 1], [1, 1, 0]], rows="action", labels=LABELS)
WORDS = RANDOM.dirichlet([3, 1, 1], (2, 8))
PROBS = RANDOM.dirichlet(np.ones(3), 50)
TRUTH = RANDOM.integers(3, size=50)


def texts(artists):
    return [artist.get_text() for artist in artists]


def drawn_words(ax):
    """Each string as it is drawn. A formula comes out as separate glyphs."""
    file = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    parts = file.getvalue().split("</text>")[:-1]
    return [part.rpartition(">")[2].lstrip("\N{ZERO WIDTH SPACE}") for part in parts]


def shown_paths(ax):
    rows = texts(ax.get_yticklabels())
    return [[rows[round(y)] for y in line.get_ydata()] for line in ax.lines[:2]]


def test_two_classes_change_action_at_the_thresholds():
    spam = mr.losses.Matrix([[0, 1], [100, 0]], rows="action", labels=["ham", "spam"])
    ax = plot.regions(mr.losses.with_reject(spam, 0.5), probs=[[0.7, 0.3]])
    bands = [ax.transData.inverted().transform(band.get_verts())[:, 0] for band in ax.patches]
    ends = [(band.min(), band.max()) for band in bands]
    assert np.allclose(ends, [(0, 0.5), (0.995, 1), (0.5, 0.995)])
    assert ax.lines[-1].get_xdata() == pytest.approx([0.3])


@pytest.mark.parametrize("actions", [1, 3, 12])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_each_point_lies_in_the_region_of_its_decision(actions, scale):
    random = np.random.default_rng(actions)
    loss, probs = scale * random.normal(size=(actions, 3)), random.dirichlet(np.ones(3), 500)
    ax = plot.regions(loss, probs=probs)
    points = ax.lines[0].get_xydata()
    inside = np.transpose([patch.get_path().contains_points(points) for patch in ax.patches])
    assert np.array_equal(inside, np.eye(actions)[mr.decode(probs, loss / scale).action])
    assert len({patch.get_facecolor() for patch in ax.patches}) == actions


@pytest.mark.parametrize("classes", [2, 3])
def test_an_action_that_only_ties_has_no_region(classes):
    table = 1 - np.eye(classes)
    ax = plot.regions([*table, table[0], (table[0] + table[1]) / 2, table[0] + 1])
    never = ["never best" in text for text in texts(ax.get_legend().get_texts())]
    assert never == [False] * classes + [True] * 3


def test_regions_matches_a_frame_by_name():
    frame = pd.DataFrame(PROBS, columns=LABELS)
    expected = plot.regions(MISS, probs=PROBS).lines[0].get_xydata()
    assert np.allclose(
        plot.regions(MISS, probs=frame[LABELS[::-1]]).lines[0].get_xydata(), expected
    )
    for loss in ("exact", np.asarray(MISS)):
        ax = plot.regions(loss, probs=frame)
        assert texts(ax.texts) == texts(ax.get_legend().get_texts()) == LABELS


@pytest.mark.parametrize(
    ("emissions", "layout", "index"),
    [
        (WORDS[1, :6], {}, 0),
        (WORDS, {"lengths": [8, 6]}, 1),
        (WORDS.reshape(16, 3)[:14], {"lengths": [8, 0, 6]}, -1),
        ([WORDS[0], WORDS[1, :6]], {}, 1),
    ],
)
def test_sequence_shows_the_marginals_and_both_paths(emissions, layout, index):
    alone = mr.chain.Posterior(WORDS[1, :6], given=BIO)
    post = mr.chain.Posterior(emissions, given=BIO, **layout)
    ax = plot.sequence(post, MISS, index=index, switch_cost=0.1)
    likeliest, safest = shown_paths(ax)
    assert likeliest == alone.best().names() != safest
    assert safest == mr.chain.decode(alone, MISS, switch_cost=0.1).names()
    assert np.allclose(ax.images[0].get_array(), alone.marginals().T)


def test_masked_positions_are_blank_and_keep_their_numbers():
    ax = plot.sequence(mr.chain.Posterior(WORDS[0], mask=[0, 1, 1, 0, 1, 0, 0, 0]), "hamming")
    assert ax.lines[1].get_xdata().tolist() == [1, 2, 4]
    assert ax.images[0].get_array().mask[0].tolist() == [False, False, True, False]
    assert ax.get_xlim() == (0.5, 4.5)


@pytest.mark.parametrize("named", [False, True])
def test_a_rejection_gets_its_own_row(named):
    loss = mr.losses.with_reject(MISS if named else np.asarray(MISS), 0.5)
    post = mr.chain.Posterior(WORDS[0])
    ax = plot.sequence(post, loss, labels=None if named else LABELS, support=False)
    rows = [*LABELS, "reject"]
    assert texts(ax.get_yticklabels()) == rows
    assert shown_paths(ax)[1] == mr.chain.decode(post, loss, support=False).names(rows)
    assert "reject" in shown_paths(ax)[1]


def test_sequence_matches_a_frame_by_name():
    frame = pd.DataFrame(WORDS[0], columns=LABELS)[LABELS[::-1]]
    expected = shown_paths(plot.sequence(mr.chain.Posterior(WORDS[0]), MISS))
    assert shown_paths(plot.sequence(mr.chain.Posterior(frame), MISS)) == expected


def test_only_the_sequence_shown_must_be_feasible():
    post = mr.chain.Posterior(WORDS, lengths=[8, 2])
    long = mr.constraints.count(3, 1, min=3)
    assert shown_paths(plot.sequence(post, MISS, constraint=long))[1].count("B") >= 3
    with infeasible(1):
        plot.sequence(post, MISS, index=1, constraint=long)
    assert len(plot.sequence(post, MISS, index=1, constraint=long, on_infeasible="mark").lines) == 1


def test_coverage_is_the_cost_of_the_rows_kept():
    probs, truth = np.tile(PROBS[:25], (2, 1)), TRUTH
    loss = MISS * np.tile(np.arange(1, 26), 2)[:, None, None]
    action, risk = mr.decode(probs, loss)
    costs = np.asarray(loss)[np.arange(50), action, truth]
    kept = [risk <= most for most in np.unique(risk)[::-1]]
    frame = pd.DataFrame(probs, columns=LABELS)[LABELS[::-1]]
    ax = plot.coverage(frame, loss, truth=np.take(LABELS, truth))
    for line, values in zip(ax.lines, (costs, risk), strict=True):
        assert np.allclose(line.get_xydata(), [(1 - k.mean(), values[k].mean()) for k in kept])


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize("price", [0, 0.7, 20])
def test_coverage_marks_what_decode_rejects(price, as_table):
    loss = mr.losses.with_reject(MISS, price, by_truth=[0, 0.1 * price, 0])
    if as_table:
        loss = mr.losses.Matrix(loss, rows="action", actions=loss.actions, labels=LABELS)
    observed, expected, dot = plot.coverage(np.log(PROBS), loss, truth=TRUTH, kind="logits").lines
    decision = mr.decode(PROBS, loss)
    cost = mr.evaluate.cost(truth=TRUTH, action=decision, loss=loss).mean()
    assert np.allclose(dot.get_xydata(), [((decision.action == 3).mean(), cost)])
    assert expected.get_ydata().min() == pytest.approx(decision.risk.mean())
    assert observed.get_xydata()[-1] == pytest.approx([1, np.asarray(loss)[3, TRUTH].mean()])


def test_rejecting_a_loan_is_a_decision():
    loss = mr.losses.Matrix([[0, 5], [1, 0]], rows="action", actions=["accept", "reject"])
    ax = plot.coverage([[0.5, 0.5]], loss, truth=[0])
    assert (ax.get_ylabel(), ax.lines[0].get_ydata()) == ("mean cost of the rows kept", [1])


def test_numbered_labels_need_by():
    stars = mr.losses.ordinal([1, 2, 5])
    with refused("truth", match="by="):
        plot.coverage([[1, 0, 0]], stars, truth=[2])
    for by, cost in (("name", 1), ("index", 4)):
        assert plot.coverage([[1, 0, 0]], stars, truth=[2], by=by).lines[0].get_ydata() == [cost]


def test_reliability_of_two_classes():
    probs = pd.DataFrame({"no": [1, 0.8, 0.1, 0, 0], "yes": [0, 0.2, 0.9, 1, 1]})
    ax = plot.reliability(probs, truth=["no", "yes", "no", "yes", "yes"], bins=4)
    assert np.allclose(ax.lines[0].get_xydata(), [(0.1, 0.5), (2.9 / 3, 2 / 3)])
    intervals = [binomtest(*seen).proportion_ci(method="wilson") for seen in ((1, 2), (2, 3))]
    assert np.allclose([bar[:, 1] for bar in ax.collections[0].get_segments()], intervals)
    assert ax.get_xlabel() == "predicted P(yes)"


def test_reliability_of_the_likeliest_class_over_sequences():
    logits, truth = np.split(np.log(PROBS), [20]), np.split(TRUTH, [20])
    ax = plot.reliability(logits, truth=truth, kind="logits", bins=2)
    top, right = PROBS.max(axis=1), PROBS.argmax(axis=1) == TRUTH
    expected = [(top[part].mean(), right[part].mean()) for part in (top < 0.5, top >= 0.5)]
    assert np.allclose(ax.lines[0].get_xydata(), expected)


@pytest.mark.parametrize("label", [2, "I"])
def test_reliability_of_one_label_by_quantile(label):
    generator = np.random.default_rng(0)
    probs, truth = generator.dirichlet([5, 5, 1], 200), generator.integers(3, size=200)
    frame = pd.DataFrame(probs, columns=["O", "B", "I"])
    ax = plot.reliability(frame, truth=truth, label=label, bins="quantile")
    rows = probs[:, 2].argsort().reshape(10, 20)
    expected = np.c_[probs[rows, 2].mean(axis=1), (truth[rows] == 2).mean(axis=1)]
    assert np.allclose(ax.lines[0].get_xydata(), expected)
    assert ax.get_xlabel() == "predicted P(I)"


def test_reliability_on_the_logit_scale_tells_rare_events_apart():
    said = np.repeat([0, 0.001, 0.01, 0.1, 1], 1000)
    truth = np.concatenate([np.arange(1000) < count for count in (0, 2, 10, 50, 1000)])
    ax = plot.reliability(mr.estimate.from_binary(said), truth=truth, scale="logit", bins=20)
    assert ax.get_xscale() == ax.get_yscale() == "logit"
    assert np.allclose(ax.lines[0].get_xydata(), [(0.001, 0.002), (0.01, 0.01), (0.1, 0.05)])
    never, always = (line.get_xydata()[0] for line in ax.lines[2:])
    low, high = ax.get_ylim()
    assert 0 < low == never[1] < never[0] < 0.001 and 0.1 < always[0] < always[1] == high < 1
    assert {"never", "always", "0.001"} <= set(drawn_words(ax))


@pytest.mark.parametrize("name", ["$5 to $9", r"$\nope$", "_hidden", r"a\$b", "x^2 %"])
def test_names_stay_text(name):
    two, three = (mr.losses.zero_one([*"ab"[:count], name]) for count in (1, 2))
    for loss, times in ((two, 1), (three, 2)):
        ax = plot.regions(loss)
        assert drawn_words(ax).count(name) == times
        ax.legend()
        assert drawn_words(ax).count(name) == times
    assert f"P({name})" in drawn_words(plot.regions(two))
    assert name in drawn_words(plot.sequence(mr.chain.Posterior(WORDS), three))
    frame = pd.DataFrame([[0.2, 0.8]], columns=two.labels)
    assert f"predicted P({name})" in drawn_words(plot.reliability(frame, truth=[name]))


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: plot.regions(MISS, ax=ax),
        lambda ax: plot.sequence(mr.chain.Posterior(WORDS), MISS, ax=ax),
        lambda ax: plot.coverage(PROBS, MISS, truth=TRUTH, ax=ax),
        lambda ax: plot.reliability(PROBS, truth=TRUTH, ax=ax),
    ],
)
def test_given_axes_are_used_without_pyplot(draw):
    ax = Figure().subplots()
    assert draw(ax) is ax
    assert ax.has_data()
    assert drawn_words(ax)
    assert not pyplot.get_fignums()
    with refused("ax"):
        draw(ax.figure)


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("loss", lambda: plot.regions(np.eye(4))),
        ("loss", lambda: plot.regions("exact")),
        ("loss", lambda: plot.regions(mr.losses.binary([1, 2], 1))),
        ("probs", lambda: plot.regions(MISS, probs=np.log(PROBS))),
        ("post", lambda: plot.sequence(WORDS, MISS)),
        ("index", lambda: plot.sequence(mr.chain.Posterior(WORDS), MISS, index=2)),
        ("index", lambda: plot.sequence(mr.chain.Posterior(WORDS), MISS, index=0.5)),
        ("index", lambda: plot.sequence(mr.chain.Posterior(WORDS, lengths=[0, 1]), MISS)),
        ("labels", lambda: plot.sequence(mr.chain.Posterior(WORDS), MISS, labels=LABELS[::-1])),
        ("truth", lambda: plot.coverage(PROBS, MISS, truth=TRUTH[1:])),
        ("probs", lambda: plot.coverage(PROBS[:0], MISS, truth=[])),
        ("truth", lambda: plot.reliability(PROBS, truth=TRUTH - 1)),
        ("probs", lambda: plot.reliability(PROBS[:, 0], truth=TRUTH)),
        ("bins", lambda: plot.reliability(PROBS, truth=TRUTH, bins=0)),
        ("bins", lambda: plot.reliability(PROBS, truth=TRUTH, bins="uniform")),
        ("scale", lambda: plot.reliability(PROBS, truth=TRUTH, scale="log")),
        ("label", lambda: plot.reliability(PROBS, truth=TRUTH, label=3)),
        ("label", lambda: plot.reliability(PROBS, truth=TRUTH, label=[0, 1])),
    ],
)
def test_bad_input_leaves_no_figure(argument, call):
    with refused(argument):
        call()
    assert not pyplot.get_fignums()


def test_a_list_of_losses_is_drawn_by_its_names():
    post = mr.chain.Posterior([pd.DataFrame(WORDS[0], columns=LABELS)[["I", "O", "B"]]])
    by_sequence = [MISS * np.ones((8, 1, 1))]
    (expected,) = mr.chain.decode(post, by_sequence).names()
    assert shown_paths(plot.sequence(post, by_sequence))[1] == expected


def test_coverage_says_what_to_do_with_sequences():
    with refused("probs", match="join them"):
        plot.coverage([PROBS[:25], PROBS[25:]], MISS, truth=[TRUTH[:25], TRUTH[25:]])


@pytest.mark.parametrize("origin", ["upper", "lower"])
def test_shades_lie_in_their_labels_row_under_any_style(origin):
    probs = [[0.1, 0.7, 0.2], [0.1, 0.1, 0.8]]
    spoken = mr.ctc.Posterior(probs, mr.ctc.Vocabulary("-ab", blank=0))
    with matplotlib.rc_context({"image.origin": origin}):
        drawn = plot.sequence(mr.chain.Posterior(probs), "hamming"), plot.alignment(spoken, "ab")
    for ax in drawn:
        x, y = ax.transData.transform((0.25, 2))
        pointer = MouseEvent("motion_notify_event", ax.figure.canvas, x, y)
        assert ax.images[0].get_cursor_data(pointer) == pytest.approx(0.2)


def test_actions_differ_in_colour_under_a_style_that_repeats_them():
    cycle = matplotlib.cycler(color=["red", "blue"]) * matplotlib.cycler(linestyle=["-", ":"])
    with matplotlib.rc_context({"axes.prop_cycle": cycle}):
        ax = plot.regions(mr.losses.binary(1, 2))
    assert [line.get_color() for line in ax.get_legend().get_lines()] == ["red", "blue"]
