"""How a run's policies played when a metric was measured, and against whom."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

from marl import registry
from marl.algorithms.plugin import load_algorithm
from marl.checkpoints.checkpoint import load
from marl.config.tasks import task_of
from marl.errors import UserError
from marl.evaluation import scoring
from marl.reports.runs import GREEDY, GREEDY_SHARE, SCORE, Run
from marl.reports.study import SCORED_ON

UNKNOWN = "not recorded"
Conditions = dict[str, str]
MANNERS: dict[float | None, str] = {None: UNKNOWN, 0: "sampled", 1: "greedy"}


def measured_by(run: Run, metric: str, trust: bool) -> Run:
    """With its conditions, and the metric's task and partners, which runs must share to pool."""
    section = f"evaluation.tasks.{task_of(metric)}."
    own = {key: value for key, value in run.config.items() if key.startswith(section)}
    own = {key.removeprefix(section): value for key, value in own.items()}
    # A return with strangers is not compared with one that agents earn among themselves.
    partnered = f"{metric.removesuffix('score')}with/"
    if any(key.startswith(partnered) for row in run.rows for key in row):
        named = run.config.get("competition.held_out_runs", "null")
        own["partners"] = "held_out" if named == "null" else named
    run = replace(run, config=run.config | {f"{SCORED_ON}.{k}": own[k] for k in own})
    return replace(run, conditions=of_run(run, metric, trust))


def of_run(run: Run, metric: str, trust: bool) -> Conditions:
    """In words, under the keys `played` and `against`."""
    if not metric.startswith("evaluation/"):
        kinds = {"none": "", "partners": "a population of partners"}
        snapshots = kinds.get(run.config.get("competition.name", "none"), "past snapshots")
        return {"played": "exploring, in training", "against": _table(run, snapshots)}
    if metric.endswith(("/exploitability", "/nash_conv")):
        return {"played": played(run), "against": "a best response"}
    if task := task_of(metric):
        share = run.last(f"evaluation/{task}/greedy")
        against = f"the task {task}: {_words(run, SCORED_ON)}".removesuffix(": ")
        return {"played": MANNERS.get(share, "greedy and sampled"), "against": against}
    if metric != SCORE and not metric.startswith(("evaluation/against/", "evaluation/with/")):
        return {"played": played(run), "against": _table(run)}
    with contextlib.suppress(UserError):
        return dict(scoring.conditions(load(run.path, trust)))
    logged = any(key.startswith("evaluation/against/") for row in run.rows for key in row)
    rivals = _words(run, "evaluation.against") or ("random" if logged else "")
    return {"played": played(run), "against": rivals or _table(run)}


def pooled(each: Iterable[Mapping[str, str]]) -> Conditions:
    """Those of several runs, or of a method on several tasks."""
    rows = list(each)
    return {key: " or ".join(dict.fromkeys(row[key] for row in rows)) for key in rows[0]}


def played(run: Run) -> str:
    """In evaluation. A policy of action values, or a deterministic one, is always greedy."""
    share = 1 if GREEDY in run.config else run.last(GREEDY_SHARE)
    if share is None and (name := run.config.get("algorithm.name")) in registry.names("algorithm"):
        with contextlib.suppress(UserError):
            share = load_algorithm(name).head in ("q", "deterministic")
    return MANNERS.get(share, "greedy and sampled")


def _table(run: Run, snapshots: str = "") -> str:
    """Who else is at the table when the learners play together."""
    others = [_words(run, "players"), snapshots]
    return f"with {' and '.join(filter(None, others)) or 'itself'}" if run.config else UNKNOWN


def _words(run: Run, section: str) -> str:
    given = {k: v for k, v in run.config.items() if f"{k}.".startswith(f"{section}.")}
    return ", ".join(
        value if key == section else f"{key.removeprefix(f'{section}.')}={value}"
        for key, value in given.items()
        if value != "null"
    )
