"""The parts of a page that have figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from marl.reports import figures
from marl.reports.figures import COLOURS, Estimate
from marl.reports.markup import Html, data_url, download, joined, table, tag
from marl.reports.matches import Matches
from marl.reports.runs import FINAL_EPISODES, SCORE
from marl.reports.study import Method
from marl.reports.tables import estimate, seeds
from marl.stats.aggregates import FEWEST_SEEDS

MOST_PANELS = 6


@dataclass(frozen=True)
class Plots:
    """The plots of one part of a page, which are also wanted as files.

    Attributes:
        drawings: Gets a function that draws each, under its name after `prefix`.
    """

    prefix: str
    drawings: dict[str, Callable[[], Figure]]

    def keep(self, name: str, draw: Callable[[], Figure]) -> None:
        self.drawings[f"{self.prefix} {name}"] = draw

    def show(self, name: str, draw: Callable[[], Figure], caption: str) -> Html:
        self.keep(name, draw)
        return _figure(draw(), name, caption)


def learning(
    methods: Sequence[Method], colours: Mapping[str, str], metric: str, plots: Plots
) -> Html:
    """`methods` come best first, and `colours` has those that are drawn."""
    drawn = [method for method in methods if method.name in colours]
    logged = dict.fromkeys(key for m in drawn for run in m.runs for row in run.rows for key in row)
    others = [k for start in ("return/team/", "game/") for k in logged if k.startswith(start)]
    others = [key for key in others if key.count("/") < 2 or not key.endswith("/episodes")]
    panels = [(metric, along) for along in ("env_steps", "seconds") if along in logged]
    panels += [(other, "env_steps") for other in others if other != metric]
    caption = (
        "Lines are means over n seeds, and bands 95% intervals of the mean, cut off where they "
        f"leave the plot. With fewer than {FEWEST_SEEDS} seeds, thin lines show each one instead. "
        "Evaluation is played as the next table says, and training explores."
    )
    if any(run.diverged for method in drawn for run in method.runs):
        caption += " A seed that diverged keeps its last value."
    if len(drawn) < len(methods):
        caption += f" The best {len(drawn)} of {len(methods)} methods are drawn."
    for key, along in panels[:MOST_PANELS]:
        plots.keep(f"{key} by {along}", partial(figures.curves, drawn, colours, [(key, along)]))
    picture = figures.curves(drawn, colours, panels[:MOST_PANELS])
    return joined([tag("h3", "Learning curves"), _figure(picture, "curves", caption)])


def ranking(
    compared: Mapping[str, Any],
    colours: Mapping[str, str],
    metric: str,
    methods: Sequence[Method],
    plots: Plots,
) -> Html:
    """`methods` gives the runs behind each estimate, on one task. Over several it is empty."""
    by_name, ranked = {method.name: method for method in methods}, compared["methods"]
    rows = [_cells(one, by_name.get(one["name"]), metric) for one in ranked]
    parts = [tag("h3", "Final score"), table([*rows[0]], [[*row.values()] for row in rows], 3)]
    points = {name: method.scores for name, method in by_name.items()}
    estimates = [
        Estimate(name, one["iqm"], one["ci95"], colours[name], points.get(name, ()))
        for one in ranked
        if (name := one["name"]) in colours
    ]
    if sum(one["runs"] for one in ranked) > 1:
        caption = (
            "The interquartile mean (IQM) of the runs' final scores, with a 95% bootstrap interval "
            "over seeds, stratified by task and widened for few seeds. "
            f"Fewer than {FEWEST_SEEDS} seeds have no interval."
        )
        caption += " Dots are runs." if methods else ""
        draw = partial(figures.intervals, estimates, figures.title_of(metric))
        parts.append(plots.show("iqm", draw, caption))
    chances = [
        Estimate(
            "{of} beats {over}: {probability:.2f}".format(**one),
            one["probability"],
            one["ci95"],
            colour,
        )
        for one in compared["improvements"]
        if (colour := colours.get(one["of"])) and one["over"] in colours
    ]
    if chances:
        caption = (
            "The chance that a run of the first method beats a run of the second, with a "
            "95% interval. Where the interval covers 0.5, these seeds do not tell them apart."
        )
        title = "Probability of improvement"
        draw = partial(figures.intervals, chances, title, chances=True)
        parts += [tag("h3", title), plots.show("improvement", draw, caption)]
    return joined(parts)


def played(matches: Matches, plots: Plots) -> Html:
    parts = [] if matches.cross_play is None else _cross_play(matches.cross_play, plots)
    if matches.clip is not None:
        name, how, gif = matches.clip
        picture = tag("img", src=data_url("image/gif", gif), alt=f"An episode of {name}")
        caption = tag("figcaption", f"One episode of {name}, from its latest checkpoint ({how}).")
        parts += [tag("h3", "Clip"), tag("figure", picture, caption)]
    return joined([*parts, *(tag("p", note, class_="note") for note in matches.notes)])


def colours_for(ranked: Sequence[str], everyone: Sequence[str]) -> dict[str, str]:
    """For the best few. A method keeps its colour across tasks, while there are enough."""
    order = everyone if len(everyone) <= len(COLOURS) else ranked
    return {name: COLOURS[order.index(name)] for name in ranked[: len(COLOURS)]}


def _cross_play(result: Mapping[str, Any], plots: Plots) -> list[Html]:
    names, partners = result["players"], result["cooperative"]
    role = "partner" if partners else "opponent"
    caption = (
        f"Each row's mean return with each column as its {role}, averaged over the sides, from "
        f"{result['episodes']:,} new episodes on each. All pairs are dealt the same games."
    )
    draw = partial(figures.heat_map, names, np.array(result["table"]), role)
    picture = plots.show("cross_play", draw, caption)
    if partners:
        header, keys = (
            ["Player", "Played", "With itself", "With others", "Gap"],
            ("self_play", "cross_play", "gap"),
        )
        rows = [
            [
                name,
                result["played"][name],
                *(_estimate(one[key]["mean"], one[key]["ci95"]) for key in keys),
            ]
            for name, one in result["partners"].items()
        ]
    else:
        header, weights = (
            ["Player", "Played", "Elo [95% interval]", "Nash weight"],
            result["nash"]["weights"],
        )
        rows = [
            [
                name,
                result["played"][name],
                "{:z.0f} [{:z.0f}, {:z.0f}]".format(elo["mean"], *elo["ci95"]),
                f"{weights[name]:z.2f}",
            ]
            for name, elo in sorted(result["elo"].items(), key=lambda item: -item[1]["mean"])
        ]
    parts = [tag("h3", "Cross-play"), tag("div", picture, table(header, rows, 2), class_="beside")]
    if cycle := result.get("cycle"):
        chain = " beats ".join([*cycle, cycle[0]])
        parts.append(tag("p", f"The results are cyclic, so Elo misleads: {chain}.", class_="note"))
    return parts


def _cells(one: Mapping[str, Any], method: Method | None, metric: str) -> dict[str, object]:
    """A method's line of the table, by heading."""
    cells = {"Method": one["name"], "Played": one["played"], "Against": one["against"]}
    cells |= {"Runs": one["runs"], "Diverged": one["diverged"], "Left out": one["left_out"]}
    cells["IQM [95% interval]"] = _estimate(one["iqm"], one["ci95"])
    if method is None:
        return cells | {"Seeds' scores": seeds(one["scores"])}
    return cells | {
        "Mean [95% interval]": _estimate(one["mean"], one["mean_ci95"]),
        "Seeds' scores": seeds(one["scores"]),
        "Env steps": _length(method),
        "Scored by": _scored_by(method, metric),
    }


def _figure(figure: Figure, name: str, caption: str) -> Html:
    svg = figures.svg(figure)
    link = download(f"{name}.svg", "image/svg+xml", svg, "SVG")
    return tag("figure", svg, tag("figcaption", caption, " ", link), class_=name)


def _estimate(value: float, interval: Sequence[float]) -> Html:
    middle, bounds = estimate(value, interval)
    return joined([middle, tag("span", f" {bounds}", class_="soft") if bounds else ""])


def _scored_by(method: Method, metric: str) -> str:
    counts = [run.last(FINAL_EPISODES) if metric == SCORE else None for run in method.runs]
    kinds = (f"{count:,.0f} fresh episodes" if count else "last logged value" for count in counts)
    return " or ".join(dict.fromkeys(kinds))


def _length(method: Method) -> str:
    steps = sorted({run.env_steps for run in method.runs})
    span = f"{steps[0]:,}" + (f" to {steps[-1]:,}" if len(steps) > 1 else "")
    ended = all(run.finished or run.diverged for run in method.runs)
    return span if ended else f"{span} (unfinished)"
