"""`marl runs`. It reads only a run's config, its state and the end of its log."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from marl import references
from marl.checkpoints import finding, run_folder, run_state
from marl.config import validation
from marl.config.directions import DIVERGED, direction
from marl.errors import unknown
from marl.reports.runs import Run, find_runs, flat, is_number, places_in, reached_stop, read_config
from marl.reports.settings import RunsSettings
from marl.reports.study import CHOICES, GAME_KEYS, differing_keys, grouped, matters

Row = dict[str, Any]
# Each of these brings defaults of its own, which say little beside it.
FAMILY = (*GAME_KEYS, "env.kwargs.task", *CHOICES)
SORTED_BY = {"run": "name", "state": "state", "steps": "env_steps", "score": "score", "age": "age"}


def list_runs(settings: RunsSettings) -> dict[str, Any]:
    """What `output=` writes. `keys` are the settings that differ, the most telling first."""
    now, found = time.time(), find_runs(places_in(settings.runs))
    rows = dict(_read(name, path, settings.metric, now) for name, path in found)
    wanted = _wanted(settings.where)
    known = {key for run in rows for key in run.config}
    for key in [*wanted, *settings.columns]:
        if key not in known:
            raise unknown("config key", key, known)
    if settings.sort not in known | SORTED_BY.keys():
        raise unknown("column or config key", settings.sort, known | SORTED_BY.keys())
    if settings.metric != RunsSettings.metric and all(r["score"] is None for r in rows.values()):
        logged = {key for run in rows for row in run.rows for key in row}
        raise unknown("metric", settings.metric, logged)
    runs = [
        run
        for run, row in rows.items()
        if settings.state in (None, row["state"])
        and all(_comparable(run.config.get(key)) in values for key, values in wanted.items())
    ]
    keys = list(settings.columns) or _telling_keys(runs)
    listed = [
        rows[run] | {"settings": {key: run.config[key] for key in keys if key in run.config}}
        for run in _sorted(runs, rows, settings)
    ]
    return {"runs": listed, "keys": keys, "metric": settings.metric, "found": len(rows)}


def _read(name: str, path: Path, metric: str, now: float) -> tuple[Run, Row]:
    config = read_config(path)
    last, scored = (run_folder.last_line(path, key) for key in ("env_steps", metric))
    lines = [{k: v for k, v in line.items() if is_number(v)} for line in (scored, last)]
    # They tell the steps of a run that has no log.
    checkpoints = [] if last else finding.checkpoints_of(path)
    steps = lines[1].get("env_steps", max(map(finding.steps_of, checkpoints), default=0))
    state, reason = run_state.read(path)
    # Earlier releases noted no state, and of a fault they left at most this line.
    if state is None and last.get(DIVERGED):
        state, reason = "failed", "Learning diverged."
    elif state is None:
        done = reached_stop(config.get("stop"), [lines[0], lines[1] | {"env_steps": steps}], path)
        state = "finished" if done and steps and config.get("stop") else "stopped"
    written = (path / run_folder.METRICS, path / run_folder.CONFIG, path)
    changed = next(place.stat().st_mtime for place in written if place.exists())
    shown = {key: references.stored(value) for key, value in flat(config)}
    run = Run(name, path, shown, lines, state == "finished")
    row = {"name": name, "path": path, "state": state, "reason": reason, "env_steps": int(steps)}
    return run, row | {"score": lines[0].get(metric), "age": max(0.0, now - changed)}


def _wanted(where: Mapping[str, Any]) -> dict[str, set[Any]]:
    """For each dotted key, the values that pass. A list is any of its items, or that very list."""
    wanted = {}
    for key, value in validation.flat(where).items():
        options = [value, *value] if isinstance(value, list) else [value]
        wanted[key] = {_comparable(text) for one in options for _, text in flat({key: one})}
    return wanted


def _comparable(text: str | None) -> tuple[bool, float, str]:
    """Numbers come first, in the order of their sizes, and 1e6 is 1000000."""
    try:
        return False, float(text or ""), ""
    except ValueError:
        return True, 0.0, "null" if text is None else text


def _sorted(runs: Sequence[Run], rows: Mapping[Run, Row], settings: RunsSettings) -> list[Run]:
    """Runs that lack the value come last either way."""
    key, column = settings.sort, SORTED_BY.get(settings.sort)
    if key == "run":
        return list(runs)[:: -1 if settings.reverse else 1]
    if column:
        values = {run: rows[run][column] for run in runs if rows[run][column] is not None}
    else:
        values = {run: _comparable(run.config[key]) for run in runs if key in run.config}
    falling = key == "steps" or (key == "score" and direction(settings.metric) != "min")
    ranked = sorted(values, key=values.__getitem__, reverse=falling != settings.reverse)
    return ranked + [run for run in runs if run not in values]


def _telling_keys(runs: Sequence[Run]) -> list[str]:
    families = grouped(runs, lambda run: tuple(run.config.get(key) for key in FAMILY))
    varied = {key for family in families for key in differing_keys(family)}

    def rank(key: str) -> tuple[bool, ...]:
        return (
            key not in FAMILY,
            not (matters(key) or key == "seed"),
            key not in varied,
            key == "seed",
        )

    return sorted(differing_keys(runs), key=rank)
