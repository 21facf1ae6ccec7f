"""The logged values as CSV, and as the JSON that marl-eval reads."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from marl.config.directions import sign
from marl.files import spreadsheet_text
from marl.reports.runs import SCORE, logged_keys
from marl.reports.study import Method, Study, Task, told_apart

# A run's curve and its final score, signed so that higher is better.
Result = tuple[np.ndarray, float]


def as_csv(study: Study) -> str:
    """A line for each logged line of each run."""
    logged = logged_keys(study.runs)
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["run", "task", "method", "seed", *map(spreadsheet_text, logged)])
    for task in study.tasks:
        for run, method in task.runs.items():
            names = run.name, task.name, method, run.config.get("seed", "")
            labels = [*map(spreadsheet_text, names)]
            writer.writerows([*labels, *map(row.get, logged)] for row in run.rows)
    return out.getvalue()


def for_marl_eval(study: Study) -> tuple[dict[str, Any], str | None]:
    """{environment: {task: {algorithm: {run: {step: metrics}}}}}, and a note on what was changed.

    Within an environment marl-eval wants the same algorithms on every task, with as many runs of
    each. It draws every run's n-th evaluation at n intervals from step 0, whatever its step.
    """
    environments: dict[frozenset[str], dict[str, dict[str, list[Result]]]] = {}
    names = _eval_names([task.name for task in study.tasks])
    for task, name in zip(study.tasks, names, strict=True):
        if methods := _comparable(study, task):
            environments.setdefault(frozenset(methods), {})[name] = methods
    key = "return" if study.metric == SCORE else re.sub(r"[\W_]+", "-", study.metric.lower())
    key = f"negated-{key}" if study.mode == "min" else key
    found: dict[str, Any] = {}
    changes: dict[str, bool] = defaultdict(bool, {"negates the metric": study.mode == "min"})
    for tasks in environments.values():
        cells = [runs for methods in tasks.values() for runs in methods.values()]
        seeds = min(map(len, cells))
        curves = [curve for runs in cells for curve, _ in runs[:seeds]]
        grid = _even_steps(curves)
        changes["leaves out some seeds"] |= seeds < max(map(len, cells))
        changes["ends with the shortest run"] |= max(c[0, -1] for c in curves) > 1.05 * grid[-1]
        changes["interpolates the curves"] |= any(not np.isin(grid, c[0]).all() for c in curves)
        changes["repeats a first value at step 0"] |= any(curve[0, 0] for curve in curves)
        found["marl" if len(environments) == 1 else "+".join(tasks)] = {
            task: {name: _entries(runs[:seeds], key, grid) for name, runs in methods.items()}
            for task, methods in tasks.items()
        }
    made = "; ".join(change for change, needed in changes.items() if needed)
    note = f"marl-eval needs equal runs, evenly evaluated from step 0. Its file {made}."
    return found, note if made else None


def _comparable(study: Study, task: Task) -> dict[str, list[Result]]:
    """A trial that was stopped early would cut every other down to its few evaluations."""
    methods = [one for one in task.methods if any(run.finished for run in one.runs)] or task.methods
    names = _eval_names([method.general_name for method in methods])
    return {name: _results(study, method) for name, method in zip(names, methods, strict=True)}


def _results(study: Study, method: Method) -> list[Result]:
    """A run that diverged before it logged the metric has its score throughout."""
    way, end = sign(study.mode), max(run.env_steps for run in method.runs)
    return [
        (
            (curve if curve.size else np.array([[0, end], [score, score]])) * [[1], [way]],
            way * score,
        )
        for curve, score in zip(method.curves(study.metric), method.scores, strict=True)
    ]


def _eval_names(names: Sequence[str]) -> list[str]:
    """marl-eval folds case, splits names at commas, and keeps "extra" for itself."""
    plain = [name.lower().replace(",", ";") for name in names]
    return told_apart(["extra", *plain])[1:]


def _even_steps(curves: Sequence[np.ndarray]) -> np.ndarray:
    """From 0 to the end of the shortest curve, about as densely as the sparsest one there."""
    end = min(curve[0, -1] for curve in curves)
    intervals = min(np.count_nonzero((curve[0] > 0) & (curve[0] <= 1.05 * end)) for curve in curves)
    return np.linspace(0, end, max(1, int(intervals)) + 1).round()


def _entries(runs: Sequence[Result], key: str, grid: np.ndarray) -> dict[str, Any]:
    entries = {}
    for number, ((steps, values), score) in enumerate(runs, 1):
        entries[f"run_{number}"] = {
            f"step_{index}": {"step_count": int(step), key: [float(np.interp(step, steps, values))]}
            for index, step in enumerate(grid, 1)
        } | {"absolute_metrics": {key: [score]}}
    return entries
