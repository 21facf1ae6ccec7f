"""`marl sweep`."""

import json
from collections.abc import Mapping
from typing import Any

from marl import files
from marl.cli import terminal
from marl.command import Command
from marl.progress import counting
from marl.sweeps.settings import SweepSettings


def run(settings: SweepSettings, progress: bool = True) -> dict[str, Any]:
    from marl.sweeps import running

    # A log has a line for each run that ends.
    with counting(progress, "Runs", logged=False) as watch:
        return running.sweep(settings, watch)


def show(result: dict[str, Any]) -> None:
    best, trials = result["best"], result["trials"]
    rows = [
        [
            rank if trial["state"] == "finished" else trial["state"],
            trial["name"],
            "" if trial["score"] is None else _score(trial),
            *(_text(trial["values"][key]) for key in best["values"]),
        ]
        for rank, trial in enumerate(trials, 1)
    ]
    print()
    terminal.print_table(["rank", "trial", result["metric"], *best["values"]], rows)
    print(f"\nThe sweep is in {result['path']}")
    print(f"Rerun the best: {best['command']}")
    print(f"or: marl train {files.shell_word('experiment', best['experiment'])}")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _score(trial: Mapping[str, Any]) -> str:
    from marl.stats.aggregates import MOST_SEEDS_SHOWN

    text = terminal.with_interval({"mean": trial["score"], "ci95": trial["ci95"]}, ".5g")
    if trial["state"] == "finished" and 1 < len(trial["scores"]) <= MOST_SEEDS_SHOWN:
        text += f" (seeds: {', '.join(f'{score:.5g}' for score in trial['scores'])})"
    return text


command = Command("Search hyperparameters on Ray Tune", SweepSettings, run, show)
