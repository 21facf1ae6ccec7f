"""Chooses the plots of each part of a report, which go on the page and into PDF files."""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from marl.config.tasks import task_of
from marl.errors import UserError, unknown
from marl.reports import figures
from marl.reports.figures import COLOURS, Estimate
from marl.reports.runs import logged_keys
from marl.reports.study import Method, Study

# Without `metrics=`, and the most that it may name.
MOST_PANELS, MOST_CHOSEN = 6, 34
# A function that draws each plot, by its name.
Plots = dict[str, Callable[[], Figure]]


def of_task(
    study: Study,
    ranked: Sequence[Method],
    compared: Mapping[str, Any],
    cross_play: Mapping[str, Any] | None,
    others: Sequence[str] | None,
) -> Plots:
    """The best of `ranked` are drawn. "curves" has all the panels, which also come one by one."""
    if not (drawn := ranked[: len(COLOURS)]):
        return {}
    general = _colours([method.general_name for method in drawn], study)
    colours = {method.name: general[method.general_name] for method in drawn}
    panels, curves = _panels(drawn, study.metric, others), partial(figures.curves, drawn, colours)
    plots: Plots = {"curves": partial(curves, panels)}
    plots |= {f"{key} by {along}": partial(curves, [(key, along)]) for key, along in panels}
    plots |= _ranking(compared, colours, study.metric, {one.name: one.scores for one in drawn})
    if cross_play is not None:
        role = "partner" if cross_play["cooperative"] else "opponent"
        table = np.array(cross_play["table"])
        plots["cross_play"] = partial(figures.heat_map, cross_play["players"], table, role)
    return plots


def chosen(study: Study, patterns: Sequence[str] | None) -> list[str] | None:
    """The logged metrics that `metrics=` names, in its order."""
    if patterns is None:
        return None
    logged, found = logged_keys(study.runs), list[str]()
    for pattern in patterns:
        if not (own := [pattern] if pattern in logged else fnmatch.filter(logged, pattern)):
            raise unknown("metric", pattern, logged)
        found += [key for key in own if key not in found]
    if len(found) > MOST_CHOSEN:
        raise UserError(f"metrics= names {len(found):,} metrics. Choose at most {MOST_CHOSEN}.")
    return found


def over_tasks(study: Study, compared: Mapping[str, Any]) -> Plots:
    colours = _colours([method["name"] for method in compared["methods"]], study)
    return _ranking(compared, colours, "normalised score", {})


def _colours(ranked: Sequence[str], study: Study) -> dict[str, str]:
    """For the best few. A method keeps its colour across tasks, while there are enough."""
    order = study.method_names if len(study.method_names) <= len(COLOURS) else ranked
    return {name: COLOURS[order.index(name)] for name in ranked[: len(COLOURS)]}


def _panels(
    methods: Sequence[Method], metric: str, wanted: Sequence[str] | None
) -> list[tuple[str, str]]:
    logged = logged_keys(run for method in methods for run in method.runs)
    others = [k for start in ("return/team/", "game/") for k in logged if k.startswith(start)]
    others = [key for key in others if key.count("/") < 2 or not key.endswith("/episodes")]
    others = [*(key for key in logged if key == f"evaluation/{task_of(key)}/score"), *others]
    others = others if wanted is None else [key for key in wanted if key in logged]
    axes: list[str] = ["env_steps", "seconds"]
    panels = [(metric, along) for along in axes if along in logged]
    panels += [(other, "env_steps") for other in others if other != metric]
    return panels[:MOST_PANELS] if wanted is None else panels


def _ranking(
    compared: Mapping[str, Any],
    colours: Mapping[str, str],
    metric: str,
    scores: Mapping[str, Sequence[float]],
) -> Plots:
    plots: Plots = {}
    if sum(one["runs"] for one in compared["methods"]) > 1:
        estimates = [
            Estimate(name, one["iqm"], one["ci95"], colours[name], scores.get(name, ()))
            for one in compared["methods"]
            if (name := one["name"]) in colours
        ]
        plots["iqm"] = partial(figures.intervals, estimates, figures.title_of(metric))
    label = "{of} beats {over}: {probability:.2f}"
    chances = [
        Estimate(label.format(**one), one["probability"], one["ci95"], colours[one["of"]])
        for one in compared["improvements"]
        if one["of"] in colours and one["over"] in colours
    ]
    if chances:
        title = "Probability of improvement"
        plots["improvement"] = partial(figures.intervals, chances, title, chances=True)
    return plots
