"""A Gymnasium env whose spaces are Dicts with an entry for each agent."""

from collections.abc import Mapping
from typing import Any

from marl.envs.faults import Breach
from marl.envs.interfaces.lookalike import ALL, JointActions, five_values
from marl.envs.interfaces.rllib_env import ObservedAgentsAct


def has_dict_of_agents(env: Any) -> bool:
    """Whether both of an env's spaces are Dicts with the same keys."""
    both = [_entries(getattr(env, name, None)) for name in ("observation_space", "action_space")]
    return both[0].keys() == both[1].keys() and bool(both[0])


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
        rewards, ends, cuts = map(
            self._by_agent, results, ("rewards", "terminations", "truncations")
        )
        flagged = {agent for flags in (ends, cuts) for agent, raised in flags.items() if raised}
        if ALL not in flagged:
            self._check_flags_stay_up([a for a in asked if a in observations], actions, flagged)
        if flagged and ALL not in flagged and flagged >= observations.keys():
            # Nobody is left to act, so it is over also for those that went unobserved before.
            (cuts if any(cuts.values()) else ends)[ALL] = True
        self._follow_agents(observations, rewards, ends, cuts)
        return observations, rewards, ends, cuts, self._infos(info)

    def _declared_agents(self) -> list[Any]:
        return list(_entries(self.env.action_space))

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


def _entries(space: Any) -> Mapping[Any, Any]:
    entries = getattr(space, "spaces", space)
    return entries if isinstance(entries, Mapping) else {}
