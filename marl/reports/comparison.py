"""Which method is better, on one task or over several."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from marl.config.directions import bounds, sign
from marl.reports.conditions import pooled
from marl.reports.study import Method, Study, Task
from marl.stats.aggregates import interquartile_mean, probability_of_improvement, seed_mean

# With more methods than this, only the best is compared with each of the others.
MOST_IN_ALL_PAIRS = 4


def on_task(study: Study, task: Task, seed: int) -> dict[str, Any]:
    """The best method comes first."""
    rows: list[dict[str, Any]] = []
    for method in task.methods:
        limits = bounds(study.metric, method.scores)
        iqm, *interval = interquartile_mean([method.scores], seed, limits)
        mean, *ends = seed_mean(method.scores, limits)
        rows.append(
            _row(method.name, [method], iqm, interval)
            | {"mean": mean, "mean_ci95": ends, "scores": method.scores}
        )
    rows.sort(key=lambda row: -sign(study.mode) * row["iqm"])
    merits = {one.name: [sign(study.mode) * np.array(one.scores)] for one in task.methods}
    return {"methods": rows, "improvements": _improvements(rows, merits)}


def over_tasks(study: Study, seed: int) -> dict[str, Any] | None:
    """For the methods that ran on every task. A task's worst logged value is 0, and its best 1."""
    tasks = [task for task in study.tasks if task.methods]
    merits: dict[str, list[np.ndarray]] = {}
    methods: dict[str, list[Method]] = {}
    for task in tasks:
        curves = [run.curve(study.metric)[1] for method in task.methods for run in method.runs]
        seen = sign(study.mode) * np.concatenate([*curves, *(one.scores for one in task.methods)])
        for method in task.methods:
            methods.setdefault(method.general_name, []).append(method)
            merits.setdefault(method.general_name, []).append(
                (sign(study.mode) * np.array(method.scores) - seen.min()) / (np.ptp(seen) or 1)
            )
    rows = []
    for name, each in merits.items():
        if len(each) == len(tasks) > 1:
            iqm, *interval = interquartile_mean(each, seed)
            scores = np.concatenate(each).tolist()
            rows.append(_row(name, methods[name], iqm, interval) | {"scores": scores})
    rows.sort(key=lambda row: -row["iqm"])
    return {"methods": rows, "improvements": _improvements(rows, merits)} if rows else None


def _row(name: str, methods: Sequence[Method], iqm: float, interval: list[float]) -> dict[str, Any]:
    runs = [run for method in methods for run in method.runs]
    return {
        "name": name,
        "runs": len(runs),
        "diverged": sum(run.diverged for run in runs),
        "left_out": sum(method.left_out for method in methods),
        "iqm": iqm,
        "ci95": interval,
    } | pooled(run.conditions for run in runs)


def _improvements(
    rows: Sequence[Mapping[str, Any]], merits: Mapping[str, Sequence[np.ndarray]]
) -> list[dict[str, Any]]:
    """`merits` has each method's scores by task and seed, signed so that higher is better."""
    # One run against another says nothing that their scores do not.
    repeated = [row["name"] for row in rows if row["runs"] > 1]
    pairs = list(itertools.combinations(repeated, 2))
    improvements = []
    for first, second in pairs[: len(repeated) - 1] if len(repeated) > MOST_IN_ALL_PAIRS else pairs:
        chance, *interval = probability_of_improvement(merits[first], merits[second])
        improvements.append({"of": first, "over": second, "probability": chance, "ci95": interval})
    return improvements
