"""Entities: whole spans of a tagged sequence, with probabilities and costs."""

from ._decode import decode, probabilities
from ._from_tags import from_tags

__all__ = ["decode", "from_tags", "probabilities"]
