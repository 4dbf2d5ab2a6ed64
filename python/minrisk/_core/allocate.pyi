from typing import Any

from .._allocate._api import Spending
from .._allocate._problem import Problem
from .._base import Array

def within_counts(problem: Problem, in_float64: bool) -> tuple[Any, Any, Any]: ...
def regrets(problem: Problem) -> Array: ...
def within_budgets(
    *,
    costs: Array,
    width: int,
    budgets: list[Spending],
    least: Array,
    most: Array,
    relaxed: Array | None,
) -> dict[str, Any]: ...
