"""Shows whether each algorithm learns: python benchmarks/algorithms.py FOLDER [ALGORITHM ...]

Each algorithm is trained with its defaults on one thread, and evaluated on the reference env. Runs
and scores stay in FOLDER, so an interrupted table goes on where it stopped. The exit status is 1
unless every interval lies wholly above that of random play.
"""

import argparse
import json
import shutil
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

import marl
from marl.files import write_json

ENV_STEPS = {
    **dict.fromkeys(("ippo", "mappo", "happo", "pqn"), 192_000),
    **dict.fromkeys(("iql", "vdn"), 64_000),
    "qmix": 128_000,
    "rllib_ppo": 24_000,
    **dict.fromkeys(("rllib_appo", "rllib_dqn"), 40_000),
    **dict.fromkeys(("maddpg", "masac"), 64_000),
}
CONTINUOUS = ("maddpg", "masac")
SEEDS = (0, 1, 2)
EPISODES = 200
RANDOM_EPISODES = 1000
# Each column's game, the team that is scored, and who else plays.
COLUMNS = {
    "simple_spread": ("simple_spread", "agent", []),
    "simple_adversary, good team": ("simple_adversary", "agent", ["players.adversary=random"]),
    "simple_adversary, adversary": ("simple_adversary", "adversary", ["players.agent=random"]),
}
GAMES = tuple(dict.fromkeys(game for game, _, _ in COLUMNS.values()))
Interval = tuple[float, float, float]


def game_words(game: str, continuous: bool) -> list[str]:
    return [f"env={game}", f"env.kwargs.continuous_actions={continuous}"]


def trained(folder: Path, algorithm: str, game: str, seed: int) -> dict[str, Any]:
    """One run's mean return in each of its game's columns, and the CPU time of its training."""
    run = folder / f"{algorithm}_{game}_{ENV_STEPS[algorithm]}_{seed}"
    if not (scores := run / "scores.json").exists():
        shutil.rmtree(run, ignore_errors=True)
        began = time.process_time()
        words = [f"algorithm={algorithm}", f"stop.env_steps={ENV_STEPS[algorithm]}", f"seed={seed}"]
        words += ["evaluation.episodes=0", "resources.threads=1", f"run_dir={run}"]
        with redirect_stdout(sys.stderr):
            marl.train([*game_words(game, algorithm in CONTINUOUS), *words])
        found = {"seconds": time.process_time() - began}
        for column, (played, team, others) in COLUMNS.items():
            if played == game:
                # Each seed plays its own episodes, so the interval covers their luck too.
                words = [f"checkpoint={run}", f"episodes={EPISODES}", f"seed={1 + seed}", *others]
                found[column] = marl.evaluate(words)["teams"][team]["mean"]
        write_json(scores, found)
    return json.loads(scores.read_text())


def random_play(folder: Path, continuous: bool) -> dict[str, Interval]:
    scores = folder / f"random_{'continuous' if continuous else 'discrete'}.json"
    if not scores.exists():
        words = [f"episodes={RANDOM_EPISODES}"]
        teams = {
            game: marl.evaluate(game_words(game, continuous) + words)["teams"] for game in GAMES
        }
        write_json(scores, {name: teams[game][team] for name, (game, team, _) in COLUMNS.items()})
    return {
        name: (one["mean"], *one["ci95"]) for name, one in json.loads(scores.read_text()).items()
    }


def line(name: str, steps: str, seconds: str, cells: dict[str, Interval]) -> str:
    figures = [f"{mean:.1f} ± {high - mean:.1f}" for mean, _, high in cells.values()]
    return f"| {' | '.join([name, steps, seconds, *figures])} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("algorithms", nargs="*", default=list(ENV_STEPS))
    arguments = parser.parse_args()
    if unknown := set(arguments.algorithms) - set(ENV_STEPS):
        parser.error(f"{', '.join(unknown)} is not among {', '.join(ENV_STEPS)}")
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)

    lines = [f"| Algorithm | Env steps | CPU seconds | {' | '.join(COLUMNS)} |"]
    lines.append("|---" + "|--:" * (2 + len(COLUMNS)) + "|")
    unclear = []
    for continuous in (False, True):
        names = [one for one in arguments.algorithms if (one in CONTINUOUS) == continuous]
        if not names:
            continue
        floor = random_play(folder, continuous)
        lines.append(line(f"random, {'continuous' if continuous else 'discrete'}", "", "", floor))
        for name in names:
            runs = {game: [trained(folder, name, game, seed) for seed in SEEDS] for game in GAMES}
            cells = {
                column: marl.mean_interval([run[column] for run in runs[game]])
                for column, (game, _, _) in COLUMNS.items()
            }
            # The median leaves out the imports, which only the first run pays for.
            seconds = np.median([run["seconds"] for game in GAMES for run in runs[game]])
            lines.append(line(f"`{name}`", f"{ENV_STEPS[name]:,}", f"{seconds:.0f}", cells))
            unclear += [f"{name} on {one}" for one in COLUMNS if cells[one][1] <= floor[one][2]]
    print("\n".join(lines))
    if unclear:
        print(f"Not clearly above random play: {'; '.join(unclear)}.", file=sys.stderr)
    return bool(unclear)


if __name__ == "__main__":
    sys.exit(main())
