"""Trains experiment=overcooked_fcp, and scores it with its held-out partners on JaxMARL's own game.

The controls are its own untrained network, and the self-play runs of its population. Stop it at any
time and start it again: finished work is kept, and the run under way goes on.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import marl
from marl.checkpoints.finding import checkpoints_of
from marl.files import write_json

SCORE = "score.json"
LAYOUTS = ("coord_ring", "cramped_room")
EPISODES = 32
# No training run has seen the games of this seed.
FRESH_SEED = 1000
# With no evaluation, nothing meets the held-out partners before the end.
WORDS = [
    "evaluation.episodes=0",
    "checkpoints.keep=1000",
    "resources.runners=0",
    "resources.threads=1",
]


def train(layout: str, run: Path, record: dict[str, Any]) -> None:
    """Start the run or go on with it, and add the CPU time that this takes to its record."""
    began = time.process_time()
    try:
        if checkpoints_of(run):
            marl.resume(run)
        else:
            task = f"env.kwargs.task=overcooked_{layout}"
            marl.train(["experiment=overcooked_fcp", task, *WORDS], run_dir=run)
    finally:
        record["cpu_minutes"] += (time.process_time() - began) / 60
        if checkpoints_of(run):
            write_json(run / SCORE, record)


def complete(layout: str, folder: Path) -> dict[str, Any]:
    """A layout's record, after whatever work it still lacks."""
    run = folder / "overcooked_fcp" / f"overcooked_{layout}"
    record = json.loads((run / SCORE).read_text()) if (run / SCORE).exists() else {"cpu_minutes": 0}
    if "self_play" not in record:
        train(layout, run, record)
        keys = {"partners": run / "held_out", "episodes": EPISODES, "seed": FRESH_SEED}
        first, *_, last = checkpoints_of(run)
        record["co_play"] = [marl.evaluate(last, **keys)]
        record["untrained"] = [marl.evaluate(first, **keys)]
        record["self_play"] = [
            marl.evaluate(one, **keys) for one in sorted(run.glob("population/*"))
        ]
        write_json(run / SCORE, record)
    return record


def line(layout: str, name: str, results: list[dict[str, Any]]) -> str:
    """The interval is over the agents where there are several, and otherwise over episodes."""
    overall = [one["with_partners"] for one in results]
    mean, low, high = overall[0]["mean"], *overall[0]["ci95"]
    if len(results) > 1:
        mean, low, high = marl.mean_interval(np.array([one["mean"] for one in overall]))
    # [agent, partner, seat]
    returns = np.array(
        [
            [[one["mean"] for one in seats.values()] for seats in result["partners"].values()]
            for result in results
        ]
    )
    late = np.char.endswith(list(results[0]["partners"]), "_late")
    alone = np.mean([one["teams"]["agent"]["mean"] for one in results])
    parts = [
        returns[:, ~late].mean(),
        returns[:, late].mean(),
        returns.min(axis=(1, 2)).mean(),
        alone,
    ]
    cells = [layout, name, f"{mean:.1f} ({low:.1f} to {high:.1f})", *(f"{x:.0f}" for x in parts)]
    return f"| {' | '.join(cells)} |"


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.partners", description=__doc__)
    parser.add_argument("layouts", nargs="*", default=LAYOUTS, help="%(default)s")
    parser.add_argument("--folder", type=Path, default="runs/reproduce", help="%(default)s")
    options = parser.parse_args(arguments)
    lines = [
        "| Layout | Agent | With held-out partners (95%) | Middle | Late | Worst | With itself |",
        "|---|---|---|---|---|---|---|",
    ]
    status, times = 0, []
    try:
        for layout in options.layouts:
            record = complete(layout, options.folder)
            names = {"co_play": "co-play", "self_play": "self-play", "untrained": "untrained"}
            lines += [line(layout, name, record[key]) for key, name in names.items()]
            times.append(
                f"{layout} took {record['cpu_minutes']:.1f} CPU minutes with its partners."
            )
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        status = 130
    except marl.UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        status = 2
    print("\n".join([*lines, "", *times]))
    return status


if __name__ == "__main__":
    sys.exit(main())
