"""The table of final scores as Markdown and as LaTeX, in which every name stays text."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from marl.reports.markup import printable
from marl.stats.aggregates import MOST_SEEDS_SHOWN

HEADER = (
    *("Task", "Method", "Runs", "IQM", "95% interval", "Mean", "Seeds' scores"),
    *("Diverged", "Left out", "Played", "Against"),
)
# The columns that hold numbers.
NUMBERS = range(2, 9)
BETTER = {"max": "higher is better", "min": "lower is better"}
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "…": r"\ldots{}",
    # After the end of a line, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
} | {special: f"\\{special}" for special in "&%$#_{}"}


def number(value: float | None, scale: float = 0) -> str:
    """With the decimals that give it, or a `scale` that is larger, four figures."""
    if value is None or not math.isfinite(value):
        return ""
    size = max(abs(value), scale) or 1
    if not 1e-4 <= size < 1e12:
        return f"{value:.3e}"
    return f"{value:z,.{max(0, 3 - math.floor(math.log10(size)))}f}"


def estimate(value: float, interval: Sequence[float]) -> tuple[str, str]:
    """A value and its interval, with the same decimals. With few seeds that is empty."""
    scale = np.nanmax(np.abs([value, *interval]))
    middle, low, high = (number(one, scale) for one in (value, *interval))
    return middle, f"[{low}, {high}]" if low else ""


def markdown(tasks: Mapping[str, Mapping[str, Any]]) -> str:
    """`tasks` has each task's comparison, by its name."""
    lines = [list(HEADER), ["---:" if place in NUMBERS else "---" for place in range(len(HEADER))]]
    for task, compared in tasks.items():
        lines += [
            [cell if place in NUMBERS else markdown_text(cell) for place, cell in enumerate(row)]
            for row in rows(task, compared)
        ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latex(tasks: Mapping[str, Mapping[str, Any]]) -> str:
    """A tabular that needs no package."""
    columns = "".join("r" if place in NUMBERS else "l" for place in range(len(HEADER)))
    lines = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline",
        " & ".join(map(latex_text, HEADER)) + r" \\",
    ]
    for task, compared in tasks.items():
        lines.append(r"\hline")
        for row in rows(task, compared):
            cells = [
                (_maths if place in NUMBERS else latex_text)(cell) for place, cell in enumerate(row)
            ]
            lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def markdown_text(name: str) -> str:
    """An underscore inside a word starts no emphasis, so it is left as it is."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(name))


def latex_text(name: str) -> str:
    return "".join(LATEX.get(character, character) for character in printable(name))


def rows(task: str, compared: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """The cells under `HEADER`."""
    return [
        (
            *(task, one["name"], str(one["runs"]), *estimate(one["iqm"], one["ci95"])),
            " ".join(estimate(one["mean"], one["mean_ci95"])).strip() if "mean" in one else "",
            *(seeds(one["scores"]), str(one["diverged"]), str(one["left_out"])),
            *(one["played"], one["against"]),
        )
        for one in compared["methods"]
    ]


def seeds(scores: Sequence[float]) -> str:
    """Each seed's score, unless there are too many to read."""
    shown = scores if len(scores) <= MOST_SEEDS_SHOWN else ()
    return "; ".join(number(score, max(map(abs, scores))) for score in shown)


def _maths(cell: str) -> str:
    return "${}$".format(re.sub(r",(?=\d)", "{,}", cell)) if cell else ""
