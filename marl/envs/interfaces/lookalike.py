"""Classes that only behave like a PettingZoo env, and the calls that games spell differently."""

import warnings
from collections.abc import Mapping
from typing import Any

from gymnasium import Space
from pettingzoo import AECEnv, ParallelEnv

from marl.envs.faults import Breach
from marl.envs.spaces import as_gymnasium

# RLlib's flag for the whole episode, which PettingZoo games often keep.
ALL = "__all__"
RESULTS = ("observations", "rewards", "terminations", "truncations", "infos")
OLD_INTERFACE = (
    "That is the old interface, from before 2022: make reset(seed=None, options=None) return "
    "(observations, infos), and step() five values."
)


class Forwarding:
    """A stand-in for `env`, which has every attribute that the stand-in lacks."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.metadata = getattr(env, "metadata", None) or {}
        self.render_mode = getattr(env, "render_mode", None)

    def __getattr__(self, name: str) -> Any:
        if name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def unwrapped(self) -> Any:
        return getattr(self.env, "unwrapped", self.env)

    def observation_space(self, agent: Any) -> Space[Any]:
        return self._space("observation", agent)

    def action_space(self, agent: Any) -> Space[Any]:
        return self._space("action", agent)

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        return start(self.env, seed, options)

    def step(self, actions: Any) -> Any:
        return self.env.step(actions)

    def state(self) -> Any:
        return self._call("state")

    def render(self) -> Any:
        return self._call("render")

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()

    def _space(self, kind: str, agent: Any) -> Space[Any]:
        return space_of(self.env, kind, agent)

    def _call(self, name: str) -> Any:
        if (method := find_method(self.env, name)) is None:
            raise NotImplementedError(f"{type(self.env).__name__} has no {name}()")
        return method()


class ParallelLookalike(Forwarding, ParallelEnv):
    """A class with the parallel methods, as a real `ParallelEnv`."""


class TurnLookalike(Forwarding, AECEnv):
    """A class with the turn-based methods, as a real `AECEnv`."""

    def observe(self, agent: Any) -> Any:
        return self.env.observe(agent)

    def last(self, observe: bool = True) -> Any:
        return self.env.last() if hasattr(self.env, "last") else super().last(observe)


def start(env: Any, seed: int | None, options: Any = None) -> Any:
    """What `reset` returns, or a refusal if it takes no seed."""
    try:
        return env.reset(seed=seed, **({} if options is None else {"options": options}))
    except TypeError as error:
        if "unexpected keyword argument 'seed'" not in str(error):
            raise
        raise Breach("interface", "reset() takes no seed.", OLD_INTERFACE) from None


def two_values(result: Any) -> tuple[Any, Any]:
    """What `reset` returned, if that is the observations and the infos."""
    if result is None:
        fix = "Start an episode there, and return (observations, infos)."
        raise Breach("interface", "reset() returns nothing.", fix)
    is_pair = isinstance(result, tuple) and len(result) == 2
    if not (is_pair and isinstance(result[1], Mapping | list | None)):
        raise Breach("interface", "reset() does not return (observations, infos).", OLD_INTERFACE)
    return result[0], result[1] or {}


def five_values(result: Any) -> tuple[Any, ...]:
    """What `step` returned, if that tells a termination from a truncation."""
    if not isinstance(result, tuple | list) or len(result) != 5:
        count = f"{len(result)} values" if isinstance(result, tuple) else f"{result!r:.40}"
        raise Breach(
            "interface",
            f"step() returns {count}.",
            "Return five values: observations, rewards, terminations, truncations and infos. "
            "A time limit is a truncation.",
        )
    return tuple(result)


def space_of(env: Any, kind: str, agent: Any) -> Space[Any]:
    """An agent's "observation" or "action" space: from a method, a dict, or one space for all."""
    given = getattr(env, f"{kind}_space", None)
    if callable(given):
        # PettingZoo's own method falls back on the dict, and warns that it does.
        inherited = (getattr(base, f"{kind}_space") for base in (ParallelEnv, AECEnv))
        if getattr(given, "__func__", None) not in inherited:
            with warnings.catch_warnings(action="ignore"):
                return as_gymnasium(given(agent))
        given = None
    for holder in (getattr(env, f"{kind}_spaces", None), given):
        if isinstance(entries := entries_of(holder), Mapping) and agent in entries:
            return as_gymnasium(entries[agent])
    if given is None or isinstance(given, dict | list):
        problem = f"The game has no {kind} space for {agent}."
        raise Breach("spaces", problem, f"Add a method {kind}_space(self, agent).")
    return as_gymnasium(given)


def entries_of(space: Any) -> Any:
    """The parts of a Dict or a Tuple space, which a game may also give as a dict or a list."""
    return getattr(space, "spaces", space)


def find_method(env: Any, name: str) -> Any:
    """The outermost method of this name, looking through wrappers, or None."""
    seen = set()
    while env is not None and id(env) not in seen:
        seen.add(id(env))
        if callable(found := getattr(env, name, None)):
            return found
        inner = (vars(env).get(key) for key in ("env", "aec_env") if hasattr(env, "__dict__"))
        env = next((one for one in inner if one is not None), getattr(env, "unwrapped", None))
    return None
