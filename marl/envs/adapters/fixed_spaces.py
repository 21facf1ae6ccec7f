"""Holds a game in play to the spaces that it had at its start."""

from typing import Any

import numpy as np
from gymnasium import spaces

from marl.envs.faults import Faults
from marl.envs.interfaces import space_of
from marl.envs.spaces import MASK
from marl.envs.spec import GameSpec


def inspect_spaces(spec: GameSpec, agent: str, env: Any, own_id: Any, faults: Faults) -> None:
    """Report an agent's space that is no longer the one for which its policy is made."""
    for kind, first in (("observation", spec.observation_spaces), ("action", spec.action_spaces)):
        was, now = first[agent], space_of(env, kind, own_id)
        if not _same_space(was, now):
            rest = f"rule actions out with {MASK}" if kind == "action" else "pad what is smaller"
            faults.refuse(
                "spaces",
                f"{agent}'s {kind} space changes in play, from {was!s:.70} to {now!s:.70}.",
                f"Declare one that is large enough for every step, and {rest}.",
            )


def _same_space(one: spaces.Space[Any], other: spaces.Space[Any]) -> bool:
    if isinstance(one, spaces.Box) and isinstance(other, spaces.Box):
        # Box's own comparison takes milliseconds for a picture.
        return np.array_equal(one.low, other.low) and np.array_equal(one.high, other.high)
    return one is other or one == other
