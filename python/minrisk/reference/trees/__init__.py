"""Dependency trees, in plain Python. See `minrisk.trees`."""

from ._decode import decode
from ._posterior import Posterior

__all__ = ["Posterior", "decode"]
