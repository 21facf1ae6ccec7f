"""Trains the rows of docs/results.md, scores them on the real packages and prints the table.

Stop it at any time and start it again: finished runs are kept, and the one under way goes on.
"""

import argparse
import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import marl
from marl.checkpoints.finding import checkpoints_of, steps_of
from marl.files import write_json

SCORE = "score.json"
# No training run has seen the games of these seeds.
FRESH_SEEDS = 1000


@dataclass(frozen=True)
class Row:
    """One line of the table. With no `metric`, the score is the team's mean return.

    `task` is the value of the recipe's `key`.
    """

    experiment: str
    task: str
    env_steps: int
    published: str = ""
    metric: str | None = "team_return"
    seeds: int = 3
    episodes: int = 200
    greedy: bool = False
    key: str = "env.kwargs.task"

    @property
    def name(self) -> str:
        return f"{self.experiment}/{self.task}"


ROWS = (
    Row("lbf_mappo", "8x8-2p-2f-coop", 1_200_000, "1.00 ± 0.00"),
    Row("lbf_mappo", "2s-8x8-2p-2f-coop", 800_000, "0.85 ± 0.06"),
    Row("lbf_mappo", "10x10-3p-3f", 1_500_000, "0.99 ± 0.01"),
    Row("lbf_mappo", "2s-10x10-3p-3f", 800_000, "0.72 ± 0.03"),
    Row("lbf_mappo", "15x15-3p-5f", 10_000_000, "0.77 ± 0.02", seeds=2),
    Row("lbf_mappo", "15x15-4p-3f", 2_000_000, "0.96 ± 0.02"),
    Row("lbf_mappo", "15x15-4p-5f", 5_000_000, "0.70 ± 0.25"),
    Row("lbf_qmix", "8x8-2p-2f-coop", 600_000, "0.96 ± 0.07", greedy=True),
    Row("lbf_qmix", "2s-8x8-2p-2f-coop", 1_200_000, "1.00", greedy=True),
    Row("lbf_qmix", "10x10-3p-3f", 1_200_000, "0.84", greedy=True),
    Row("lbf_qmix", "2s-10x10-3p-3f", 1_000_000, "0.90", greedy=True),
    Row("lbf_qmix", "15x15-3p-5f", 800_000, "0.09", greedy=True),
    Row("lbf_qmix", "15x15-4p-3f", 800_000, "0.15", greedy=True),
    Row("lbf_qmix", "15x15-4p-5f", 1_000_000, "0.25", greedy=True),
    Row("spread_values", "vdn", 200_000, metric=None, episodes=500, key="algorithm"),
    Row("spread_values", "qmix", 200_000, metric=None, episodes=500, key="algorithm"),
    Row("rware_mappo", "tiny-4ag", 20_000_000, seeds=1, episodes=20),
    Row("smax_mappo", "smax_2s3z", 1_000_000, "0.95", "win_rate", episodes=256),
    Row("smax_pqn", "smax_2s3z", 1_000_000, "0.95", "win_rate", episodes=256),
    Row("smax_mappo", "smax_3s5z", 1_000_000, "0.97", "win_rate", seeds=1, episodes=256),
    Row("smax_mappo", "smax_3s_vs_5z", 2_000_000, "0.93", "win_rate", seeds=1, episodes=256),
    Row("overcooked_ippo", "overcooked_cramped_room", 2_000_000, metric=None, seeds=1, episodes=64),
    Row("vmas_mappo", "balance", 1_000_000, metric=None, seeds=1, episodes=128),
    Row("mamujoco_happo", "HalfCheetah_2x3", 500_000, metric=None, seeds=1, episodes=10),
)


def train(row: Row, seed: int, run: Path, record: dict[str, Any]) -> None:
    """Start the run or go on with it, and add the CPU time that this takes to its record."""
    words = [
        f"experiment={row.experiment}",
        f"{row.key}={row.task}",
        f"stop.env_steps={row.env_steps}",
        f"seed={seed}",
        "evaluation.episodes=0",
        # The untrained policy is the control, so no checkpoint is dropped.
        "checkpoints.keep=1000",
        # In this process and on one thread, CPU minutes are also a quiet machine's minutes.
        "resources.runners=0",
        "resources.threads=1",
    ]
    began = time.process_time()
    try:
        if checkpoints_of(run):
            marl.resume([f"run_dir={run}"])
        else:
            marl.train([*words, f"run_dir={run}"])
    finally:
        record["cpu_minutes"] += (time.process_time() - began) / 60
        if checkpoints_of(run):
            write_json(run / SCORE, record)


def score(row: Row, seed: int, checkpoint: Path) -> dict[str, Any]:
    """A mean over fresh episodes, with its 95% interval."""
    words = [f"episodes={row.episodes}", f"seed={FRESH_SEEDS + seed}", f"greedy={row.greedy}"]
    result = marl.evaluate([f"checkpoint={checkpoint}", *words])
    return result["metrics"][row.metric] if row.metric else next(iter(result["teams"].values()))


def complete(row: Row, seed: int, folder: Path) -> dict[str, Any]:
    """One seed's record, after whatever work it still lacks."""
    run = folder / row.name / f"seed_{seed}"
    record = read(run)
    if "trained" not in record:
        train(row, seed, run, record)
        first, *_, last = checkpoints_of(run)
        if seed == 0:
            record["untrained"] = score(row, seed, first)
        record["trained"] = score(row, seed, last)
        write_json(run / SCORE, record)
    return record | {"env_steps": steps_of(checkpoints_of(run)[-1])}


def read(run: Path) -> dict[str, Any]:
    path = run / SCORE
    return json.loads(path.read_text()) if path.exists() else {"cpu_minutes": 0.0}


def line(row: Row, records: list[dict[str, Any]]) -> str:
    """The interval is over seeds, or over episodes where there is one seed."""
    means = np.array([record["trained"]["mean"] for record in records])
    mean, low, high = means[0], *records[0]["trained"]["ci95"]
    if len(means) > 1:
        mean, low, high = marl.mean_interval(means)
    digits = 3 if abs(mean) < 10 else 1
    cells = [
        f"`{row.experiment}`",
        row.task,
        row.published,
        f"{mean:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})",
        ", ".join(f"{one:.{digits}f}" for one in means),
        f"{records[0]['untrained']['mean']:.{digits}f}",
        f"{max(record['env_steps'] for record in records) / 1e6:.1f}M",
        f"{np.mean([record['cpu_minutes'] for record in records]):.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main(arguments: list[str] | None = None, rows: tuple[Row, ...] = ROWS) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduce", description=__doc__)
    parser.add_argument("names", nargs="*", help="EXPERIMENT or EXPERIMENT/TASK; by default all")
    parser.add_argument("--folder", type=Path, default="runs/reproduce", help="%(default)s")
    parser.add_argument("--seeds", type=int, default=3, choices=(1, 2, 3), help="at most so many")
    options = parser.parse_args(arguments)
    known = dict.fromkeys(name for row in rows for name in (row.experiment, row.name))
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"unknown row {unknown[0]}. Choose from: {', '.join(known)}.")
    wanted = set(options.names or known)
    lines = [
        "| Recipe | Task | Published | marl (95%) | By seed | Untrained | Steps | CPU minutes |",
        "|---|---|---|---|---|---|---|---|",
    ]
    status = 0
    try:
        for row in (row for row in rows if {row.experiment, row.name} & wanted):
            seeds = range(min(row.seeds, options.seeds))
            lines.append(line(row, [complete(row, seed, options.folder) for seed in seeds]))
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        status = 130
    except marl.UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        status = 2
    print("\n".join(lines))
    return status


if __name__ == "__main__":
    sys.exit(main())
