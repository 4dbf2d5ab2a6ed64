"""The twin of `minrisk.spans`."""

from ._decode import decode, probabilities
from ._from_tags import from_tags

__all__ = ["decode", "from_tags", "probabilities"]
