"""MAgent2's games, in which hundreds of agents share a grid."""

import importlib
import inspect
from functools import partial
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from pettingzoo.utils import BaseParallelWrapper

from marl import EnvPlugin, Range, check_arguments, require_extra
from marl_plugins.task_names import choose
from marl_plugins.teams import by_side

TASKS = ("adversarial_pursuit", "battle", "battlefield", "combined_arms", "gather", "tiger_deer")
BATTLES = ("battle", "battlefield", "combined_arms")
MAP_SIDE = 15
TYPES = {
    "map_size": Annotated[int, Range(7, 200)],
    "max_cycles": Annotated[int, Range(1, 1_000_000)],
}
# One env step is a move for each of some hundred agents, each of whom sees about 1,000 numbers.
DEFAULTS = {
    "algorithm": {
        "ppo": {"num_envs": 1, "batch_env_steps": 64, "epochs": 2, "lr": 1e-3},
        "off_policy": {
            "num_envs": 1,
            "batch_env_steps": 32,
            "warmup_env_steps": 64,
            "updates": 4,
            "batch_size": 16,
            "lr": 5e-4,
        },
    },
    "model": {"normalize_observations": False, "planes": 8, "blocks": 0, "board_features": 64},
    "evaluation": {"episodes": 1, "times": 2},
    "stop": {"env_steps": 20_000},
}


def _make(task: str = "battle", **kwargs: Any) -> Any:
    require_extra("magent", "magent2", needed_by="env=magent")
    task = choose("magent", task, TASKS)
    module = importlib.import_module(f"magent2.environments.{task}.{task}")
    parameters = inspect.signature(module.parallel_env).parameters.values()
    accepted = {one.name: one.default for one in parameters if one.kind is not one.VAR_KEYWORD}
    accepted |= module.default_env_args if task == "tiger_deer" else module.default_reward_args
    return Armies(module.parallel_env(**check_arguments(kwargs, accepted, TYPES, owner=task)))


class Armies(BaseParallelWrapper):
    """A game whose global state is a small map of where each kind of agent is.

    The package's own state has up to 200,000 numbers, and raises once a kind has died out.
    """

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        started = super().reset(seed=seed, options=options)
        # The package counts its groups before it places them. In the first step, each would then
        # play the first group's actions.
        game = self.unwrapped
        game.team_sizes = [game.env.get_num(kind) for kind in game.handles]
        return started

    def state(self) -> np.ndarray:
        game = self.unwrapped
        side = min(game.map_size, MAP_SIDE)
        places = (game.env.get_pos(kind).reshape(-1, 2) for kind in game.env.get_handles())
        bounds = [(0, game.map_size)] * 2
        counts = [np.histogramdd(where, side, bounds)[0] for where in places]
        return np.ravel(counts).astype(np.float32) * np.float32((side / game.map_size) ** 2)

    @property
    def state_space(self) -> spaces.Box:
        return spaces.Box(0, np.inf, self.state().shape, np.float32)


def _survivors(env: Any, scored: bool) -> dict[str, float]:
    """How many of each team are left. In a battle that is also its agents' score."""
    game = env.unwrapped
    agents = game.possible_agents
    left = {agents[index] for kind in game.handles for index in game.env.get_agent_id(kind)}
    metrics = {}
    for team, members in by_side(agents).items():
        metrics[f"survivors/{team}"] = count = float(len(left.intersection(members)))
        if scored:
            metrics |= {f"score/{agent}": count for agent in members}
    return metrics


def _for_task(task: str = "battle", **_: Any) -> EnvPlugin:
    battle = choose("magent", task, TASKS) in BATTLES
    return EnvPlugin(
        make=_make,
        teams=by_side,
        has_winner=battle,
        metrics=partial(_survivors, scored=battle),
        seeded=True,
        episodes=5,
        interchangeable=True,
        defaults=DEFAULTS,
    )


magent = EnvPlugin(for_kwargs=_for_task)
