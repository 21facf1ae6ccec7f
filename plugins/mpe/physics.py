"""The particle world that all the MPE twins share.

A point is a complex number, and the copies are the last axis, so that each NumPy call runs over
long rows. A counts agents, L landmarks and B copies.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from marl import BatchedEnv, GameSpec, NoTwin
from marl_plugins.mpe.entities import WithEntities

# The push of each discrete move: none, left, right, down, up.
MOVES = np.array([0, -1, 1, -1j, 1j])
DEFAULT_ACCELERATION = 5.0
# This many contact margins apart, the soft contact force is too small to change a float64.
CONTACT_RANGE = 40


class ParticleTwin(BatchedEnv):
    """Moves the particles. A subclass adds its game's observations and rewards.

    Sizes, speeds and the like are read from `env`, a reference env made with the same arguments.

    Attributes:
        positions, velocities: [A, B].
        landmarks: [L, B].
        words: [A, words, B]. What each agent said in the last step.
        goals: [goal_count, B]. Indices of landmarks, drawn for each episode.
        others: [A, A - 1]. For each agent, the indices of the rest.
        to_landmarks, to_others: [A, L, B] and [A, A - 1, B]. Offsets from each agent.
    """

    goal_count = 0
    landmark_range = 1.0

    def __init__(self, spec: GameSpec, size: int, rng: np.random.Generator, env: Any) -> None:
        super().__init__(spec, size, rng)
        self._entity_views = list(env.views.values()) if isinstance(env, WithEntities) else []
        # The observations in mpe2's own layout.
        vectors = [np.zeros((size, view.length), np.float32) for view in self._entity_views]
        self._vectors, env = vectors or self.observations, env.unwrapped
        if env.render_mode == "human":
            raise NoTwin("its twin cannot draw a window.")
        self.scenario, self.local_ratio = env.scenario, env.local_ratio
        self._world, self._max_cycles = env.world, env.max_cycles
        self._continuous = env.continuous_actions
        self._measure_bodies(env.world.agents, env.world.landmarks)
        count = len(spec.agents)
        self.positions = np.zeros((count, size), complex)
        self.velocities = np.zeros((count, size), complex)
        self.landmarks = np.zeros((len(env.world.landmarks), size), complex)
        self.words = np.zeros((count, env.world.dim_c, size), np.float32)
        self.goals = np.zeros((self.goal_count, size), int)
        self.copies = np.arange(size)
        self._cycles = np.zeros(size, int)
        self._views: dict[int, np.ndarray] = {}
        # `show` lays the observations out afresh when first called: do so before anyone holds them.
        self._look()

    def _measure_bodies(self, agents: Sequence[Any], landmarks: Sequence[Any]) -> None:
        indices = np.arange(len(agents))
        self.others = np.array([np.delete(indices, index) for index in indices])
        sizes = np.array([agent.size for agent in agents])[:, None]
        self._agent_reach = (sizes + sizes[self.others, 0])[..., None]
        self._landmark_reach = (sizes + [landmark.size for landmark in landmarks])[..., None]
        # In each of these games, either all the agents collide or none does. So too for landmarks.
        self._solid_agents = agents[0].collide
        self._solid_landmarks = any(landmark.collide for landmark in landmarks)
        self._accelerations = np.array([[agent.accel or DEFAULT_ACCELERATION] for agent in agents])
        limits = [[agent.max_speed] for agent in agents]
        self._speed_limits = np.array(limits) if agents[0].max_speed else None

    @abstractmethod
    def observe(self) -> None:
        """Call `show` for every agent."""

    @abstractmethod
    def reward(self) -> np.ndarray:
        """[A, B]: the rewards for the present position."""

    def solved(self) -> np.ndarray:
        """Bool [B]: where `terminate_on_success` ends the episode. Only for games that have it."""
        raise NotImplementedError

    def reference_goals(self, agents: Sequence[Any]) -> list[Any]:
        """The landmarks that are the goals of these agents of a reference env."""
        return [agent.goal_a for agent in agents[: self.goal_count]]

    def reset(self, rows: np.ndarray) -> None:
        self.positions[:, rows] = self._scatter(len(self.positions), len(rows), 1.0)
        self.landmarks[:, rows] = self._scatter(len(self.landmarks), len(rows), self.landmark_range)
        if self.goal_count:
            shape = (self.goal_count, len(rows))
            self.goals[:, rows] = self.rng.integers(len(self.landmarks), size=shape)
        self.velocities[:, rows] = self.words[..., rows] = self._cycles[rows] = 0
        self.acting[rows] = self.alive[rows] = True
        self.done[rows] = False
        self._look()

    def imitate(self, row: int, env: Any) -> None:
        world = env.unwrapped.world
        self.positions[:, row] = [complex(*agent.state.p_pos) for agent in world.agents]
        self.landmarks[:, row] = [complex(*landmark.state.p_pos) for landmark in world.landmarks]
        goals = self.reference_goals(world.agents)
        self.goals[:, row] = [world.landmarks.index(goal) for goal in goals]
        self._look()

    def step(self, actions: Sequence[np.ndarray]) -> None:
        forces = self._take(actions) * self._accelerations
        if self._solid_agents:
            self._add_contacts(forces, self.to_others, self._apart, self._agent_reach)
        if self._solid_landmarks:
            distances = np.abs(self.to_landmarks)
            self._add_contacts(forces, self.to_landmarks, distances, self._landmark_reach)
        # mpe2 moves with the old velocity, and only then applies the forces.
        self.positions += self.velocities * self._world.dt
        self.velocities *= 1 - self._world.damping
        self.velocities += forces * self._world.dt
        if (limits := self._speed_limits) is not None:
            self.velocities *= limits / np.maximum(np.abs(self.velocities), limits)
        self._look()
        self.rewards[:] = self.reward().T
        self._end_episodes()

    def state(self) -> np.ndarray:
        return np.concatenate(self._vectors, axis=1)

    def touching(self) -> np.ndarray:
        """Bool [A, A - 1, B]: which of the others each agent overlaps."""
        return self._apart < self._agent_reach

    def goal_positions(self) -> np.ndarray:
        """[goal_count, B]."""
        return self.landmarks[self.goals, self.copies]

    def show(self, agents: slice, *parts: np.ndarray) -> None:
        """Write these agents' observations, from parts of shape [agents, entries, B].

        A complex entry fills two numbers. Whatever follows the last part stays zero.
        """
        first = agents.start or 0
        if first not in self._views:
            self._views[first] = np.stack(self._vectors[agents])
            self._vectors[agents] = list(self._views[first])
        start = 0
        for part in parts:
            paired = part.dtype.kind == "c"
            stop = start + part.shape[1] * (1 + paired)
            columns = self._views[first][..., start:stop]
            (columns.view(np.complex64) if paired else columns)[:] = part.transpose(0, 2, 1)
            start = stop

    def _scatter(self, count: int, copies: int, extent: float) -> np.ndarray:
        return self.rng.uniform(-extent, extent, (count, 2 * copies)).view(complex)

    def _look(self) -> None:
        here = self.positions[:, None]
        self.to_landmarks = self.landmarks - here
        self.to_others = self.positions[self.others]
        self.to_others -= here
        if self._solid_agents:
            self._apart = np.abs(self.to_others)
        self.observe()
        for index, view in enumerate(self._entity_views):
            self.observations[index][:] = view.encoded(self._vectors[index])

    def _take(self, actions: Sequence[np.ndarray]) -> np.ndarray:
        """Record what the agents say, and return their pushes, [A, B]."""
        pushes = np.zeros_like(self.positions)
        for index, (agent, action) in enumerate(zip(self._world.agents, actions, strict=True)):
            if self._continuous:
                levels = action.T.clip(0, 1)
                if agent.movable:
                    pushes[index].real = levels[2] - levels[1]
                    pushes[index].imag = levels[4] - levels[3]
                if not agent.silent:
                    self.words[index] = levels[-self._world.dim_c :]
                continue
            if agent.movable:
                MOVES.take(action, out=pushes[index], mode="wrap")
            if not agent.silent:
                word = action // len(MOVES) if agent.movable else action
                self.words[index] = word == np.arange(self._world.dim_c)[:, None]
        return pushes

    def _add_contacts(
        self, forces: np.ndarray, offsets: np.ndarray, distances: np.ndarray, reach: np.ndarray
    ) -> None:
        margin = self._world.contact_margin
        near = np.flatnonzero(distances < reach + CONTACT_RANGE * margin)
        pairs, copies = np.divmod(near, self.size)
        apart = distances.take(near)
        depth = np.logaddexp(0, (reach.take(pairs) - apart) / margin) * margin
        pushes = offsets.take(near) * (-self._world.contact_force * depth / apart)
        np.add.at(forces.reshape(-1), pairs // reach.shape[1] * self.size + copies, pushes)

    def _end_episodes(self) -> None:
        self._cycles += 1
        out_of_time = self._cycles >= self._max_cycles
        self.done[:] = out_of_time
        if getattr(self.scenario, "terminate_on_success", False):
            solved = self.solved()
            self.terminated[:] = solved[:, None]
            self.done |= solved
            out_of_time &= ~solved
        self.truncated[:] = out_of_time[:, None]
        self.acting[:] = self.alive[:] = ~self.done[:, None]
