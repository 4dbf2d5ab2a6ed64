"""Limits on spending: never exceeded, and the gap is true."""

import itertools
import math

import minrisk as mr
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp


class Drawn:
    """Risks, and limits as the rows of a matrix. Some plan meets them, unless they are `tight`."""

    def __init__(self, seed, rows, actions=3, groups=2, tight=0.0, distinct=None):
        rng = np.random.default_rng(seed)
        same = rng.integers(distinct, size=rows) if distinct else np.arange(rows)
        self.risks = rng.normal(size=(rows, actions))[same]
        self.allowed = (rng.random((rows, actions)) < 0.9)[same]
        plan = rng.integers(actions, size=rows)
        self.allowed[np.arange(rows), plan] = True
        self.budgets, self.lines, self.ends, self.counts = [], [], [], {}
        for _ in range(rng.integers(1, 4)):
            usage = (rng.integers(-8 * (seed % 2), 64, (rows, actions)) / 8)[same]
            keys = rng.integers(groups, size=rows) if rng.random() < 0.5 else np.zeros(rows, int)
            limits = {}
            for key in np.unique(keys).tolist():
                line = usage * (keys == key)[:, None]
                limits[key] = line[np.arange(rows), plan].sum() - tight * (keys == key).sum()
                self._add(line, -np.inf, limits[key])
            self.budgets.append(mr.Budget(usage, limits, groups=keys))
        if seed % 3:
            most = np.bincount(plan, minlength=actions) + (seed % 3 == 1)
            least = [most[0] - 1 if most[0] else 0] + [0] * (actions - 1)
            self.counts = {"capacity": most, "minimum": least}
            for action in range(actions):
                self._add(
                    np.tile(np.arange(actions) == action, (rows, 1)), least[action], most[action]
                )

    def _add(self, line, least, most):
        self.lines.append(sparse.csr_matrix(line.ravel() * 1.0))
        self.ends.append((least, most))

    def arguments(self):
        options = {"budgets": self.budgets, "allowed": self.allowed, **self.counts}
        return (np.ones((len(self.risks), 1)), self.risks[..., None]), options

    def run(self, engine=mr):
        given, options = self.arguments()
        return engine.allocate(*given, **options)

    def fits(self, plans):
        taken = np.eye(self.risks.shape[1])[plans].reshape(len(plans), -1)
        totals, (least, most) = (sparse.vstack(self.lines) @ taken.T).T, np.transpose(self.ends)
        return ((least <= totals) & (totals <= most)).all(1) & (taken @ ~self.allowed.ravel() == 0)

    def optimum(self, whole=True):
        rows, actions = self.risks.shape
        one_each = LinearConstraint(sparse.kron(sparse.eye(rows), np.ones(actions)), 1, 1)
        limits = LinearConstraint(sparse.vstack(self.lines), *np.transpose(self.ends))
        return milp(
            self.risks.ravel(),
            constraints=[one_each, limits],
            integrality=int(whole),
            bounds=Bounds(0, self.allowed.ravel() * 1.0),
            options={"mip_rel_gap": 0},
        ).fun


@pytest.mark.parametrize("tight", [0, 0.5])
def test_against_enumeration(engine, tight):
    plans, refused = np.array(list(itertools.product(range(3), repeat=6))), 0
    for seed in range(40):
        drawn = Drawn(seed, 6, tight=tight)
        totals = drawn.risks[np.arange(6), plans].sum(1)[drawn.fits(plans)]
        if not len(totals):
            refused += 1
            with pytest.raises(mr.InfeasibleError, match=r"budgets\[\d\].*which is proved"):
                drawn.run(engine)
            continue
        result = drawn.run(engine)
        assert drawn.fits([result.action])
        assert result.gap == 0
        assert result.risk.sum() == pytest.approx(totals.min(), abs=1e-12)
    assert 0 < refused < 40 if tight else not refused


@pytest.mark.parametrize("seed", range(6))
def test_the_gap_against_an_integer_solver(seed):
    drawn = Drawn(seed, 70)
    result = drawn.run()
    assert drawn.fits([result.action])
    assert -1e-6 <= result.risk.sum() - drawn.optimum() <= result.gap + 1e-6
    given, options = drawn.arguments()
    assert mr.cross_check(mr.allocate, *given, **options).ok


@pytest.mark.parametrize("seed", [31, 311])
def test_the_search_prunes_no_better_plan(seed):
    drawn = Drawn(seed, 20, groups=5)
    assert drawn.run().risk.sum() == pytest.approx(drawn.optimum())


def test_a_proof_names_only_the_limits_that_it_uses():
    probs = np.random.default_rng(0).dirichlet([1, 1], 5000)
    budgets = [mr.Budget([-1, 0], -2600), mr.Budget([0, -1], -2500), mr.Budget([1, 1], 9000)]
    with pytest.raises(
        mr.InfeasibleError, match=r"budgets\[0\].*budgets\[1\].*is proved"
    ) as caught:
        mr.allocate(probs, "exact", budgets=budgets)
    assert "budgets[2]" not in str(caught.value)


@pytest.mark.parametrize("distinct", [None, 7])
@pytest.mark.parametrize("seed", [0, 1, 3, 4, 5, 6])
def test_many_rows_are_near_the_relaxation(seed, distinct):
    drawn = Drawn(seed, 2000, distinct=distinct)
    result = drawn.run()
    assert drawn.fits([result.action])
    excess = result.risk.sum() - drawn.optimum(whole=False)
    # Unless a search has ruled out all better plans, the bound is below the relaxation's optimum.
    assert result.gap == 0 or excess <= result.gap + 1e-6
    # A row's risks differ by about 1.
    assert -1e-6 <= excess < len(drawn.ends)
    assert result.gap < len(drawn.ends)


def test_tight_groups_with_capacities_that_leave_no_room():
    drawn = Drawn(2, 2000, groups=200)
    assert drawn.fits([drawn.run().action])


def test_thousands_of_groups():
    rng = np.random.default_rng(0)
    saving, minutes = rng.random((2, 3000, 6))
    budget = mr.Budget({1: minutes.ravel()}, 1.0, groups=np.repeat(np.arange(3000), 6))
    loss = np.stack([saving.ravel(), 0 * saving.ravel()], 1)[..., None]
    result = mr.allocate(np.ones((18_000, 1)), loss, budgets=[budget])
    assert max(result.spent[0].values()) <= 1
    subsets = np.array(list(itertools.product([0, 1], repeat=6))).T
    most_saved = np.where(minutes @ subsets <= 1, saving @ subsets, 0).max(1).sum()
    assert result.risk.sum() == pytest.approx(saving.sum() - most_saved, rel=1e-9)


@pytest.mark.parametrize(
    ("usage", "limit", "taken"),
    [([0.1] * 4, 0.3, 2), ([0.1] * 11, 1.0, 10), ([1e16, 1, 1, 1, -1e16], 2, 4)],
)
def test_rounding_exceeds_no_limit(engine, usage, limit, taken):
    result = engine.allocate([[0, 1]] * len(usage), "exact", budgets=[mr.Budget({1: usage}, limit)])
    assert result.action.sum() == taken
    assert result.spent == (math.fsum(usage * result.action),)
    assert result.spent[0] <= limit


def test_an_error_rate_takes_the_surest_rows(engine, dtype):
    chance = np.random.default_rng(0).uniform(0.5, 1, 14).astype(dtype)
    budget = mr.Budget.error_rate(1, 0, 0.15)
    result = engine.allocate(np.c_[1 - chance, chance], "exact", budgets=[budget])
    shares = np.cumsum(np.sort(1 - chance)) / np.arange(1, 15)
    taken = np.count_nonzero(shares <= 0.15)
    assert 0 < taken < 14
    np.testing.assert_array_equal(result.action, chance >= np.sort(chance)[-taken])
    assert result.spent == (pytest.approx(shares[taken - 1], rel=1e-6),)


def test_budgets_that_do_not_bind_leave_the_exact_answer(engine):
    probs = np.random.default_rng(0).dirichlet([1, 1, 1], 90).round(1) + 0.125
    alone = engine.allocate(probs, "exact", [20, 20, None], kind="weights")
    budgets = [mr.Budget([1, 2, 3], 1000)]
    result = engine.allocate(probs, "exact", [20, 20, None], budgets=budgets, kind="weights")
    np.testing.assert_array_equal(result.action, alone.action)
    np.testing.assert_array_equal(result.prices, alone.prices)
    assert (result.gap, result.budget_prices) == (0, (0,))


def test_a_cost_that_no_action_avoids_changes_nothing(engine, dtype):
    probs = np.array([[1, 5, 2], [2, 4, 2], [0, 6, 2]], dtype) / 8
    loss = np.array([[0, 1, 1e18], [1, 0, 1e18]])
    assert engine.allocate(probs, loss, budgets=[mr.Budget([0, 1], 2)]).action.tolist() == [1, 0, 1]


def test_a_group_that_cannot_be_met_is_named(engine):
    budget = mr.Budget([2, 3], {"north": 9, "south": 3}, groups=["north", "south", "south"])
    with pytest.raises(mr.InfeasibleError, match=r"budgets\[1\].*3.0.*'south'.*which is proved"):
        engine.allocate([[0.5, 0.5]] * 3, "exact", budgets=[mr.Budget([0, 1], 5), budget])


def test_two_budgets_that_exclude_each_other_are_proved_to():
    probs = np.random.default_rng(0).dirichlet([1, 1], 5000)
    budgets = [mr.Budget([1, 0], 2400), mr.Budget([0, 1], 2500)]
    with pytest.raises(mr.InfeasibleError, match=r"budgets\[0\].*budgets\[1\].*which is proved"):
        mr.allocate(probs, "exact", budgets=budgets)


def test_a_failure_without_a_proof_says_so():
    """Even usages cannot add up to an odd total, but fractions of them can."""
    budgets = [mr.Budget([0, 2], 101), mr.Budget([0, -2], -101), mr.Budget([1, 1], 500)]
    with pytest.raises(mr.InfeasibleError, match=r"budgets\[[01]\].*not proved") as caught:
        mr.allocate(np.random.default_rng(0).dirichlet([1, 1], 100), "exact", budgets=budgets)
    assert "budgets[2]" not in str(caught.value)


def test_an_exact_total_that_only_a_search_finds_is_never_refuted():
    plans = np.array(list(itertools.product([0, 1], repeat=10)))
    for seed in range(100):
        rng = np.random.default_rng(seed)
        chance, usage = rng.random(10), rng.integers(1, 200, 10)
        total = usage @ rng.integers(2, size=10)
        budgets = [mr.Budget({1: usage}, total), mr.Budget({1: -usage}, -total)]
        result = mr.allocate(np.c_[1 - chance, chance], "exact", budgets=budgets)
        least = np.abs(plans[plans @ usage == total] - chance).sum(1).min()
        assert (result.risk.sum(), result.gap) == (pytest.approx(least), 0)


def test_an_open_gap_is_the_distance_to_the_bound_at_its_prices():
    with_slack = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        risks, usage = rng.normal(size=(300, 4)), rng.random((4, 300, 4))
        budgets = [mr.Budget(own, 120) for own in usage]
        risks[:, 0] += 0.1
        result = mr.allocate(np.ones((300, 1)), risks[..., None], minimum={0: 72}, budgets=budgets)
        prices, floor_price = np.array(result.budget_prices), result.rule._prices[0]
        priced = risks + np.tensordot(prices, usage, 1) + result.rule._prices
        bound = priced.min(1).sum() - 120 * prices.sum() - 72 * floor_price
        if result.gap:
            assert result.gap == pytest.approx(result.risk.sum() - bound, rel=1e-5)
            with_slack += floor_price < 0 and np.count_nonzero(result.action == 0) > 72
    assert with_slack


@pytest.mark.parametrize(
    ("limit", "loss", "fault"), [(2, [[0, 1], [1, 0]], "limit is 1"), (0, [[0, 1], [1, 0]], "gap")]
)
def test_cross_check_finds_a_broken_limit_and_a_false_gap(limit, loss, fault):
    def wrong(probs, loss, budgets):
        return mr.allocate(probs, loss, budgets=[mr.Budget([0, 1], limit)])

    wrong.__wrapped__ = mr.allocate
    report = mr.cross_check(wrong, [[0.25, 0.75]] * 2, loss, budgets=[mr.Budget([0, 1], 1)])
    assert not report.ok
    assert fault in repr(report)
