"""Between a game's own observations, and the arrays that everything else uses."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from marl.config.env import EnvConfig
from marl.envs.sequences import padded, padded_space
from marl.errors import UserError

MASK = "action_mask"
LIKE_A_MASK = re.compile(
    r"(?i)_?(get_)?((legal|valid|avail|available|allowed)_?(actions?|moves?)(_?masks?)?"
    r"|((actions?|moves?|legal|valid)_?)?masks?)"
)
# A picture has both sides at least this long; anything smaller with planes is a board.
IMAGE_SIDE = 20
LARGEST_ONE_HOT = 4096
LARGEST_DIGIT = 256
# float32 holds every whole number up to here.
EXACT_IN_FLOAT32 = 2**24


def is_picture(shape: tuple[int, ...]) -> bool:
    """Whether an encoded observation is a picture, and not a board or a vector."""
    return len(shape) == 3 and min(shape[:2]) >= IMAGE_SIDE


class ObservationCodec:
    """Encodes observations of one space as arrays of `shape` and `dtype`.

    Pictures and boards keep their layout as [height, width, channels]. Everything else is a flat
    vector, with Discrete parts one-hot. Bytes stay uint8, a vector that float32 would round is
    float64, and the rest is float32. An `action_mask` entry is no part of the encoding. A Sequence
    is `max_entities` flat rows, padded with zeros, and then a 1 for each row that is there.

    A Discrete of more than `largest_one_hot` states is written as digits, each of them one-hot. A
    network's first layer then adds up one row for each digit, which is a compositional embedding
    (Shi et al. 2020): every state has its own, with no table as long as the space.

    Attributes:
        space: What is encoded: the space less its mask, or the one entry that a Dict has left.
        scale: What a network multiplies the encoding by: 1/255 for pictures.
        unit_range: The scaled values lie in [-1, 1] already, so need no normalisation.
        fractional: Some values are floats, and so may be far smaller than their bounds.
    """

    def __init__(
        self,
        space: spaces.Space[Any],
        largest_one_hot: int | None = LARGEST_ONE_HOT,
        max_entities: int = EnvConfig.max_entities,
    ) -> None:
        self.largest_one_hot, self.max_entities = largest_one_hot, max_entities
        self._key: str | None = None
        if isinstance(space, spaces.Dict):
            parts = {key: part for key, part in space.items() if key != MASK}
            if not parts:
                raise UserError(
                    f"The observation space is a Dict that is empty but for its {MASK}. "
                    "Add an 'observation' entry; a copy of the mask will do."
                )
            if len(parts) == 1:
                ((self._key, space),) = parts.items()
            else:
                space = spaces.Dict(parts)
        self.space = space
        self._channels_first = False
        self.dtype: np.dtype[Any] = np.dtype(np.float32)
        self.scale = 1.0
        self.shape: tuple[int, ...]
        rows = [one.feature_space for _, one in leaves(space) if isinstance(one, spaces.Sequence)]
        self._padded = padded_space(space, max_entities) if rows else space
        self._flat = _in_digits(self._padded, largest_one_hot or math.inf)
        pairs = zip(leaves(self._padded), leaves(self._flat), strict=False)
        self._has_digits = any(given is not written for (_, given), (_, written) in pairs)
        if isinstance(space, spaces.Box | spaces.MultiBinary):
            self._describe_array(space)
        elif self._padded.is_np_flattenable:
            flat = spaces.flatten_space(self._flat)
            assert isinstance(flat, spaces.Box)
            self.shape, self.unit_range = flat.shape, _largest(flat) <= 1
        else:
            raise UserError(
                f"The observation space {space} has no fixed size. Use Box, Discrete, "
                "MultiDiscrete or MultiBinary, or a Dict, a Tuple or a Sequence of them."
            )
        found = (leaf for whole in (space, *rows) for _, leaf in leaves(whole))
        boxes = [leaf for leaf in found if isinstance(leaf, spaces.Box)]
        self.fractional = any(np.issubdtype(box.dtype, np.floating) for box in boxes)
        if len(self.shape) == 1 and any(map(_outgrows_float32, boxes)):
            self.dtype = np.dtype(np.float64)

    def _describe_array(self, space: spaces.Box | spaces.MultiBinary) -> None:
        shape = tuple(map(int, space.shape))
        largest = _largest(space) if isinstance(space, spaces.Box) else 1.0
        if space.dtype in (np.uint8, np.bool_):
            self.dtype, self.scale = np.dtype(np.uint8), 1 / max(largest, 1.0)
        self.unit_range = largest * self.scale <= 1
        if len(shape) == 3:
            self._channels_first = shape[0] <= 4 and min(shape[1:]) >= IMAGE_SIDE
            self.shape = (*shape[1:], shape[0]) if self._channels_first else shape
        elif len(shape) == 2 and space.dtype == np.uint8 and min(shape) >= IMAGE_SIDE:
            self.shape = (*shape, 1)
        else:
            self.shape = (math.prod(shape),)

    def encode(self, observation: Any) -> np.ndarray:
        """One observation in `shape`. It may share the game's memory: assign it, which copies."""
        if self._key is not None:
            observation = observation[self._key]
        elif type(observation) is dict:
            observation = unmasked(self.space, observation)
        if not isinstance(self.space, spaces.Box | spaces.MultiBinary):
            if self._padded is not self.space:
                observation = padded(observation, self.space, self.max_entities)
            if self._has_digits:
                observation = _digits_of(observation, self._padded, self._flat)
            return np.asarray(spaces.flatten(self._flat, observation))
        if self._channels_first:
            return np.moveaxis(observation, 0, -1)
        return np.asarray(observation).reshape(self.shape)


def find_mask(observation: Any, info: Any) -> Any:
    """The `action_mask` of an observation or its info as the game gave it, or None."""
    for holder in (observation, info):
        # This runs for every observation, and isinstance with an abstract class is slow.
        if hasattr(holder, "keys") and (mask := holder.get(MASK)) is not None:
            return mask
    return None


def unmasked(space: spaces.Space[Any], observation: Any) -> Any:
    """The observation itself, where a game adds a mask that its plain space does not declare."""
    if isinstance(observation, Mapping) and not isinstance(space, spaces.Dict):
        keys = observation.keys() - {MASK}
        # A stacked Sequence of Dicts is a dict itself.
        if len(keys) == 1 and (MASK in observation or not isinstance(space, spaces.Sequence)):
            return observation[keys.pop()]
    return observation


def as_gymnasium(space: Any) -> spaces.Space[Any]:
    """A Gymnasium space, also from one of the old `gym` package."""
    kinds = [kind.__name__ for kind in type(space).__mro__ if kind.__module__.startswith("gym.")]
    if "Box" in kinds:
        return spaces.Box(space.low, space.high, space.shape, space.dtype)
    if "Discrete" in kinds:
        return spaces.Discrete(int(space.n), start=int(getattr(space, "start", 0)))
    if "MultiDiscrete" in kinds:
        return spaces.MultiDiscrete(space.nvec, space.dtype)
    if "MultiBinary" in kinds:
        return spaces.MultiBinary(space.n)
    if "Tuple" in kinds:
        return spaces.Tuple(map(as_gymnasium, space.spaces))
    if "Dict" in kinds:
        return spaces.Dict([(key, as_gymnasium(part)) for key, part in space.spaces.items()])
    if not isinstance(space, spaces.Space):
        raise UserError(f"A space of the game is {space!r:.80}. Use those of gymnasium.spaces.")
    return space


def leaves(space: spaces.Space[Any], name: str = "") -> Iterator[tuple[str, spaces.Space[Any]]]:
    """What a Dict or a Tuple holds, in the order of flattening. Nested keys are joined by "/"."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield name, space
        return
    for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        yield from leaves(part, f"{name}/{key}" if name else str(key))


def _outgrows_float32(box: spaces.Box) -> bool:
    if np.issubdtype(box.dtype, np.floating):
        return np.dtype(box.dtype).itemsize > 4
    return _largest(box) > EXACT_IN_FLOAT32


def _in_digits(space: spaces.Space[Any], largest: float) -> spaces.Space[Any]:
    """The space with each choice among more than `largest` values as a MultiDiscrete of digits."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _in_digits(part, largest)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(_in_digits(part, largest) for part in space)
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.max(initial=0) > largest:
        counts = space.nvec.ravel().tolist()
        return spaces.Tuple(_in_digits(spaces.Discrete(count), largest) for count in counts)
    if isinstance(space, spaces.Discrete) and (count := int(space.n)) > largest:
        digits = next(length for length in range(2, 9) if LARGEST_DIGIT**length >= count)
        base = next(base for base in range(2, LARGEST_DIGIT + 1) if base**digits >= count)
        return spaces.MultiDiscrete([base] * digits)
    return space


def _digits_of(value: Any, space: spaces.Space[Any], written: Any) -> Any:
    """A value of `space` as one of `written`, which `_in_digits` made of it."""
    if written is space:
        return value
    if isinstance(space, spaces.Dict):
        return {key: _digits_of(value[key], part, written[key]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return [_digits_of(*each) for each in zip(value, space, written, strict=True)]
    if isinstance(space, spaces.MultiDiscrete):
        indices = np.ravel(value - space.start)
        return list(map(_digits, indices, space.nvec.ravel(), written))
    assert isinstance(space, spaces.Discrete)
    return _digits(int(np.asarray(value).item()) - int(space.start), space.n, written)


def _digits(index: Any, count: Any, written: Any) -> Any:
    if not 0 <= index < count:
        raise IndexError(f"it is outside the {count:,} states")
    if isinstance(written, spaces.Discrete):
        return index
    base = int(written.nvec[0])
    return np.array([int(index) // base**place % base for place in range(len(written.nvec))])


def _largest(space: spaces.Box) -> float:
    return max(-float(space.low.min(initial=0)), float(space.high.max(initial=0)))
