"""Dependency trees: the best parse, arc marginals, and the parse of least risk."""

from ._decode import decode
from ._posterior import Posterior
from ._results import LabeledBest, LabeledDecision

__all__ = ["LabeledBest", "LabeledDecision", "Posterior", "decode"]
