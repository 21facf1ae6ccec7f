"""Lays a report out as one HTML file, which has no script and loads nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

from matplotlib.figure import Figure

from marl.reports import sections
from marl.reports.markup import Html, download, joined, table, tag
from marl.reports.matches import Matches
from marl.reports.runs import Run
from marl.reports.sections import Plots
from marl.reports.study import Method, Study, Task, differing_keys
from marl.reports.tables import BETTER, number

HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
    '<link rel="icon" href="data:,">'
)
LARGEST_ATTACHMENT = 2_000_000


@dataclass(frozen=True)
class Chapter:
    """One task. `ranked` has its methods, the best first."""

    task: Task
    compared: dict[str, Any]
    ranked: list[Method]
    matches: Matches


def page(
    title: str,
    study: Study,
    chapters: Sequence[Chapter],
    overall: Mapping[str, Any] | None,
    attachments: Sequence[tuple[str, str, str | None]],
) -> tuple[str, dict[str, Callable[[], Figure]]]:
    """The page, and a function that draws each of its plots, by name.

    `attachments` are the files that can be saved from the page: (name, text, any remark).
    """
    drawings: dict[str, Callable[[], Figure]] = {}
    runs = [run for task in study.tasks for run in task.runs]
    names = list(dict.fromkeys(one.general_name for task in study.tasks for one in task.methods))
    counts = {"run": len(runs), "method": len(names), "task": len(study.tasks)}
    summary = ", ".join(f"{count:,} {what}{'s' * (count != 1)}" for what, count in counts.items())
    links = [
        joined([download(name, "text/plain;charset=utf-8", text, name), remark or ""])
        for name, text, remark in attachments
        if len(text) <= LARGEST_ATTACHMENT
    ]
    better = f"; {BETTER[study.mode]}."
    lead = tag("p", f"{summary}. The score is ", tag("code", study.metric), better)
    parts = [tag("header", tag("h1", title), lead, tag("nav", *links, class_="soft"))]
    if study.notes:
        parts.append(tag("ul", *(tag("li", note) for note in study.notes), class_="note"))
    if overall is not None:
        colours = sections.colours_for([method["name"] for method in overall["methods"]], names)
        scale = "On each task, the worst score that was seen is 0 and the best is 1."
        ranking = sections.ranking(
            overall, colours, "normalised score", [], Plots("overall", drawings)
        )
        parts.append(tag("section", tag("h2", "Over all tasks"), tag("p", scale), ranking))
    parts += [
        _chapter(chapter, study.metric, names, Plots(chapter.task.name, drawings))
        for chapter in chapters
    ]
    parts.append(tag("section", tag("h2", "Runs"), _runs(study), _differences(study)))
    style = Html(resources.files(__package__).joinpath("page.css").read_text("utf-8"))
    head = tag("head", HEAD, tag("title", title), tag("style", style))
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', *parts), lang='en')}\n", drawings


def _chapter(chapter: Chapter, metric: str, names: Sequence[str], plots: Plots) -> Html:
    heading, ranked = tag("h2", chapter.task.name), chapter.ranked
    if not ranked:
        return tag("section", heading, tag("p", f"No run has logged {metric}.", class_="note"))
    general = sections.colours_for([method.general_name for method in ranked], names)
    colours = {one.name: general[one.general_name] for one in ranked if one.general_name in general}
    return tag(
        "section",
        heading,
        sections.learning(ranked, colours, metric, plots),
        sections.ranking(chapter.compared, colours, metric, ranked, plots),
        sections.played(chapter.matches, plots),
    )


def _runs(study: Study) -> Html:
    rows = [
        [
            *(run.name, task.name, method, run.conditions["played"], run.conditions["against"]),
            run.config.get("seed", ""),
            f"{run.env_steps:,}"
            + (" (diverged)" if run.diverged else "" if run.finished else " (unfinished)"),
            *map(number, (run.last("seconds"), run.score(study.metric))),
        ]
        for task in study.tasks
        for run, method in task.runs.items()
    ]
    texts = ["Run", "Task", "Method", "Played", "Against"]
    return table([*texts, "Seed", "Env steps", "Seconds", "Score"], rows, len(texts))


def _differences(study: Study) -> Html:
    """Runs that differ only in their seed share a line, and the longer list runs down the page."""
    runs = [run for task in study.tasks for run in task.runs]
    keys = [key for key in differing_keys(runs) if key != "seed"]
    heading = tag("h3", "Config keys that differ")
    if not keys:
        return joined(
            [heading, tag("p", "None, apart from any seeds." if len(runs) > 1 else "None.")]
        )
    configs: dict[tuple[str, ...], list[Run]] = {}
    for run in filter(lambda run: run.config, runs):
        configs.setdefault(tuple(run.config.get(key, "") for key in keys), []).append(run)
    grid: list[Sequence[object]] = [["", *(tag("code", key) for key in keys)]]
    for values, (first, *rest) in configs.items():
        more = tag("span", f" +{len(rest)}", class_="soft") if rest else ""
        grid.append([joined([first.name, more]), *values])
    if len(keys) > len(configs):
        grid = list(zip(*grid, strict=True))
    return joined([heading, table(grid[0], grid[1:], texts=len(grid[0]))])
