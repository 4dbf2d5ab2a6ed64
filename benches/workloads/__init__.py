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
    scaling,
    sets,
    spans,
    startup,
)

TABLES: dict[str, list[Row]] = {
    "The core": [*flat.ROWS, *chain.ROWS],
    "Other structures": [
        *constraints.ROWS,
        *spans.ROWS,
        *losses.ROWS,
        *allocate.ROWS,
        *sets.ROWS,
        *candidates.ROWS,
    ],
    "Everywhere": [*scaling.ROWS, *allocate.GROWTH, *startup.ROWS, *memory.ROWS],
}
