"""Starts a VMAS episode in some copies: independent of the others', and leaving those alone.

The package draws some things once for a whole batch, and a few of them only in a full reset.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

# One reset of these draws an order or a place once, for however many copies it starts.
DRAWN_ONCE = (
    "asym_joint",
    "ball_passage",
    "ball_trajectory",
    "give_way",
    "joint_passage",
    "passage",
    "wind_flocking",
)
GREEN, BLACK = torch.tensor([0.25, 0.75, 0.25]), torch.tensor([0.15, 0.15, 0.15])


class Starts:
    """The resets of one of the package's envs."""

    def __init__(self, env: Any, task: str) -> None:
        self._env, self._task, self._world = env, task, env.world
        shuffles = task in DRAWN_ONCE or getattr(env.scenario, "randomise_formation_indices", False)
        self._one_by_one = bool(shuffles)
        self._goals = [Goal(env.world) for _ in range(1 + (task == "simple_reference"))]
        self._mass_noise = torch.zeros(2, env.num_envs, 1)

    def reset(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        env = self._env
        env.seed(int(rng.integers(2**32)))
        if len(rows) == env.num_envs and not self._one_by_one:
            env.reset(return_observations=False)
        else:
            with _keeping_joints(self._world, rows):
                for row in rows.tolist():
                    env.reset_at(row, return_observations=False)
        if self._task == "het_mass":
            self._draw_masses(rows, rng)
        elif self._task in AIMS:
            for goal in self._goals:
                drawn = rng.integers(len(self._world.landmarks), size=len(rows))
                goal.landmark[rows] = torch.from_numpy(drawn)
            AIMS[self._task](self._world, *self._goals)

    def _draw_masses(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        scenario = self._env.scenario
        self._mass_noise[:, rows, 0] = torch.tensor(rng.uniform(-1, 1, (2, len(rows)))).float()
        blue, green = scenario.mass_noise * self._mass_noise
        scenario.blue_agent.mass = scenario.blue_mass + blue
        scenario.green_agent.mass = scenario.green_mass + green


class Colours:
    """A colour for each copy, where a scenario would repeat one for them all."""

    ndim = 2

    def __init__(self, colours: torch.Tensor) -> None:
        self._colours = colours

    def repeat(self, *_: int) -> torch.Tensor:
        return self._colours

    def __getitem__(self, row: Any) -> torch.Tensor:
        return self._colours[row]


class Goal:
    """Stands where a scenario keeps its goal, and is another `landmark` in each copy."""

    def __init__(self, world: Any) -> None:
        self._world, self.landmark = world, torch.zeros(world.batch_dim, dtype=torch.long)

    @property
    def state(self) -> SimpleNamespace:
        places = torch.stack([one.state.pos for one in self._world.landmarks])
        return SimpleNamespace(pos=places[self.landmark, torch.arange(len(self.landmark))])

    @property
    def color(self) -> Colours:
        return Colours(torch.stack([one.color for one in self._world.landmarks])[self.landmark])


def _aim_adversary(world: Any, goal: Goal) -> None:
    for agent in world.agents:
        agent.goal = goal
    for index, landmark in enumerate(world.landmarks):
        landmark.color = Colours(torch.where(goal.landmark[:, None] == index, GREEN, BLACK))


def _aim_push(world: Any, goal: Goal) -> None:
    for agent in world.agents:
        agent.goal = goal
        if not agent.adversary:
            agent.color = Colours(0.25 + 0.5 * torch.eye(3)[goal.landmark + 1])


def _aim_reference(world: Any, *goals: Goal) -> None:
    for agent, goal in zip(world.agents, goals, strict=True):
        agent.goal_b, agent.goal_a.color = goal, goal.color


def _aim_listener(world: Any, goal: Goal) -> None:
    speaker, listener = world.agents
    speaker.goal_b, listener.color = goal, Colours((goal.color[:] + 0.45).clamp(max=1))


AIMS: dict[str, Any] = {
    "simple_adversary": _aim_adversary,
    "simple_push": _aim_push,
    "simple_reference": _aim_reference,
    "simple_speaker_listener": _aim_listener,
}


@contextmanager
def _keeping_joints(world: Any, rows: np.ndarray) -> Iterator[None]:
    """Moving an entity in one copy makes the package lay its joints anew in all of them."""
    places = [
        (one.state, name) for one in world.landmarks if one.is_joint for name in ("pos", "rot")
    ]
    places += [
        (one, "fixed_rotation") for one in world.joints if torch.is_tensor(one.fixed_rotation)
    ]
    before = [getattr(holder, name).clone() for holder, name in places]
    yield
    for (holder, name), kept in zip(places, before, strict=True):
        kept[rows] = getattr(holder, name)[rows]
        setattr(holder, name, kept)
