"""Between the arrays of actions that everything else uses, and a game's own actions and masks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from marl.envs.faults import Breach
from marl.envs.spaces import MASK, find_mask, leaves
from marl.errors import UserError

# Each value of a Box of integers is an option of its own.
MOST_INTEGER_ACTIONS = 1024
# The options and numbers of one agent's action, each of which is an output of its policy.
MOST_ACTIONS = 1_000_000


class ActionCodec:
    """Decodes rows of an action array into one space's own actions.

    An action is an int64 index from 0 for Discrete; a vector of them for MultiDiscrete, MultiBinary
    and a Box of integers; and a flat float32 vector within the bounds for a Box of floats. The
    parts of a Tuple or a Dict are joined into one vector. If they are of both kinds it is float32,
    with all the discrete parts first.

    Attributes:
        choices: How many options each discrete part has. Empty for continuous actions.
        low, high: The flat bounds of the continuous parts. Empty if there are none.
    """

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space = space
        self._parts: dict[Any, ActionCodec] = {}
        self.choices: tuple[int, ...] = ()
        self.low = self.high = np.zeros(0, np.float32)
        if (outputs := sum(_outputs(leaf) for _, leaf in leaves(space))) > MOST_ACTIONS:
            raise UserError(
                f"The action space {space!s:.80} has {outputs:,} actions, over the limit of "
                f"{MOST_ACTIONS:,}. Split the choice into parts with MultiDiscrete, or use a Box."
            )
        if isinstance(space, spaces.Discrete):
            self.choices = (int(space.n),)
        elif isinstance(space, spaces.MultiDiscrete):
            self.choices = tuple(space.nvec.ravel().tolist())
        elif isinstance(space, spaces.MultiBinary):
            self.choices = (2,) * math.prod(space.shape)
        elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            self.low = space.low.astype(np.float32).ravel()
            self.high = space.high.astype(np.float32).ravel()
        elif isinstance(space, spaces.Box):
            self.choices = _integer_choices(space)
        elif isinstance(space, spaces.Tuple | spaces.Dict) and len(space):
            self._join(space)
        else:
            raise UserError(
                f"The action space {space} is not supported. "
                "Use Discrete, MultiDiscrete, MultiBinary or Box, or a Tuple or Dict of them."
            )
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if self.low.size else np.int64)
        single = isinstance(space, spaces.Discrete)
        self.shape: tuple[int, ...] = () if single else (len(self.choices) + self.low.size,)
        self._options = sum(self.choices)

    def _join(self, space: spaces.Tuple | spaces.Dict) -> None:
        named = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        self._parts = {key: ActionCodec(part) for key, part in named}
        parts = self._parts.values()
        self.choices = tuple(count for part in parts for count in part.choices)
        self.low = np.concatenate([part.low for part in parts])
        self.high = np.concatenate([part.high for part in parts])

    @property
    def mixed(self) -> bool:
        """An action has both discrete and continuous parts."""
        return bool(self.choices and self.low.size)

    def decode(self, action: np.ndarray) -> Any:
        """One action as the game takes it."""
        space = self._space
        if isinstance(space, spaces.Discrete):
            return int(action.item()) + int(space.start)
        if self._parts:
            decoded, choice, number = {}, 0, len(self.choices)
            for key, part in self._parts.items():
                chosen = action[choice : (choice := choice + len(part.choices))]
                numbers = action[number : (number := number + part.low.size)]
                decoded[key] = part.decode(np.concatenate([chosen, numbers]))
            return decoded if isinstance(space, spaces.Dict) else tuple(decoded.values())
        shaped = action.reshape(space.shape or ())
        if isinstance(space, spaces.Box) and self.choices:
            return np.asarray(shaped + space.low).astype(space.dtype)
        shaped = shaped.astype(space.dtype)
        if isinstance(space, spaces.Box):
            # float32 can round past the bounds of a float64 space.
            return np.clip(shaped, space.low, space.high, out=shaped)
        return shaped + space.start if isinstance(space, spaces.MultiDiscrete) else shaped

    def legal(self, observation: Any, info: Any) -> np.ndarray | None:
        """The mask in an observation or its info, as a bool for each option, if there is one."""
        mask = find_mask(observation, info)
        return None if mask is None else self.flat_mask(mask) != 0

    def flat_mask(self, mask: Any) -> np.ndarray:
        """A mask with one entry for each option, from that or from what `Space.sample` takes."""
        if self._parts and self.choices and _has_parts(mask, self._parts):
            discrete = {key: part for key, part in self._parts.items() if part.choices}
            return np.concatenate([part.flat_mask(mask[key]) for key, part in discrete.items()])
        in_pieces = isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0])
        flat = _joined(mask) if in_pieces else np.asarray(mask).ravel()
        if flat.size == self._options and self.choices:
            return flat
        if isinstance(self._space, spaces.MultiBinary) and flat.size == len(self.choices):
            # For each button, 0 forces it off, 1 forces it on and 2 leaves it free.
            return np.stack([flat != 1, flat != 0], axis=1).ravel()
        if not self.choices:
            problem = f"An {MASK} comes with the continuous action space {self._space}."
            raise Breach("masks", problem, "Give a mask only for discrete actions.")
        found = f"shape {mask.shape}" if getattr(mask, "ndim", 1) > 1 else f"length {flat.size}"
        raise Breach(
            "masks",
            f"An {MASK} has {found}, but {self._space} needs one of length {self._options}.",
            "Give a 1 or a 0 for each option"
            + (", with the parts end to end or in a tuple." if self.shape else ", not its number."),
        )


def allows_a_move(legal: np.ndarray, choices: Sequence[int]) -> Any:
    """For masks [..., options]: whether each discrete part has a legal option."""
    return np.logical_or.reduceat(legal, np.cumsum((0, *choices[:-1])), axis=-1).all(axis=-1)


def _outputs(space: spaces.Space[Any]) -> int:
    if isinstance(space, spaces.Discrete):
        return int(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return int(space.nvec.sum(dtype=float))
    return math.prod(space.shape or ())


def _integer_choices(space: spaces.Box) -> tuple[int, ...]:
    counts = space.high.astype(float).ravel() - space.low.astype(float).ravel() + 1
    if counts.max() > MOST_INTEGER_ACTIONS:
        raise UserError(
            f"The action space {space} has over {MOST_INTEGER_ACTIONS:,} whole values in an entry. "
            "Narrow its bounds, or make it a Box of floats and round in step()."
        )
    return tuple(counts.astype(int).tolist())


def _has_parts(mask: Any, parts: Mapping[Any, ActionCodec]) -> bool:
    if isinstance(mask, Mapping):
        return {key for key, part in parts.items() if part.choices} <= mask.keys() <= parts.keys()
    in_order = isinstance(mask, Sequence) and list(range(len(mask))) == list(parts)
    return in_order and not np.isscalar(mask[0])


def _joined(mask: Any) -> np.ndarray:
    if isinstance(mask, tuple | list):
        return np.concatenate([_joined(piece) for piece in mask if piece is not None])
    return np.ravel(mask)
