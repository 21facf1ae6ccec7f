"""Draws experiments/curves/ for docs/results.md: python -m benchmarks.draw_curves"""

import math
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from benchmarks.reproduce import ROWS, Row
from marl.reports.curves import SHIPPED, read_curves, shipped
from marl.reports.figures import COLOURS, STYLE

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "reproduction.png"
COLUMNS = 4


def panel(axes: Axes, row: Row) -> None:
    """A line for each seed, and a dashed one at the published mean."""
    metric = f"game/{row.metric}" if row.metric else "return/team/agent"
    runs = read_curves(SHIPPED + row.experiment)
    seeds = [run for run in runs if run.config["env.kwargs.task"] == row.task]
    for run, colour in zip(seeds, COLOURS, strict=False):
        axes.plot(*run.curve(metric), color=colour, linewidth=1.2)
    if row.published:
        axes.axhline(float(row.published.split()[0]), color="black", linestyle="--", linewidth=0.9)
        axes.set_ylim(0, 1.05)
    axes.set(title=f"{row.experiment}\n{row.task}", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid()


if __name__ == "__main__":
    with matplotlib.style.context(["default", STYLE]):
        rows = [row for row in ROWS if row.experiment in shipped()]
        lines = math.ceil(len(rows) / COLUMNS)
        figure = Figure((10, 2 * lines))
        for place, row in enumerate(rows, 1):
            panel(figure.add_subplot(lines, COLUMNS, place), row)
        figure.supxlabel("Environment steps", fontsize=10)
        figure.supylabel("Score of the training episodes", fontsize=10)
        figure.savefig(PICTURE, dpi=110)
