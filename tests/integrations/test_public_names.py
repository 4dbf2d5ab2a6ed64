"""The integrations keep their released names, as tests/compatibility has the rest do."""

import pickle
import pickletools

import minrisk as mr
import pytest
from common import public_names
from minrisk.sklearn import MinRiskClassifier, cost_scorer
from sklearn.linear_model import LogisticRegression


@pytest.mark.parametrize(
    "module", [*filter(public_names.is_integration, public_names.listed_modules())]
)
def test_a_module_agrees_with_the_listing(module):
    assert list(public_names.problems(module)) == []


def test_a_saved_model_and_its_scorer_name_only_paths_that_stay():
    loss = mr.losses.with_reject(mr.losses.zero_one(["a", "b"]), 0.25)
    model = MinRiskClassifier(LogisticRegression(), loss).fit([[0], [1]], ["a", "b"])
    pickled = pickle.dumps((model, cost_scorer(loss)), protocol=2)
    paths = {path for op, path, _ in pickletools.genops(pickled) if op.name == "GLOBAL"}
    assert {path for path in paths if path.startswith("minrisk")} == {
        "minrisk.losses Loss",
        "minrisk.sklearn MinRiskClassifier",
        "minrisk.sklearn _mean_cost",
    }
