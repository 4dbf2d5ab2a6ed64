"""The charts of docs/benchmarks.md."""

from __future__ import annotations

from io import BytesIO
from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from PIL import Image

from .report import PAGE

if TYPE_CHECKING:
    from .cliffs.search import Point
    from .cliffs.sweeps import Sweep

AXES = {"classes": "classes", "batch": "batch size", "longest": "longest of 64 sequences"}


def draw_sweeps(curves: list[tuple[Sweep, dict[int, Point]]], level: str) -> None:
    """A row for each function, and a column for each size that is swept."""
    functions = list(dict.fromkeys(sweep.function for sweep, _ in curves))
    figure = Figure((10, 1 + 1.7 * len(functions)), layout="constrained")
    grid = figure.subplots(len(functions), len(AXES), squeeze=False, width_ratios=[2, 1.2, 1])
    for sweep, points in curves:
        axes = grid[functions.index(sweep.function), list(AXES).index(sweep.axis)]
        style = {"color": "black", "zorder": 3} if sweep.variant == "float32" else {"marker": "."}
        times = [point.nanoseconds for point in points.values()]
        axes.plot(list(points), times, label=sweep.variant, linewidth=1, markersize=3, **style)
        axes.set(yscale="log", xscale="log" if sweep.axis == "longest" else "linear")
        axes.set_title(f"{sweep.function}, by {AXES[sweep.axis]}", fontsize=9, loc="left")
        axes.yaxis.set(major_locator=LogLocator(2), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter("{x:.3g}")
        axes.tick_params(labelsize=8)
        axes.minorticks_off()
        if sweep.axis != "classes":
            axes.legend(fontsize=7, frameon=False)
    for axes in grid.flat:
        axes.set_visible(axes.has_data())
    lines = {line.get_label(): line for axes in grid[:, 0] for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=6, frameon=False)
    figure.suptitle(f"Nanoseconds per element of the input ({level}, one thread)")
    _save(figure, "cliffs.png")


def _save(figure: Figure, name: str) -> None:
    """With a palette, which makes the file a third of the size."""
    buffer = BytesIO()
    figure.savefig(buffer, dpi=90)
    image = Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    image.save(PAGE.with_name(name), optimize=True)
