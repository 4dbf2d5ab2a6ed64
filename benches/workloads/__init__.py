"""The rows of the benchmark: a module for each structure."""

from ..race import Row
from . import candidates, chain, constraints, flat, memory, scaling, startup

TABLES: dict[str, list[Row]] = {
    "The core": [*flat.ROWS, *chain.ROWS],
    "Other structures": [*constraints.ROWS, *candidates.ROWS],
    "Everywhere": [*scaling.ROWS, *startup.ROWS, *memory.ROWS],
}
