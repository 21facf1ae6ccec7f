"""Curves files: a few runs' learning curves in one small CSV, which stands in for their folders."""

import csv
import io
import json
from importlib import resources
from pathlib import Path

import numpy as np

from marl.checkpoints.finding import readable
from marl.config.directions import DIVERGED
from marl.errors import UserError, unknown
from marl.files import spreadsheet_text
from marl.reports.runs import (
    FINAL_EPISODES,
    FINAL_SCORE,
    GREEDY_SHARE,
    SCORE,
    Run,
    is_number,
    without_usual,
)
from marl.reports.study import CURVES_KEY, Study, matters

SHIPPED = "curves:"
MOST_POINTS = 50
LARGEST_FILE = 50 * 2**20


def is_curves(place: str) -> bool:
    return place.startswith(SHIPPED) or place.lower().endswith(".csv")


def shipped() -> dict[str, Path]:
    folder = Path(str(resources.files("marl_experiments"))) / "curves"
    return {file.stem: file for file in sorted(folder.glob("*.csv"))}


def as_curves(study: Study) -> str:
    """The runs that count. A line's `settings` are given only where they change."""
    runs = [run for task in study.tasks for method in task.methods for run in method.runs]
    wanted = dict.fromkeys(
        ["seconds", study.metric, SCORE, FINAL_SCORE, FINAL_EPISODES, GREEDY_SHARE, DIVERGED]
    )
    keys = [key for key in wanted if any(run.last(key) is not None for run in runs)]
    out, written = io.StringIO(), None
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["run", "seed", "env_steps", *map(spreadsheet_text, keys), "settings"])
    for run in runs:
        config = {key: value for key, value in run.config.items() if matters(key)}
        settings = json.dumps(config, separators=(",", ":"))
        for steps, row in _thinned(run, keys).items():
            numbers = [f"{row[key]:.6g}" if key in row else "" for key in keys]
            labels = map(spreadsheet_text, (run.name, run.config.get("seed", "")))
            writer.writerow([*labels, steps, *numbers, "" if settings == written else settings])
            written = settings
    return out.getvalue()


def read_curves(place: str) -> list[Run]:
    """A file's runs. Its name is added to their settings, so they are never pooled with others."""
    name = place.removeprefix(SHIPPED)
    if place.startswith(SHIPPED) and name not in shipped():
        raise unknown("set of curves", name, shipped())
    path = shipped()[name] if place.startswith(SHIPPED) else Path(place).expanduser()
    with readable(path):
        if path.stat().st_size > LARGEST_FILE:
            raise UserError(f"{place} is too large for a curves file. Give the runs' folders.")
        text = path.read_text("utf-8-sig", errors="replace")
    try:
        return _parsed(text, path)
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError, csv.Error):
        raise UserError(
            f"{place} is no curves file: it needs the columns run, seed, env_steps and settings, "
            "with commas between them. Make one with: marl report runs=RUNS curves=FILE.csv"
        ) from None


def _parsed(text: str, path: Path) -> list[Run]:
    runs: dict[str, Run] = {}
    config: dict[str, str] = {}
    for line in csv.DictReader(io.StringIO(text)):
        if not any(line.values()):
            continue
        name, seed, settings = (line.pop(key) for key in ("run", "seed", "settings"))
        if settings:
            config = {key: str(value) for key, value in json.loads(settings).items()}
        if name not in runs:
            own = without_usual(config) | {"seed": seed or name, CURVES_KEY: path.stem}
            runs[name] = Run(f"{path.stem}:{name}", path, own, [], finished=True)
        numbers = {key: float(cell) for key, cell in line.items() if cell}
        runs[name].rows.append({key: value for key, value in numbers.items() if is_number(value)})
    if not runs:
        raise ValueError
    for run in runs.values():
        run.rows.sort(key=lambda row: row["env_steps"])
    return list(runs.values())


def _thinned(run: Run, keys: list[str]) -> dict[int, dict[str, float]]:
    """A long curve becomes the means of `MOST_POINTS` stretches, but keeps its last value."""
    rows: dict[int, dict[str, float]] = {}
    for key in (key for key in keys if key != "seconds"):
        points = list(run.curve(key).T)
        if len(points) > MOST_POINTS:
            stretches = np.array_split(np.array(points[:-1]), MOST_POINTS - 1)
            points = [*(stretch.mean(axis=0) for stretch in stretches), points[-1]]
        for steps, value in points:
            rows.setdefault(round(steps), {})[key] = value
    if (times := run.curve("seconds")).size:
        for steps, row in rows.items():
            row["seconds"] = round(float(np.interp(steps, times[0], times[1])), 1)
    return dict(sorted(rows.items()))
