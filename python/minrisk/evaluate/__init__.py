"""What decisions cost, once the truth is known."""

from ._compare import compare
from ._cost import cost

__all__ = ["compare", "cost"]
