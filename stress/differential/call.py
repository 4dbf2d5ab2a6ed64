"""What a generator makes."""

from __future__ import annotations

from typing import Any, NamedTuple


class Call(NamedTuple):
    """A decoder's arguments. A method's first is its posterior."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    exact_ties: bool = False
    """Whether nothing rounds, so that the rule for ties leaves only the reference's action."""
