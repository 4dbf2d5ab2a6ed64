"""What a row found, as terminal text and as the tables of docs/benchmarks.md."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


class Outcome(NamedTuple):
    measured: str
    target: str
    figure: str = "-"
    holds: bool | None = None
    """None where something that the verdict needs was skipped."""
    limit: str = ""
    """How near the call is to the machine's limit."""
    ratios: tuple[float, float] | None = None
    """For a race, the fastest peer's time over ours, and its target."""

    @property
    def verdict(self) -> str:
        return {True: "holds", False: "SHORT", None: "not judged"}[self.holds]


Results = dict[str, dict[str, Outcome]]


def duration(seconds: float) -> str:
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-4 else (seconds * 1e6, "us")
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def as_text(name: str, outcome: Outcome) -> str:
    return (
        f"  {name:<56} {outcome.figure:>8}  target {outcome.target:<9} {outcome.verdict}\n"
        f"      {outcome.measured}"
    ) + (f"\n      at {outcome.limit}" if outcome.limit else "")


def summary(results: Results) -> str:
    verdicts = Counter(row.verdict for table in results.values() for row in table.values())
    return ", ".join(f"{verdict}: {count}" for verdict, count in verdicts.items())


def chart_name(level: str) -> str:
    return f"benchmarks-{level}.png"


def publish(level: str, header: list[str], results: Results) -> None:
    """Replace the page's section for this vector level, or add one."""
    lines = [f"![Each result beside its target]({chart_name(level)})", ""]
    lines += [f"- {line}" for line in header]
    for table, rows in results.items():
        has_limits = any(row.limit for row in rows.values())
        lines += ["", f"### {table}", ""]
        lines.append("| Workload | Measured | Result | Target | |" + " Of the limit |" * has_limits)
        lines.append("|---|---|--:|--:|---|" + "---|" * has_limits)
        lines += [
            f"| {name} | {row.measured} | **{row.figure}** | {row.target} | {row.verdict} |"
            + f" {row.limit} |" * has_limits
            for name, row in rows.items()
        ]
    opening, closing = f"<!-- figures: {level} -->", f"<!-- end: {level} -->"
    page = PAGE.read_text(encoding="utf-8")
    if opening not in page:
        page += f"\n## Figures: {level}\n\n{opening}\n{closing}\n"
    before, after = page[: page.index(opening)], page[page.index(closing) :]
    PAGE.write_text("\n".join([before + opening, *lines, after]), encoding="utf-8")
