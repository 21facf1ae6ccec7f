"""Reads a game's agents and spaces from one env."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from marl.envs.batched import BatchedEnv
from marl.envs.faults import Breach, Faults
from marl.envs.interfaces.lookalike import find_method, space_of, start, two_values
from marl.envs.spaces import LIKE_A_MASK, MASK, as_gymnasium, find_mask
from marl.envs.spec import GameSpec

# A picture of the whole screen is too large to store for each agent and step.
LARGEST_PICTURED_STATE = 4096
# A policy's first actions are spread over the whole of its bounds.
WIDE_ACTIONS = 100
HUGE_ACTIONS = 10_000


@dataclass(frozen=True)
class Description:
    """What one env shows before it is played.

    Attributes:
        spec: With only the groups and teams that the env itself gives. If its agents `may_wait`,
            it is turn-based until play shows whether they do.
        ids: The agents as the env names them, which need not be text.
        unused_state: Why its `state()` cannot be used, if it has one.
    """

    spec: GameSpec
    ids: tuple[Any, ...]
    unused_state: str | None = None


def describe(env: Any, use_state: bool, faults: Faults) -> Description:
    """A reference env is reset, as some know their agents and spaces only then.

    A batch is not, which for compiled games is slow.
    """
    if isinstance(env, BatchedEnv):
        bare, spec = env, env.spec if use_state else replace(env.spec, state_size=0)
        found = Description(spec, spec.agents)
    else:
        bare, found = env.unwrapped, _describe_reference(env, use_state)
        _look_for_mask_method(found.spec, type(bare), faults)
    # An unsupported space is refused here, before any work starts.
    _ = found.spec.observation_codecs
    _check_actions(found.spec, faults)
    if (space := find_method(bare, "teacher_observation_space")) is None:
        return found
    spaces = {str(agent): as_gymnasium(space(agent)) for agent in found.ids}
    return replace(found, spec=replace(found.spec, teacher_spaces=spaces))


def _describe_reference(env: Any, use_state: bool) -> Description:
    parallel, result = not isinstance(env, AECEnv), start(env, 0)
    if parallel:
        observations, infos = two_values(result)
        if not (isinstance(observations, Mapping) and isinstance(infos, Mapping)):
            problem = f"reset() returns {result!r:.80}."
            raise Breach("interface", problem, "Return two dicts, keyed by agent.")
    if not (ids := tuple(getattr(env, "possible_agents", ()))):
        raise Breach("agents", "The game has no possible_agents.", "List every agent there.")
    _require(env, "agents")
    if parallel:
        firsts = [(observations.get(agent), infos.get(agent)) for agent in ids]
    else:
        _require(env, "agent_selection", "rewards", "terminations", "truncations", "infos")
        if type(env).last is AECEnv.last:
            _require(env, "_cumulative_rewards")
        observation, *_, info = env.last()
        firsts = [(observation, info)]
    state_size, unused_state = _state_size(env) if use_state else (0, None)
    spec = GameSpec.of(
        {agent: space_of(env, "observation", agent) for agent in ids},
        # A copy, as a game may change a space in place.
        deepcopy({agent: space_of(env, "action", agent) for agent in ids}),
        turn_based=not parallel,
        masked=any(find_mask(*first) is not None for first in firsts),
        state_size=state_size,
    )
    if state_size and np.asarray(env.state()).dtype.name in ("float64", "int64"):
        spec = replace(spec, state_dtype="float64")
    if len(spec.agents) != len(ids):
        raise Breach("agents", "possible_agents has a name twice.", "Give each agent its own.")
    if parallel and find_method(env, "unobserved_agents_wait"):
        spec = replace(spec, may_wait=True, turn_based=True)
    return Description(spec, ids, unused_state)


def _look_for_mask_method(spec: GameSpec, kind: type, faults: Faults) -> None:
    if spec.masked or not any(codec.choices for codec in spec.action_codecs.values()):
        return
    fix = f"If some actions are illegal, give them a 0 in {MASK}, in the observation or info."
    for name in dir(kind):
        if name[0] != "_" and LIKE_A_MASK.fullmatch(name) and callable(getattr(kind, name)):
            # It may only serve the game's own rules, or a planner.
            faults.warn("masks", f"The game has {name}(), which is not obeyed.", fix)


def _check_actions(spec: GameSpec, faults: Faults) -> None:
    """Report action spaces in which a policy would hardly ever try the right action."""
    for agent, codec in spec.action_codecs.items():
        bounded = np.isfinite(codec.low) & np.isfinite(codec.high)
        low, high = codec.low[bounded].astype(float), codec.high[bounded].astype(float)
        # Bounds on both sides of 0 are how "no limit" is written. From 0 up, they are often real.
        reach = np.maximum(np.minimum(-low, high), (high - low) / 100)
        if len(reach) and reach.max() >= WIDE_ACTIONS:
            at = reach.argmax()
            (faults.refuse if reach[at] >= HUGE_ACTIONS else faults.warn)(
                "actions",
                f"{agent}'s action has bounds of {low[at]:g} to {high[at]:g}, and a policy "
                "explores the whole of that range.",
                "Declare the bounds that matter, or take -1 to 1 and scale the action in step().",
            )


def _require(env: Any, *names: str) -> None:
    for name in names:
        if not hasattr(env, name):
            problem = f"The game has no env.{name} after reset()."
            raise Breach("interface", problem, f"Set self.{name} there, and keep it up to date.")


def _state_size(env: Any) -> tuple[int, str | None]:
    if not callable(env.state) or not callable(getattr(env.unwrapped, "state", env.state)):
        return 0, None
    try:
        state = env.state()
    except NotImplementedError:
        return 0, None
    except Exception as error:
        return 0, f"it raises {type(error).__name__}: {error!s:.80}"
    try:
        array = np.asarray(state, np.float32)
    except (TypeError, ValueError):
        return 0, f"it returns a {type(state).__name__}, and not one array of numbers"
    if not array.ndim:
        return 0, None if state is None else "it returns one number, and not an array"
    if array.ndim >= 3 and array.size > LARGEST_PICTURED_STATE:
        return 0, f"its shape {array.shape} is too large to store for each step"
    return array.size, None
