from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

from ..data import Data
from . import Prepared

UNITS = 1e6
"""The solver takes whole costs. Finer units would slow it down."""


def allocate(data: Data) -> Prepared:
    """Only the solver is timed: the risks and the arcs are made beforehand."""
    risks = data.probs @ data.loss.T
    rows, actions = risks.shape
    row, action = np.indices(risks.shape, np.int32).reshape(2, -1)
    action_nodes, sink = np.arange(rows, rows + actions, dtype=np.int32), rows + actions
    solver = SimpleMinCostFlow()
    choices = solver.add_arcs_with_capacity_and_unit_cost(
        row, rows + action, np.ones(risks.size, int), np.rint(risks.ravel() * UNITS).astype(int)
    )
    solver.add_arcs_with_capacity_and_unit_cost(
        action_nodes, np.full_like(action_nodes, sink), data.capacity, np.zeros(actions, int)
    )
    solver.set_nodes_supplies(np.arange(rows, dtype=np.int32), np.ones(rows, int))
    solver.set_node_supply(sink, -rows)

    def actions_taken(status: object) -> NDArray:
        assert status == solver.OPTIMAL
        return solver.flows(choices).reshape(risks.shape).argmax(1)

    return Prepared(solver.solve, actions_taken)
