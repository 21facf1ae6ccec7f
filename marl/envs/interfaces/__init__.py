"""The interfaces in which a reference env may be written. Each is turned into PettingZoo's."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from marl.envs.batched import BatchedEnv
from marl.envs.faults import Faults
from marl.envs.interfaces.gymnasium_envs import DictEnv, TupleEnv
from marl.envs.interfaces.lookalike import ParallelLookalike, TurnLookalike, entries_of
from marl.envs.interfaces.rllib_env import RLlibEnv, is_rllib_class
from marl.errors import UserError


def as_pettingzoo(env: Any, name: str, faults: Faults) -> Any:
    """Whatever `name` returned as a `ParallelEnv` or an `AECEnv`, or a refusal."""
    if isinstance(env, ParallelEnv | AECEnv):
        return env
    if is_rllib_class(type(env)):
        return RLlibEnv(env)
    if isinstance(env, BatchedEnv):
        raise UserError(
            f"{name} returned a BatchedEnv, but marl must choose how many copies it has. "
            "Make it take (size, rng) as its first two arguments."
        )
    if hasattr(env, "reset") and hasattr(env, "step"):
        both = [entries_of(getattr(env, one, ())) for one in ("observation_space", "action_space")]
        if all(isinstance(one, tuple | list) for one in both) and len(both[0]) == len(both[1]) > 0:
            return TupleEnv(env, faults)
        by_agent = any(hasattr(env, one) for one in ("possible_agents", "action_spaces"))
        if by_agent or callable(getattr(env, "action_space", None)):
            in_turns = hasattr(env, "last") or hasattr(env, "observe")
            return TurnLookalike(env) if in_turns else ParallelLookalike(env)
        if all(isinstance(one, Mapping) and one for one in both) and set(both[0]) == set(both[1]):
            return DictEnv(env, faults)
    single = " whose spaces are not a Tuple or a Dict of agents" * isinstance(env, gymnasium.Env)
    raise UserError(
        f"{name} returned a {type(env).__name__}{single}. Return a PettingZoo ParallelEnv or "
        "AECEnv, an RLlib MultiAgentEnv, a Gymnasium env with a space for each agent, or a "
        "marl.BatchedEnv."
    )


def is_adapter(kind: type) -> bool:
    """Whether a class is an env of its own, and no wrapper of PettingZoo envs."""
    if issubclass(kind, BaseParallelWrapper | BaseWrapper):
        return False
    own = kind.__module__.partition(".")[0] != "pettingzoo"
    return is_rllib_class(kind) or (own and issubclass(kind, ParallelEnv | AECEnv))
