"""Entities in raw text, from a Hugging Face token classifier."""

from ._decoder import EntityDecoder

__all__ = ["EntityDecoder"]
