"""The rows of the benchmark: a module for each structure."""

from ..race import Row
from . import (
    allocate,
    candidates,
    chain,
    constraints,
    flat,
    losses,
    memory,
    pruning,
    scaling,
    sets,
    spans,
    startup,
    trees,
)

TABLES: dict[str, list[Row]] = {
    "The core": [*flat.ROWS, *chain.ROWS],
    "Other structures": [
        *constraints.ROWS,
        *spans.ROWS,
        *losses.ROWS,
        *allocate.ROWS,
        *sets.ROWS,
        *trees.ROWS,
        *candidates.ROWS,
    ],
    "Past the dense limit": [*pruning.ROWS],
    "Everywhere": [*scaling.ROWS, *allocate.GROWTH, *startup.ROWS, *memory.ROWS],
}
