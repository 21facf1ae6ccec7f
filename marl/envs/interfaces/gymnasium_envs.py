"""Gymnasium envs with a space for each agent, in a Tuple as EPyMARL takes or in a Dict."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pettingzoo import ParallelEnv

from marl.envs.faults import Breach, Faults
from marl.envs.interfaces.lookalike import (
    ALL,
    RESULTS,
    Forwarding,
    entries_of,
    five_values,
    two_values,
)
from marl.envs.interfaces.rllib_env import ObservedAgentsAct
from marl.envs.plugin import TRAINING_REWARD
from marl.envs.spaces import LIKE_A_MASK, as_gymnasium


class JointActions(Forwarding):
    """For an env that takes an action also from an agent that has left, which repeats its last."""

    def __init__(self, env: Any, faults: Faults) -> None:
        super().__init__(env)
        self._actions: dict[Any, Any] = {}
        self._faults = faults

    def _check_flags_stay_up(
        self, asked: Iterable[Any], chose: Collection[Any], flagged: Collection[Any]
    ) -> None:
        """Refuse a step in which the game may have played an action that its agent never chose."""
        for agent in asked:
            if agent not in chose and agent not in flagged:
                self._faults.refuse(
                    "agents",
                    f"{agent}'s terminated or truncated flag drops again, so it plays on with an "
                    "action that it did not choose.",
                    "Raise a flag only when the agent's episode is over, and keep it raised.",
                )


class TupleEnv(JointActions, ParallelEnv):
    """Such an env as a `ParallelEnv`, whose agents are agent_0, agent_1 and so on.

    A reward or a flag is one value for each agent, or one for them all.
    """

    def __init__(self, env: Any, faults: Faults) -> None:
        super().__init__(env, faults)
        self.possible_agents = [f"agent_{i}" for i in range(len(entries_of(env.action_space)))]
        self.agents: list[str] = []

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        observations, info = two_values(super().reset(seed, options))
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

    def _space(self, kind: str, agent: str) -> Any:
        entries = entries_of(getattr(self.env, f"{kind}_space"))
        return as_gymnasium(entries[self.possible_agents.index(agent)])

    def _each(self, values: Any, name: str) -> dict[str, Any]:
        count = len(self.possible_agents)
        if not _is_sequence(values) or len(values) != count:
            problem = f"The game's {name} are {values!r:.60}, and it has {count} agents."
            raise Breach("interface", problem, "Give a tuple or a list with an entry for each.")
        return dict(zip(self.possible_agents, values, strict=True))

    def _each_or_all(self, values: Any, name: str) -> dict[str, Any]:
        if isinstance(values, dict) or _is_sequence(values):
            return self._each(values, name)
        return dict.fromkeys(self.possible_agents, values)

    def _infos(self, info: Any) -> dict[str, Any]:
        if isinstance(info, tuple | list):
            return self._each(info, "infos")
        infos = {agent: dict(info or {}) for agent in self.possible_agents}
        for key, values in (info or {}).items():
            by_agent = key == TRAINING_REWARD or LIKE_A_MASK.fullmatch(str(key))
            if by_agent and _is_sequence(values) and len(values) == len(infos):
                for own, value in zip(infos.values(), values, strict=True):
                    own[key] = value
        return infos


class DictEnv(JointActions, ObservedAgentsAct):
    """Such an env as a `ParallelEnv`, whose agents are those keys.

    A reward or a flag is a dict by agent, or one value for them all. It is sent an action for each
    agent in its last observation.
    """

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        observations, info = super().reset(seed, options)
        self._observed = list(observations)
        return observations, self._infos(info)

    def step(self, actions: Mapping[Any, Any]) -> Any:
        asked, self._actions = self._observed, self._actions | dict(actions)
        joint = {agent: self._actions[agent] for agent in asked if agent in self._actions}
        observations, *results, info = five_values(self.env.step(joint))
        if not isinstance(observations, Mapping):
            problem = f"The game's observations are {observations!r:.60}."
            raise Breach("interface", problem, "Return a dict, keyed by agent.")
        self._observed = list(observations)
        rewards, ends, cuts = map(self._by_agent, results, RESULTS[1:])
        if info and TRAINING_REWARD in info:
            info = {**info, TRAINING_REWARD: self._by_agent(info[TRAINING_REWARD], TRAINING_REWARD)}
        flagged = {agent for flags in (ends, cuts) for agent, raised in flags.items() if raised}
        if ALL not in flagged:
            self._check_flags_stay_up([a for a in asked if a in observations], actions, flagged)
        if flagged and ALL not in flagged and flagged >= observations.keys():
            # Nobody is left to act, so it is over also for those that went unobserved before.
            (cuts if any(cuts.values()) else ends)[ALL] = True
        self._follow_agents(observations, rewards, ends, cuts)
        return observations, rewards, ends, cuts, self._infos(info)

    def _declared_agents(self) -> list[Any]:
        return list(entries_of(self.env.action_space))

    def _by_agent(self, values: Any, name: str) -> dict[Any, Any]:
        if isinstance(values, Mapping):
            return dict(values)
        if isinstance(values, tuple | list) or getattr(values, "size", 1) != 1:
            problem = f"The game's {name} are {values!r:.60}."
            raise Breach("interface", problem, "Give a dict, keyed by agent, or one value for all.")
        return dict.fromkeys([*self.agents, *self._observed], values)

    def _infos(self, info: Any) -> dict[Any, Any]:
        """An info may be by agent, or for all, with entries that may be by agent in their turn."""
        info, agents = info or {}, set(self.possible_agents)
        common = {key: value for key, value in info.items() if key not in agents}
        split = {k: v for k, v in common.items() if isinstance(v, Mapping) and v.keys() <= agents}
        common = {key: value for key, value in common.items() if key not in split}
        return {
            agent: common
            | {key: values[agent] for key, values in split.items() if agent in values}
            | (dict(own) if isinstance(own := info.get(agent), Mapping) else {})
            for agent in self.possible_agents
        }


def _is_sequence(values: Any) -> bool:
    return isinstance(values, tuple | list) or getattr(values, "ndim", 0) > 0
