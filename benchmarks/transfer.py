"""Trains simple_spread with three agents, plays it with six, and prints docs/results.md's table.

Stop it at any time and start it again: finished runs are kept, and the one under way goes on.
"""

import argparse
from pathlib import Path

import numpy as np

import marl
from benchmarks.reproduce import FRESH_SEEDS
from marl.checkpoints.finding import checkpoints_of

SIX = "env.kwargs.N=6"
# The overrides of each policy's training.
TRAININGS = {
    "entities, trained with 3": [],
    "entities, trained with 6": [SIX],
    "mlp, trained with 6": [SIX, "model=mlp"],
}
QUIET = ["evaluation.episodes=0", "resources.runners=0", "resources.threads=1"]


def trained(name: str, seed: int, folder: Path) -> Path:
    run = folder / name.replace(", trained with ", "_") / f"seed_{seed}"
    if checkpoints_of(run):
        marl.resume([f"run_dir={run}"])
    else:
        words = [*TRAININGS[name], *QUIET, f"seed={seed}", f"run_dir={run}"]
        marl.train(["experiment=spread_entities", *words])
    return run


def return_of_six(who: str, seed: int) -> float:
    words = [who, SIX, "reference=false", "episodes=1000", f"seed={FRESH_SEEDS + seed}"]
    return float(marl.evaluate(words)["teams"]["agent"]["mean"])


def cell(values: np.ndarray, form: str) -> str:
    mean, low, high = marl.mean_interval(values)
    return f"{mean:{form}} ({low:{form}} to {high:{form}})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.transfer", description=__doc__)
    parser.add_argument("--folder", type=Path, default="runs/reproduce/spread_entities")
    folder, seeds = parser.parse_args().folder, range(3)
    returns = {"random play": np.array([return_of_six("env=simple_spread", one) for one in seeds])}
    for name in TRAININGS:
        runs = {seed: f"checkpoint={trained(name, seed, folder)}" for seed in seeds}
        returns[name] = np.array([return_of_six(who, seed) for seed, who in runs.items()])
    # The gap is measured to the better of the policies that were trained with six.
    floor = returns["random play"].mean()
    ceiling = max(returns[name].mean() for name, words in TRAININGS.items() if SIX in words)
    print("| Policy | Return with 6 (95%) | By seed | Share of the gap |\n|---|---|---|---|")
    for name, found in returns.items():
        each, share = ", ".join(f"{one:.1f}" for one in found), (found - floor) / (ceiling - floor)
        print(f"| {name} | {cell(found, '.1f')} | {each} | {share.mean():z.0%} |")


if __name__ == "__main__":
    main()
