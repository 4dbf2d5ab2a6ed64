"""Cuts a text into overlapping windows, and gives each word to exactly one of them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Window(NamedTuple):
    """The tokens that the model sees, and the words whose scores are taken from there."""

    start: int
    stop: int
    words: slice


def windows(tokens: Sequence[int], room: int, overlap: int) -> Iterator[Window]:
    """Windows of at most `room` tokens, of which neighbours share at most `overlap`.

    `tokens` holds each word's first token, and then the text's end. Windows hold whole words,
    except that a word longer than `room` has one to itself, without its tail.
    """
    count = len(tokens) - 1
    first = taken = 0
    while taken < count:
        end = max(bisect_right(tokens, tokens[first] + room) - 1, first + 1)
        following = end
        if end < count:
            # The overlap gives way where it would leave the next window no room for a new word.
            earliest = max(tokens[end] - overlap, tokens[end + 1] - room)
            following = min(bisect_left(tokens, earliest), end)
        # Parting the shared words in the middle leaves each the most context.
        middle = (following + end + 1) // 2
        yield Window(tokens[first], min(tokens[end], tokens[first] + room), slice(taken, middle))
        first, taken = following, middle
