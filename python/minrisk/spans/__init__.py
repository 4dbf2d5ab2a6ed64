"""Entities: whole spans of a tagged sequence, with probabilities and costs."""

from ._decode import SpanDecision, decode, probabilities
from ._from_tags import from_tags

__all__ = ["SpanDecision", "decode", "from_tags", "probabilities"]
