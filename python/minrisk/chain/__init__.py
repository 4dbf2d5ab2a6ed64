"""Sequences of labels: taggers, HMMs and linear-chain CRFs."""

from ._decode import decode, risk
from ._posterior import Posterior, viterbi

__all__ = ["Posterior", "decode", "risk", "viterbi"]
