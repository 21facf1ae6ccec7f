"""An RLlib `MultiAgentEnv`, which is known by its class's name so that Ray is not imported."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from pettingzoo import ParallelEnv

from marl.envs.faults import Breach
from marl.envs.interfaces.lookalike import ALL, Forwarding, five_values, two_values
from marl.envs.plugin import parameters
from marl.envs.spaces import as_gymnasium


class EnvContext(dict[str, Any]):
    """`env.kwargs` as the one dict that RLlib gives an env, with the attributes that it has."""

    worker_index = vector_index = num_workers = 0
    remote = recreated_worker = False


def is_rllib_class(kind: Any) -> bool:
    """Whether something is a subclass of RLlib's `MultiAgentEnv`."""
    return isinstance(kind, type) and any(
        base.__name__ == "MultiAgentEnv" and base.__module__.startswith("ray.")
        for base in kind.__mro__
    )


def takes_context(make: Callable[..., Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether `make` is an RLlib class with one dict for arguments, which `kwargs` lacks."""
    names = list(parameters(make)) if is_rllib_class(make) else []
    one_dict = len(names) == 1 and bool(re.search("conf|cfg|context|^_$", names[0]))
    return one_dict and names[0] not in kwargs


class ObservedAgentsAct(Forwarding, ParallelEnv):
    """A `ParallelEnv`, but for one rule: only agents that are observed act, and the others wait.

    An agent is in the episode from its first observation or reward until its own flag or "__all__".
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.possible_agents = self._declared_agents()
        self.agents: list[Any] = []
        self._gone: set[Any] = set()

    def unobserved_agents_wait(self) -> bool:
        """A method, so that `find_method` finds it behind wrappers."""
        return True

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        observations, infos = two_values(super().reset(seed, options))
        self.agents, self._gone = list(observations), set()
        self.possible_agents = self.possible_agents or self._declared_agents() or list(observations)
        return observations, infos

    def _declared_agents(self) -> list[Any]:
        raise NotImplementedError

    def _follow_agents(self, observations: Any, rewards: Any, ends: Any, cuts: Any) -> None:
        leaving = {agent for flags in (ends, cuts) for agent, raised in flags.items() if raised}
        self._gone = (self._gone - set(observations)) | leaving
        known = dict.fromkeys([*self.agents, *observations, *rewards])
        self.agents = [] if ALL in leaving else [one for one in known if one not in self._gone]


class RLlibEnv(ObservedAgentsAct):
    """Such an env as a `ParallelEnv`."""

    def step(self, actions: Any) -> Any:
        observations, rewards, ends, cuts, infos = five_values(self.env.step(actions))
        if not all(isinstance(one, Mapping) for one in (observations, rewards, ends, cuts)):
            problem = "step() of a MultiAgentEnv returns something that is not a dict."
            raise Breach("interface", problem, "Key each of its five values by agent.")
        self._follow_agents(observations, rewards, ends, cuts)
        return observations, rewards, ends, cuts, infos

    def _declared_agents(self) -> list[Any]:
        for name in ("possible_agents", "agents", "_agent_ids", "action_spaces"):
            if found := getattr(self.env, name, None):
                return sorted(found, key=str) if isinstance(found, set) else list(found)
        return []

    def _space(self, kind: str, agent: Any) -> Any:
        getter = getattr(self.env, f"get_{kind}_space", None)
        # The base class's own only reads the attributes, of which `space_of` knows more forms.
        if getter is not None and getter.__module__ != "ray.rllib.env.multi_agent_env":
            return as_gymnasium(getter(agent))
        return super()._space(kind, agent)
