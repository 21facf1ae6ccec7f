"""A Gymnasium env whose spaces are Tuples with an entry for each agent, as EPyMARL takes."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator
from pettingzoo import ParallelEnv

from marl import registry
from marl.envs.faults import Breach
from marl.envs.interfaces.lookalike import JointActions, five_values, start, two_values
from marl.envs.plugin import TRAINING_REWARD
from marl.envs.spaces import LIKE_A_MASK, as_gymnasium
from marl.errors import UserError


def has_tuple_of_agents(env: Any) -> bool:
    """Whether both of an env's spaces have as many entries, as a Tuple or a list."""
    both = [_entries(getattr(env, name, None)) for name in ("observation_space", "action_space")]
    return len(both[0]) == len(both[1]) > 0


def make_registered(env_id: str, folder: Path, /, **kwargs: Any) -> Any:
    """The env that `env.id` names. Its module may also be a file."""
    name = _registered(env_id, folder)
    try:
        # Gymnasium's checker takes a list of rewards for a mistake.
        env = gymnasium.make(name, disable_env_checker=True, **kwargs)
    except gymnasium.error.Error as error:
        _refuse_old_gym(name)
        raise UserError(
            f"env.id={env_id}: {error} Write it as MODULE:ID, where MODULE registers the env."
        ) from None
    # This wrapper would only hide the env's attributes from the game's own adapter.
    return env.env if type(env) is gymnasium.wrappers.OrderEnforcing else env


def registered_maker(env_id: str, folder: Path) -> Any:
    """The class or the function that `make_registered` hands its arguments to, if it is known."""
    with suppress(gymnasium.error.Error):
        entry = gymnasium.spec(_registered(env_id, folder)).entry_point
        return load_env_creator(entry) if isinstance(entry, str) else entry
    return gymnasium.make


def _registered(env_id: str, folder: Path) -> str:
    source, _, name = env_id.rpartition(":")
    if source:
        registry.load("env", f"{source}:__name__", folder)
    return name


def _refuse_old_gym(name: str) -> None:
    # Whatever registered the env has imported that package.
    known = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    if name in getattr(known, "env_specs", known) and name not in gymnasium.registry:
        raise UserError(
            f"{name} is registered with the old package gym, and env.id reads Gymnasium's games.\n"
            f"Write a function that returns gym.make({name!r}, disable_env_checker=True), and "
            "give it as env.factory=FILE.py:NAME."
        ) from None


class TupleEnv(JointActions, ParallelEnv):
    """Such an env as a `ParallelEnv`, whose agents are agent_0, agent_1 and so on.

    A reward or a flag is one value for each agent, or one for them all.
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.possible_agents = [f"agent_{i}" for i in range(len(_entries(env.action_space)))]
        self.agents: list[str] = []

    @property
    def observation_spaces(self) -> dict[str, Any]:
        return self._named(map(as_gymnasium, _entries(self.env.observation_space)))

    @property
    def action_spaces(self) -> dict[str, Any]:
        return self._named(map(as_gymnasium, _entries(self.env.action_space)))

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        observations, info = two_values(start(self.env, seed, options))
        self.agents = list(self.possible_agents)
        return self._each(observations, "observations"), self._infos(info)

    def step(self, actions: Mapping[str, Any]) -> Any:
        self._actions |= actions
        joint = tuple([self._actions[agent] for agent in self.possible_agents])
        observations, rewards, ends, cuts, info = five_values(self.env.step(joint))
        observations = self._each(observations, "observations")
        rewards = self._each_or_all(rewards, "rewards")
        ends, cuts = self._each_or_all(ends, "terminations"), self._each_or_all(cuts, "truncations")
        flagged = [agent for agent in self.possible_agents if ends[agent] or cuts[agent]]
        self._check_flags_stay_up(self.possible_agents, self.agents, flagged)
        self.agents = [agent for agent in self.agents if agent not in flagged]
        return observations, rewards, ends, cuts, self._infos(info)

    def _named(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def _each(self, values: Any, name: str) -> dict[str, Any]:
        count = len(self.possible_agents)
        if not isinstance(values, tuple | list | np.ndarray) or len(values) != count:
            problem = f"The game's {name} are {values!r:.60}, and it has {count} agents."
            raise Breach("interface", problem, "Give a tuple or a list with an entry for each.")
        return self._named(values)

    def _each_or_all(self, values: Any, name: str) -> dict[str, Any]:
        if isinstance(values, tuple | list | dict) or getattr(values, "ndim", 0) > 0:
            return self._each(values, name)
        return dict.fromkeys(self.possible_agents, values)

    def _infos(self, info: Any) -> dict[str, Any]:
        if isinstance(info, tuple | list):
            return self._each(info, "infos")
        infos = {agent: dict(info or {}) for agent in self.possible_agents}
        for key, values in (info or {}).items():
            for_each = isinstance(values, tuple | list) or getattr(values, "ndim", 0) > 0
            if not for_each or len(values) != len(infos):
                continue
            if key == TRAINING_REWARD or LIKE_A_MASK.fullmatch(str(key)):
                for own, value in zip(infos.values(), values, strict=True):
                    own[key] = value
        return infos


def _entries(space: Any) -> tuple[Any, ...]:
    entries = getattr(space, "spaces", space)
    return tuple(entries) if isinstance(entries, tuple | list) else ()
