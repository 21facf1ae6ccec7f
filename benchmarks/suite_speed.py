"""How fast marl steps each suite, beside the suite's own package, in env steps a CPU second.

Both sides play the same random actions, restart finished games, and take turns.
"""

import itertools
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.envs.probe import random_actions

COPIES = 256
TURNS = 3
TASKS = {"lbf": "8x8-2p-2f-coop", "rware": "tiny-4ag", "jaxmarl": "smax_3m", "vmas": "balance"}
# Takes each agent's actions for all the copies, and returns how many env steps it made.
Step = Callable[[list[np.ndarray]], int]


def ours(batch: Any) -> Step:
    def step(actions: list[np.ndarray]) -> int:
        batch.step(actions)
        if batch.done.any():
            batch.reset(np.flatnonzero(batch.done))
        return COPIES

    return step


def one_by_one(game: Game) -> Step:
    env = game.make().unwrapped
    env.reset(seed=0)

    def step(actions: list[np.ndarray]) -> int:
        if any(env.step([int(one[0]) for one in actions])[2:4]):
            env.reset()
        return 1

    return step


def own_jaxmarl(game: Game) -> Step:
    import jax

    from marl_plugins.jaxmarl import tasks

    env = tasks.family(TASKS["jaxmarl"], {}).env
    keys = jax.random.split(jax.random.PRNGKey(0), COPIES)
    carried = [keys, jax.vmap(env.reset)(keys)[1]]

    @jax.jit
    @jax.vmap
    def advance(key: Any, state: Any, actions: Any) -> Any:
        key, used = jax.random.split(key)
        seen, state, *rest = env.step(used, state, dict(zip(env.agents, actions, strict=True)))
        return [key, state], (seen, rest, env.get_avail_actions(state))

    def step(actions: list[np.ndarray]) -> int:
        carried[:], _ = jax.block_until_ready(advance(*carried, actions))
        return COPIES

    return step


def own_vmas(game: Game) -> Step:
    import torch
    import vmas

    torch.set_num_threads(1)
    env = vmas.make_env(TASKS["vmas"], COPIES, max_steps=100, seed=0)

    def step(actions: list[np.ndarray]) -> int:
        done = env.step([torch.tensor(one) for one in actions])[2]
        if done.all():
            env.reset()
        else:
            for row in done.nonzero().ravel().tolist():
                env.reset_at(row, return_observations=False)
        return COPIES

    return step


def rates(suite: str) -> np.ndarray:
    """marl's rate and the package's, over `TURNS` turns of 100 steps each."""
    game, rng = Game(EnvConfig(name=suite, kwargs={"task": TASKS[suite]})), np.random.default_rng(0)
    batch = game.batch(COPIES, rng)
    batch.reset(np.arange(COPIES))
    plays = [random_actions(batch, rng) for _ in range(100)]
    package = {"jaxmarl": own_jaxmarl, "vmas": own_vmas}.get(suite, one_by_one)
    sides = ours(batch), package(game)
    for step, actions in itertools.product(sides, plays[:3]):
        step(actions)
    steps, seconds = np.zeros(2), np.zeros(2)
    for _, (side, step) in itertools.product(range(TURNS), enumerate(sides)):
        began = time.process_time()
        steps[side] += sum(map(step, plays))
        seconds[side] += time.process_time() - began
    return steps / seconds


if __name__ == "__main__":
    print("| Suite | Task | marl | The package | Ratio |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or TASKS:
        mine, theirs = rates(name)
        print(f"| `{name}` | {TASKS[name]} | {mine:,.0f} | {theirs:,.0f} | {mine / theirs:.2f} |")
