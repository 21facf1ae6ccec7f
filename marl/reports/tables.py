"""The cells of the table of final scores, for the terminal and for the templates."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from marl.reports.runs import FINAL_EPISODES, SCORE
from marl.reports.study import Method
from marl.stats.aggregates import MOST_SEEDS_SHOWN

HEADER = (
    *("Task", "Method", "Runs", "IQM", "95% interval", "Mean", "Seeds' scores"),
    *("Diverged", "Left out", "Played", "Against"),
)
BETTER = {"max": "higher is better", "min": "lower is better"}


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


def scored_by(method: Method, metric: str) -> str:
    counts = [run.last(FINAL_EPISODES) if metric == SCORE else None for run in method.runs]
    kinds = (f"{count:,.0f} fresh episodes" if count else "last logged value" for count in counts)
    return " or ".join(dict.fromkeys(kinds))


def length(method: Method) -> str:
    steps = sorted({run.env_steps for run in method.runs})
    span = f"{steps[0]:,}" + (f" to {steps[-1]:,}" if len(steps) > 1 else "")
    ended = all(run.finished or run.diverged for run in method.runs)
    return span if ended else f"{span} (unfinished)"
