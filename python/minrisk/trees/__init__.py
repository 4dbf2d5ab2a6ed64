"""Dependency trees: the best parse, arc marginals, and the parse of least risk."""

from ._decode import decode
from ._posterior import Posterior

__all__ = ["Posterior", "decode"]
