"""The axes, colours, and how users' names are kept as plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from .._base import Array, InputError

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Options for any text that holds a user's name."""
ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}
"""Options for a legend that hides no data."""


def axes(ax: object) -> Axes:
    """`ax`, or those of a new figure. Ask last, so that bad input leaves no empty figure."""
    if ax is None:
        from matplotlib import pyplot  # Whoever brings their own axes may not want pyplot's state.

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InputError.about("ax", f"is a {type(ax).__name__}; pass one Matplotlib Axes")
    return ax


def colours(count: int) -> list[Any]:
    """Distinct colours: the style's own, if it has enough."""
    cycle = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", [])
    # A cycle of colours times line styles repeats each colour.
    own = list({to_rgba(colour): colour for colour in cycle}.values())
    if count <= len(own):
        return own[:count]
    return [matplotlib.colormaps["turbo"]((index + 0.5) / count) for index in range(count)]


def shade(ax: Axes, probs: Array, extent: tuple[float, float, float, float], name: str) -> None:
    """A row for each row of `probs`, from the top, whatever the style's `image.origin`."""
    # The scale stops short of the darkest blue, on which a path would not show.
    image = ax.imshow(
        probs,
        "Blues",
        vmin=0,
        vmax=1.25,
        aspect="auto",
        extent=extent,
        origin="upper",
        interpolation="nearest",
    )
    ax.figure.colorbar(image, ax=ax, label=name).ax.set_ylim(0, 1)


def legend(ax: Axes, entries: Sequence[tuple[Artist, object]], **options: Any) -> None:
    """A legend that shows each name as it is, even if the user draws it again."""
    for artist, name in entries:
        # Matplotlib reads text between dollars as a formula, and hides a label that starts with _.
        escaped = str(name).replace("$", r"\$")
        artist.set_label(f"\N{ZERO WIDTH SPACE}{escaped}" if escaped[:1] in "_" else escaped)
    box = ax.legend(handles=[artist for artist, _ in entries], frameon=False, **options)
    for text, (_, name) in zip(box.get_texts(), entries, strict=True):
        text.set(text=str(name), **PLAIN)
