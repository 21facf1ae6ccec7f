"""Trains `experiment=adversary_4`, then a fresh adversary against each seed, and prints the table.

Stop it at any time and start it again: finished runs are kept, and the one under way goes on.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import marl
from benchmarks.reproduce import FRESH_SEEDS, SCORE
from marl.checkpoints.finding import checkpoints_of
from marl.files import write_json

EPISODES = 500
# Enough to tell a response's greedy play from its sampled play. They are played on the twin.
TRIAL_EPISODES = 1000
PLAIN = ["evaluation.episodes=0", "resources.runners=0", "resources.threads=1"]
# It has memory, with which it can stop on a landmark. Its reward would tell it the goal.
RESPONSE = [
    *("experiment=simple_adversary", "env.kwargs.N=4", "players.adversary=null"),
    *("model.previous=false", "stop.env_steps=400_000"),
]
GUESSER = "{who:follower,sharpness:30}"
SIDES = ("agent", "adversary")


def trained(run: Path, *words: str) -> float:
    """Start the run or go on with it, and give the CPU minutes that this took."""
    began = time.process_time()
    if checkpoints_of(run):
        marl.resume([f"run_dir={run}"])
    else:
        marl.train([*words, *PLAIN, "checkpoints.keep=1000", f"run_dir={run}"])
    return (time.process_time() - began) / 60


def play(agents: Path, adversary: str, *words: str) -> dict[str, Any]:
    return marl.evaluate([f"checkpoint={agents}", f"players.adversary={adversary}", *words])


def best_response(agents: Path, run: Path, seed: int) -> str:
    """A new adversary, greedy or sampled as earns it more."""
    trained(run, *RESPONSE, f"players.agent='{agents}'", f"seed={100 + seed}")
    trial = f"episodes={TRIAL_EPISODES}", "reference=false"
    forms = [f"{{who:'{run}',greedy:{greedy}}}" for greedy in ("true", "false")]
    return max(forms, key=lambda form: play(agents, form, *trial)["teams"]["adversary"]["mean"])


def measure(agents: Path, adversary: str, seed: int) -> dict[str, Any]:
    words = f"episodes={EPISODES}", f"seed={FRESH_SEEDS + seed}"
    result = play(agents, adversary, *words, f"reference={adversary != GUESSER}")
    return {side: result["metrics"][f"success/{side}"] for side in SIDES}


def complete(seed: int, folder: Path) -> dict[str, Any]:
    """One seed's figures by the table's row, after whatever work they still lack."""
    run = folder / f"seed_{seed}"
    if not (run / SCORE).exists():
        minutes = trained(run, "experiment=adversary_4", f"seed={seed}")
        first, *_, last = checkpoints_of(run)
        matches = {
            "Trained | best response": (
                last,
                best_response(last, folder / f"response_{seed}", seed),
            ),
            "Trained | `follower`, on the twin": (last, GUESSER),
        }
        if seed == 0:
            response = best_response(first, folder / "response_untrained", seed)
            matches["Untrained | best response"] = first, response
        rows = {name: measure(*match, seed) for name, match in matches.items()}
        write_json(run / SCORE, {"cpu_minutes": minutes, "rows": rows})
    return json.loads((run / SCORE).read_text())["rows"]


def cell(figures: list[dict[str, Any]]) -> str:
    """In percent. The interval is over seeds, or over episodes where there is one seed."""
    means = np.array([one["mean"] for one in figures])
    interval = marl.mean_interval(means) if len(means) > 1 else (means[0], *figures[0]["ci95"])
    mean, low, high = 100 * np.clip(interval, 0, 1)
    by_seed = ", ".join(f"{100 * one:.1f}" for one in means)
    return f"{mean:.1f} ({low:.1f} to {high:.1f}) | {by_seed}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.deception", description=__doc__)
    parser.add_argument("--folder", type=Path, default="runs/reproduce", help="%(default)s")
    parser.add_argument("--seeds", type=int, default=3, choices=(1, 2, 3))
    options = parser.parse_args()
    try:
        seeds = [complete(seed, options.folder / "adversary_4") for seed in range(options.seeds)]
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    print("| Agents | Adversary | Agents succeed, % | By seed | Adversary succeeds, % | By seed |")
    print("|---|---|---|---|---|---|")
    for name in seeds[0]:
        cells = [cell([rows[name][side] for rows in seeds if name in rows]) for side in SIDES]
        print(f"| {name} | {' | '.join(cells)} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
