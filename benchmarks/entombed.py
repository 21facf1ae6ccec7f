"""The controls of docs/trained-agents.md: `python benchmarks/entombed.py [EPISODES]`.

None of them has learned anything. The blind ones play the env of `experiment=entombed_cooperative`.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import marl
from marl.checkpoints import writing
from marl.cli.terminal import with_interval
from marl.composition import compose
from marl.envs.game import Game
from marl.evaluation.summary import estimate
from marl.training.new_run import new_run

SEED = 7
# The chance of each action: nothing, fire, up, right, left, down.
BLIND = {
    "doing nothing": [1, 0, 0, 0, 0, 0],
    "random": [1 / 6] * 6,
    "mostly down": [0, 0.02, 0, 0.19, 0.19, 0.6],
}


def play(env: Any, act: Callable[[], int], seed: int) -> tuple[float, int]:
    """One episode's mean return for an agent, and its frames."""
    env.reset(seed=seed)
    total = 0.0
    while env.agents:
        rewards = env.step({agent: act() for agent in env.agents})[1]
        total += sum(rewards.values()) / len(env.possible_agents)
    return total, env.unwrapped.frames


def report(name: str, returns: dict[str, Any], frames: dict[str, Any]) -> None:
    print(f"{name:30} return {with_interval(returns)}  frames {with_interval(frames)}", flush=True)


def untrained(experiment: str, episodes: int) -> None:
    """Evaluate a recipe's first weights."""
    config = compose([f"experiment={experiment}"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "untrained"
        writing.write(path, new_run(config, Game(config.env))[1], {})
        result = marl.evaluate([f"checkpoint={path}", f"episodes={episodes}", f"seed={SEED}"])
    report(f"untrained {experiment}", result["teams"]["player"], result["metrics"]["frames"])


def main(episodes: int) -> None:
    game = Game(compose(["experiment=entombed_cooperative"]).env)
    env, rng = game.make(), np.random.default_rng(SEED)
    for name, chances in BLIND.items():
        seeds = rng.integers(2**31, size=episodes)
        played = np.array([play(env, lambda p=chances: rng.choice(6, p=p), one) for one in seeds])
        report(name, *map(estimate, played.T))
    for experiment in ("entombed_cooperative", "entombed_pixels"):
        untrained(experiment, episodes)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 32)
