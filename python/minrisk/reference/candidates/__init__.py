"""Candidate lists. See `minrisk.candidates`."""

from ._decode import decode, decode_batch, risk

__all__ = ["decode", "decode_batch", "risk"]
