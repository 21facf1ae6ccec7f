"""A VMAS scenario as a batch: its own vectorised simulator, on the CPU."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import vmas
from gymnasium import spaces
from vmas.simulator.core import Box, Line

from marl import BatchedEnv, GameSpec, UserError
from marl_plugins.sketch import Sketch
from marl_plugins.task_names import choose
from marl_plugins.teams import by_side, together
from marl_plugins.vmas.football import keep_copies_apart
from marl_plugins.vmas.starts import Starts

TASKS = (*vmas.scenarios, *vmas.mpe_scenarios, *vmas.debug_scenarios)
CONTESTS = (*vmas.mpe_scenarios, "football")


class VmasBatch(BatchedEnv):
    """VMAS keeps one random state for the whole process, so each batch swaps in its own."""

    render_fps = 20

    def __init__(self, size: int, rng: np.random.Generator, task: str, **kwargs: Any) -> None:
        task = choose("vmas", task, TASKS)
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Scenario kwargs")
            try:
                self._env = vmas.make_env(
                    task, size, seed=0, terminated_truncated=True, clamp_actions=True, **kwargs
                )
            except UserWarning as unused:
                reason = str(unused).partition(" passed but")[0].removeprefix("Scenario kwargs: ")
                raise UserError(f"{task} does not take {reason}. Change env.kwargs.") from None
        if task == "football":
            scenario = self._env.scenario
            for team in filter(None, (scenario.red_controller, scenario.blue_controller)):
                keep_copies_apart(team)
        names = [agent.name.replace(" ", "_") for agent in self._env.agents]
        seen = self._env.get_from_scenario(True, False, False, False)[0]
        spec = GameSpec.of(
            observation_spaces={
                name: spaces.Box(-np.inf, np.inf, _flat(one).shape[1:], np.float32)
                for name, one in zip(names, seen, strict=True)
            },
            action_spaces=dict(zip(names, self._env.action_space, strict=True)),
            teams=by_side(names) if task in CONTESTS else together(names),
        )
        super().__init__(spec, size, rng)
        self._starts = Starts(self._env, task)

    def reset(self, rows: np.ndarray) -> None:
        self._starts.reset(rows, self.rng)
        seen = self._env.get_from_scenario(True, False, False, False)[0]
        for observations, one in zip(self.observations, seen, strict=True):
            observations[rows] = _flat(one)[rows]
        self.alive[rows] = self.acting[rows] = True
        self.done[rows] = False

    def step(self, actions: Sequence[np.ndarray]) -> None:
        seen, rewards, ended, timed_out, _ = self._env.step([torch.tensor(a) for a in actions])
        for column, observations in enumerate(self.observations):
            observations[:] = _flat(seen[column])
            self.rewards[:, column] = rewards[column].numpy().ravel()
        self.done[:] = (ended | timed_out).numpy()
        self.terminated[:] = ended.numpy()[:, None]
        self.truncated[:] = self.done[:, None] & ~self.terminated
        self.alive[:] = self.acting[:] = ~self.done[:, None]

    def render(self, row: int) -> np.ndarray:
        world = self._env.world
        reach = max(1.2, *(float(a.state.pos[row].abs().max()) + 0.2 for a in world.agents))
        sketch = Sketch(2 * reach, 2 * reach, -reach, -reach)
        for entity in (one for one in world.entities if one.is_rendering[row]):
            shade = entity.color[row] if np.ndim(entity.color) == 2 else entity.color
            colour = tuple(int(255 * part) for part in shade[:3])
            x, y = entity.state.pos[row].tolist()
            shape, turn = entity.shape, np.exp(1j * float(entity.state.rot[row]))
            if isinstance(shape, Box):
                half = complex(shape.length, shape.width) / 2
                corners = (half, half.conjugate(), -half, -half.conjugate())
                sketch.polygon(_placed(corners, turn, x, y), colour)
            elif isinstance(shape, Line):
                sketch.line(_placed((-shape.length / 2, shape.length / 2), turn, x, y), colour, 3)
            else:
                sketch.disc(x, -y, shape.radius, colour)
        return sketch.pixels()


def _placed(points: Sequence[complex], turn: complex, x: float, y: float) -> list[list[float]]:
    return [[x + (turn * point).real, -y - (turn * point).imag] for point in points]


def _flat(observation: Any) -> np.ndarray:
    """[B, features], from a tensor or from a dict of them."""
    if isinstance(observation, dict):
        return np.concatenate([_flat(part) for part in observation.values()], axis=1)
    return observation.numpy().reshape(len(observation), -1)
