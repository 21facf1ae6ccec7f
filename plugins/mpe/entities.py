"""`entities=true`: mpe2's vector, rearranged into an agent's own numbers and lists of entities.

A row begins with the entity's offset, and one that mpe2 leaves at zero is out of sight. Whatever
the vector says by an entity's place alone, such as its side, is written into its row.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo.utils.wrappers import BaseParallelWrapper

OWN = "self"
# For each entry, where its numbers are in mpe2's vector, or in the constants after that.
Places = dict[str, np.ndarray]


class View:
    """One agent's observation as entities. A layout describes it by reading mpe2's vector in order.

    Attributes:
        length: That of mpe2's vector.
    """

    def __init__(self, env: Any, agent: Any, layout: "Layout") -> None:
        self.world, self.scenario, self.agent = env.world, env.scenario, agent
        self.others = [other for other in env.world.agents if other is not agent]
        self.length = env.observation_space(agent.name).shape[0]
        self._taken, self._constants = 0, np.zeros(0, np.float32)
        self._places: Places = {}
        entries: dict[str, spaces.Space[Any]] = {}
        for name, places in layout(self).items():
            if name != OWN:
                # An empty list has one row, which is never there.
                places = places if len(places) else self.fixed(np.zeros((1, places.shape[1])))
                entries[f"{name}_mask"] = spaces.MultiBinary(len(places))
            if places.size:
                self._places[name] = places
                entries[name] = spaces.Box(-np.inf, np.inf, places.shape, np.float32)
        assert self._taken == self.length, "mpe2 has changed this game's observation"
        self.space = spaces.Dict(entries)

    def of(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        """The entries, from [..., length]."""
        constants = np.broadcast_to(self._constants, (*vectors.shape[:-1], len(self._constants)))
        source, entries = np.concatenate([vectors, constants], axis=-1), {}
        for name, places in self._places.items():
            entries[name] = values = source[..., places]
            if name != OWN:
                seen = (values[..., 0] != 0) | (values[..., 1] != 0)
                values *= seen[..., None]
                entries[f"{name}_mask"] = seen.astype(np.int8)
        return entries

    def encoded(self, vectors: np.ndarray) -> np.ndarray:
        """The entries of [B, length], flat and joined."""
        entries = self.of(vectors)
        return np.hstack([entries[name].reshape(len(vectors), -1) for name in self.space])

    def vectors(self, encoded: np.ndarray) -> np.ndarray:
        """The other way."""
        source = np.zeros((len(encoded), self.length + len(self._constants)), np.float32)
        ends = np.cumsum([spaces.flatdim(entry) for entry in self.space.values()])
        for name, values in zip(self.space, np.hsplit(encoded, ends[:-1]), strict=True):
            if name in self._places:
                source[:, self._places[name].ravel()] = values
        return source[:, : self.length]

    # For layouts

    def take(self, *shape: int) -> np.ndarray:
        """The next numbers of the vector."""
        start, self._taken = self._taken, self._taken + int(np.prod(shape))
        return np.arange(start, self._taken).reshape(shape)

    def fixed(self, values: Any) -> np.ndarray:
        """Numbers that never change."""
        values, start = np.asarray(values, np.float32), self.length + len(self._constants)
        self._constants = np.append(self._constants, values)
        return start + np.arange(values.size).reshape(values.shape)

    def landmarks(self, width: int = 2) -> np.ndarray:
        return self.take(self._slots("landmark", self.world.landmarks), width)

    def agents(self, width: int = 2) -> np.ndarray:
        return self.take(self._slots("agent", self.others), width)

    def by_distance(self, kind: str) -> bool:
        """Whether the slots of landmarks or agents go by distance, and not each to its entity."""
        limited = self._limit(kind) or getattr(self.scenario, "radius", None)
        return bool(limited) and self.scenario.knn_mode == "compact"

    def roles(self, *flags: str) -> np.ndarray:
        return self.fixed([[getattr(other, flag) for flag in flags] for other in self.others])

    def prey_velocities(self) -> np.ndarray:
        """A row for each other agent. Only the prey's are shown."""
        rows = [self.fixed([0, 0]) if other.adversary else self.take(2) for other in self.others]
        return np.stack(rows)

    def _limit(self, kind: str) -> int | None:
        return getattr(self.scenario, f"num_{kind}_neighbors", None)

    def _slots(self, kind: str, entities: Sequence[Any]) -> int:
        return (self.by_distance(kind) and self._limit(kind)) or len(entities)


Layout = Callable[[View], Places]


def _landmarks_after(own: int) -> Layout:
    return lambda view: {OWN: view.take(own), "landmarks": view.landmarks()}


def _adversary(view: View) -> Places:
    found = {OWN: view.take(0 if view.agent.adversary else 2), "landmarks": view.landmarks()}
    sides = [] if view.by_distance("agent") else [view.roles("adversary")]
    return found | {"agents": np.hstack([view.agents(), *sides])}


def _spread(view: View) -> Places:
    found = {OWN: view.take(4), "landmarks": view.landmarks(), "agents": view.agents()}
    # The others' words come last, and nobody speaks.
    view.agents(view.world.dim_c)
    return found


def _tag(view: View) -> Places:
    found, agents = {OWN: view.take(4), "landmarks": view.landmarks()}, [view.agents()]
    if view.by_distance("agent"):
        agents.append(view.agents())
    else:
        agents += [view.prey_velocities(), view.roles("adversary")]
    return found | {"agents": np.hstack(agents)}


def _push(view: View) -> Places:
    own, landmarks = view.take(2 if view.agent.adversary else 7), [view.landmarks()]
    if not view.agent.adversary:
        landmarks.append(view.landmarks(3))
    return {OWN: own, "landmarks": np.hstack(landmarks), "agents": view.agents()}


def _coloured(view: View) -> Places:
    """The games in which words stand for landmarks. A speaker that cannot move sees none."""
    if not view.agent.movable:
        return {OWN: view.take(3)}
    velocity, offsets = view.take(2), view.landmarks()
    own = np.hstack([velocity, view.take(view.length - velocity.size - offsets.size)])
    return {OWN: own, "landmarks": np.hstack([offsets, view.fixed(np.eye(len(offsets)))])}


def _treasure(view: View) -> Places:
    kinds = len(view.world.treasure_types)
    own, agents = view.take(4 + kinds * view.agent.collector), view.agents(4 + 2 * kinds)
    return {OWN: own, "agents": agents, "landmarks": view.landmarks(2 + kinds)}


def _world_comm(view: View) -> Places:
    world, hunts = view.world, view.agent.adversary
    own, landmarks = [view.take(4)], [view.landmarks()]
    if view.by_distance("landmark"):
        landmarks.append(view.landmarks(3))
    else:
        landmarks.append(view.fixed([landmark.color for landmark in world.landmarks]))
    agents, by_distance = [view.agents()], view.by_distance("agent")
    agents.append(view.agents(3) if by_distance else view.roles("adversary", "leader"))
    own.append(view.take(0 if hunts else len(world.forests)))
    agents.append(view.agents() if by_distance else view.prey_velocities())
    own.append(view.take(len(world.forests) + world.dim_c if hunts else 0))
    return {OWN: np.hstack(own), "landmarks": np.hstack(landmarks), "agents": np.hstack(agents)}


# simple_crypto shows no entities.
LAYOUTS: dict[str, Layout] = {
    "simple": _landmarks_after(2),
    "simple_formation": _landmarks_after(4),
    "simple_line": _landmarks_after(4),
    "simple_adversary": _adversary,
    "simple_spread": _spread,
    "simple_tag": _tag,
    "simple_push": _push,
    "simple_reference": _coloured,
    "simple_speaker_listener": _coloured,
    "collect_treasure": _treasure,
    "simple_world_comm": _world_comm,
}


class WithEntities(BaseParallelWrapper[str, Any, Any]):
    """A game of mpe2 whose agents see through their `views`."""

    def __init__(self, env: Any, game: str) -> None:
        super().__init__(env)
        bare = env.unwrapped
        self.views = {agent.name: View(bare, agent, LAYOUTS[game]) for agent in bare.world.agents}
        self.observation_spaces = {agent: view.space for agent, view in self.views.items()}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        return self._shown(*self.env.reset(seed=seed, options=options))

    def step(self, actions: Any) -> Any:
        return self._shown(*self.env.step(actions))

    def _shown(self, vectors: dict[str, np.ndarray], *rest: Any) -> tuple[Any, ...]:
        return {agent: self.views[agent].of(vector) for agent, vector in vectors.items()}, *rest
