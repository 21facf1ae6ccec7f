"""Draws a report's figures, and saves them as SVG and PDF, whose text stays text."""

import contextlib
import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from marl.config.directions import bounds
from marl.config.tasks import task_of
from marl.files import printable
from marl.reports.study import Method
from marl.stats.aggregates import FEWEST_SEEDS, seed_band

# Okabe and Ito's palette, which colour-blind readers can tell apart, with grey for its yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c8c8c")
WIDTH, COLUMNS, LONGEST_LINE, MOST_LINES = 10.0, 3, 48, 8
TITLES = {"env_steps": "Environment steps", "seconds": "Seconds of training"}
# How the title of each other key begins.
TITLE_STARTS = {
    "evaluation/return/team/": "Evaluation return of team {}",
    "evaluation/return/": "Evaluation return of {}",
    "evaluation/against/": "Return of {} against the rivals",
    "evaluation/game/": "{} in evaluation",
    "return/team/": "Training return of team {}",
    "return/": "Training return of {}",
    "game/": "{} in training",
    "": "{}",
}
STYLE = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "marl",
    # A name with dollar signs is no formula.
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.edgecolor": "#888888",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "xtick.color": "#555555",
    "ytick.color": "#555555",
    "figure.constrained_layout.use": True,
}


@dataclass(frozen=True)
class Estimate:
    """A row of an interval plot. `points` are the runs behind it."""

    label: str
    value: float
    interval: Sequence[float]
    colour: str
    points: Sequence[float] = ()


@contextlib.contextmanager
def _style() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@_style()
def curves(
    methods: Sequence[Method], colours: Mapping[str, str], panels: Sequence[tuple[str, str]]
) -> Figure:
    """A panel for each (metric, what it is drawn along)."""
    columns = min(len(panels), 2 if len(panels) == 4 else COLUMNS)
    rows, width = math.ceil(len(panels) / columns), WIDTH if columns > 1 else 0.6 * WIDTH
    labels = [_label(f"{method.name} (n={len(method.runs)})", width / 4.5) for method in methods]
    across = max(1, min(4, int(width * 12) // (_extent(labels)[0] + 6)))
    legend_lines = math.ceil(len(labels) / across) * _extent(labels)[1]
    figure = Figure((width, (2.6 if columns > 1 else 3.4) * rows + 0.2 * legend_lines))
    for place, (metric, along) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        _bands(axes, methods, colours, metric, along)
        axes.set(title=_label(title_of(metric), 0.8), xlabel=title_of(along))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        if along == "env_steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid()
    lines = [Line2D([], [], color=colours[method.name], linewidth=2.5) for method in methods]
    figure.legend(lines, labels, loc="outside upper center", ncols=across, frameon=False)
    return figure


def _bands(
    axes: Axes, methods: Sequence[Method], colours: Mapping[str, str], metric: str, along: str
) -> None:
    values = []
    for method in methods:
        each, colour = method.curves(metric, along), colours[method.name]
        limits = bounds(metric, np.hstack(each)[1])
        band = seed_band([(steps, heights) for steps, heights in each], bounds=limits)
        for curve in each if 1 < len(each) < FEWEST_SEEDS else ():
            axes.plot(*curve, color=colour, alpha=0.35, linewidth=0.7)
        axes.fill_between(band.steps, band.low, band.high, color=colour, alpha=0.16, linewidth=0)
        axes.plot(band.steps, band.mean, color=colour, marker="o" if len(band.steps) < 3 else "")
        if not len(band.steps):
            # The seeds have no stretch in common, so each is shown by itself.
            axes.plot(*np.hstack(each), ".", color=colour)
        values += [curve[1] for curve in each]
    # The band of a few seeds can be so wide that it would flatten every curve.
    seen = np.concatenate(values)
    if seen.size and (margin := 0.5 * np.ptp(seen)) > 1e-9 * np.abs(seen).max():
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, seen.min() - margin), min(high, seen.max() + margin))
    axes.set_xlim(left=0)


@_style()
def intervals(rows: Sequence[Estimate], title: str, chances: bool = False) -> Figure:
    labels = [_label(row.label) for row in rows]
    figure = Figure((0.8 * WIDTH, 0.55 + (0.2 + 0.16 * _extent(labels)[1]) * len(rows)))
    axes = figure.add_subplot()
    for place, row in enumerate(rows):
        axes.plot(
            row.interval, [place] * 2, color=row.colour, lw=13, alpha=0.35, solid_capstyle="butt"
        )
        axes.plot(row.points, [place] * len(row.points), "o", color=row.colour, markersize=3.5)
        axes.plot(row.value, place, "|", color="black", markersize=13, markeredgewidth=1.8)
    axes.set_yticks(range(len(rows)), labels)
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=_label(title, 2))
    if chances:
        axes.set_xlim(-0.01, 1.01)
        axes.axvline(0.5, color="#888888", linestyle=":", linewidth=1)
    axes.tick_params(axis="y", length=0, labelcolor="black")
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure


@_style()
def heat_map(names: Sequence[str], values: np.ndarray, columns: str) -> Figure:
    labels, count = [_label(name, 0.6) for name in names], len(names)
    room, cell = 0.07 * _extent(labels)[0], max(0.5, 0.25 * _extent(labels)[1])
    figure = Figure((1.7 + room + 1.12 * cell * count, 0.7 + 0.65 * room + cell * count))
    axes = figure.add_subplot()
    mesh = axes.pcolormesh(values, cmap="viridis", edgecolors="white", linewidth=1)
    bar = figure.colorbar(mesh, label="Mean return of the row", fraction=0.06)
    bar.solids.set(rasterized=False, edgecolor="face")  # type: ignore[union-attr]
    digits = int(np.clip(2 - np.floor(np.log10(np.abs(values).max() or 1)), 0, 2))
    for (row, column), value in np.ndenumerate(values):
        ink = "black" if value > values.min() + 0.55 * np.ptp(values) else "white"
        text = f"{value:z.{digits}f}"
        axes.text(column + 0.5, row + 0.5, text, color=ink, ha="center", va="center")
    middles = np.arange(count) + 0.5
    axes.set_xticks(middles, labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(middles, labels)
    axes.set(xlabel=columns.capitalize(), ylim=(count, 0))
    axes.tick_params(length=0, labelcolor="black")
    axes.spines[:].set_visible(False)
    return figure


def title_of(key: str) -> str:
    """A metric's key as words."""
    if task := task_of(key):
        own = key.removeprefix(f"evaluation/{task}/")
        return f"{title_of(f'evaluation/{own}')} on {task}"
    start = next(start for start in TITLE_STARTS if key.startswith(start))
    rest, form = key.removeprefix(start), TITLE_STARTS[start]
    # Agents and teams keep their names.
    words = form.format(re.sub("[/_]+", " ", rest) if form.startswith("{") else rest)
    return TITLES.get(key, words[:1].upper() + words[1:])


@_style()
def svg(figure: Figure) -> Markup:
    out = io.StringIO()
    figure.savefig(out, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    text = out.getvalue()
    return Markup(text[text.index("<svg") :])


@_style()
def pdf(figure: Figure) -> bytes:
    out = io.BytesIO()
    figure.savefig(out, format="pdf", metadata={"CreationDate": None})
    return out.getvalue()


def _label(name: str, scale: float = 1) -> str:
    """A long name is wrapped, so that none of its settings is lost."""
    width, text = int(scale * LONGEST_LINE), printable(name)
    return textwrap.fill(text, width, max_lines=MOST_LINES, placeholder="…", break_on_hyphens=False)


def _extent(labels: Sequence[str]) -> tuple[int, int]:
    """The most characters in a line, and the most lines in a label."""
    lines = [label.split("\n") for label in labels]
    return max(len(line) for own in lines for line in own), max(map(len, lines))
