"""The twin of `minrisk.chain`."""

from ._decode import decode, risk
from ._posterior import Posterior, viterbi

__all__ = ["Posterior", "decode", "risk", "viterbi"]
