"""Lays a report out as one HTML file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from marl.files import printable
from marl.reports import figures
from marl.reports.matches import Matches
from marl.reports.plots import Plots
from marl.reports.runs import Run
from marl.reports.study import Method, Study, Task, differing_keys, grouped
from marl.reports.templating import render
from marl.stats.aggregates import FEWEST_SEEDS

# Every page that marl has written holds this.
MARK = b"""img-src data:; style-src 'unsafe-inline'"><link rel="icon" href="data:,">"""


@dataclass(frozen=True)
class Chapter:
    """One task. `ranked` has its methods, the best first."""

    task: Task
    compared: dict[str, Any]
    ranked: list[Method]
    matches: Matches
    plots: Plots


def page(study: Study, title: str | None, **values: Any) -> str:
    """`values` are the others that the page's template names."""
    runs, names = study.runs, [task.name for task in study.tasks]
    usual = runs[0].name if len(runs) == 1 else " and ".join(names) if len(names) < 3 else "Report"
    return render(
        "page.html",
        title=title or usual,
        study=study,
        differences=_differences(runs),
        svg=figures.svg,
        fewest_seeds=FEWEST_SEEDS,
        most_drawn=len(figures.COLOURS),
        **values,
    )


def _differences(runs: Sequence[Run]) -> list[Sequence[str]]:
    """Runs that differ only in their seed share a line, and the longer list runs down the page."""
    if not (keys := [key for key in differing_keys(runs) if key != "seed"]):
        return []

    def values(run: Run) -> tuple[str, ...]:
        return tuple(run.config.get(key, "") for key in keys)

    grid: list[Sequence[str]] = [["", *(Markup("<code>%s</code>") % printable(k) for k in keys)]]
    for first, *rest in grouped((run for run in runs if run.config), values):
        grid.append([first.name + f" +{len(rest)}" * bool(rest), *values(first)])
    return list(zip(*grid, strict=True)) if len(keys) >= len(grid) else grid
