"""A close look at what a reference env shows an agent: its spaces, observation and mask."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from marl.envs.actions import allows_a_move
from marl.envs.faults import Breach, Faults
from marl.envs.interfaces.lookalike import space_of
from marl.envs.sequences import entities_of
from marl.envs.spaces import EXACT_IN_FLOAT32, LIKE_A_MASK, MASK, find_mask, unmasked
from marl.envs.spec import GameSpec

FIT = "Make the observation fit observation_space(agent), or change that space."
WIDEN = "Widen the bounds of observation_space(agent): networks scale their input by them."
# Values that are this many times the bounds' width beyond them are scaled too wrongly to learn.
FAR_OUTSIDE = 10
SIMPLE_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
GIVE_MASK = (
    f"Give it as {MASK} in the observation or in info, with a 1 or a 0 for each action. "
    "If it is no mask, rename it."
)


def inspect_spaces(spec: GameSpec, agent: str, env: Any, own_id: Any, faults: Faults) -> None:
    """Report an agent's space that is no longer the one for which its policy is made."""
    for kind, first in (("observation", spec.observation_spaces), ("action", spec.action_spaces)):
        was, now = first[agent], space_of(env, kind, own_id)
        if isinstance(was, spaces.Box) and isinstance(now, spaces.Box):
            # Box's own comparison takes milliseconds for a picture.
            same = np.array_equal(was.low, now.low) and np.array_equal(was.high, now.high)
        else:
            same = was is now or was == now
        if not same:
            rest = f"rule actions out with {MASK}" if kind == "action" else "pad what is smaller"
            faults.refuse(
                "spaces",
                f"{agent}'s {kind} space changes in play, from {was!s:.70} to {now!s:.70}.",
                f"Declare one that is large enough for every step, and {rest}.",
            )


def inspect_observation(
    spec: GameSpec, agent: str, value: Any, faults: Faults, early: bool, firsts: dict[str, Any]
) -> None:
    """Report why an observation is not in its space. Any dtype that converts is allowed.

    A Box's bounds cause a refusal only `early`, and never end a run that is under way.
    """
    codec = spec.observation_codecs[agent]
    # A Box that is the whole observation is not cast to its own dtype, unless that is bytes.
    uncast = codec.space if codec.dtype.kind == "f" else None
    space, name = spec.observation_spaces[agent], f"{agent}'s observation"
    for part, array, label in _arrays(space, value, name, faults):
        if not isinstance(part, spaces.Box):
            _inspect_counts(part, array, label, faults)
            continue
        if (dtype := np.dtype(part.dtype)) == np.float32 and early:
            inspect_rounding(array, label, faults, firsts)
        if dtype.kind != "f" and (lost := array[array.astype(dtype) != array]).size:
            problem = f"{label} holds {lost[0]!s}, which its space's dtype {dtype} cannot."
            report = faults.warn if part is uncast else faults.refuse
            report("observations", problem, "Declare the space with dtype=np.float32.")
        inspect_bounds(part, array, label, faults, early)


def inspect_rounding(array: np.ndarray, name: str, faults: Faults, firsts: dict[str, Any]) -> None:
    """Report large values that differ from the `firsts` of their name, but not as float32."""
    if array.dtype.itemsize > 4 and (large := abs(array) > EXACT_IN_FLOAT32).any():
        first = firsts.setdefault(name, array.copy())
        if (lost := large & (array != first) & (array.astype("f") == first.astype("f"))).any():
            faults.refuse(
                "observations",
                f"{name} changes from {first[lost][0]} to {array[lost][0]}, which its float32 "
                "cannot tell apart.",
                "Subtract a starting value, or give an observation's Box dtype=np.float64.",
            )


def inspect_bounds(
    space: spaces.Box, array: np.ndarray, name: str, faults: Faults, early: bool
) -> None:
    """Report values, called `name`, that are outside a Box."""
    if np.issubdtype(space.dtype, np.floating):
        array = array.astype(space.dtype)
    if (outside := (array < space.low) | (array > space.high)).any():
        value, low, high = (one[outside].astype(float) for one in (array, space.low, space.high))
        excess = np.maximum(low - value, value - high) / np.maximum(high - low, 1)
        at = excess.argmax()
        problem = f"{name} holds {value[at]:g}, outside its bounds of {low[at]:g} to {high[at]:g}."
        report = faults.refuse if early and excess[at] > FAR_OUTSIDE else faults.warn
        report("observations", problem, WIDEN)


def inspect_mask(
    spec: GameSpec, agent: str, observation: Any, info: Any, acting: bool, faults: Faults
) -> None:
    """Report a mask that cannot be obeyed, or that marl would not find."""
    codec, given = spec.action_codecs[agent], find_mask(observation, info)
    if given is None:
        for holder in (observation, info):
            if isinstance(holder, Mapping) and codec.choices:
                _look_for_misnamed_mask(holder, agent, sum(codec.choices), faults)
        return
    mask = codec.flat_mask(given)
    if mask.dtype.kind not in "biuf" or ((mask != 0) & (mask != 1)).any():
        problem = f"{agent}'s mask holds values other than 0 and 1."
        faults.refuse("masks", problem, "Write 1 for a legal action and 0 for an illegal one.")
    if acting and not allows_a_move(mask != 0, codec.choices):
        problem = f"{agent} must act, but its mask allows no legal action."
        raise Breach("masks", problem, "Allow a pass, skip its turn, or end the agent's game.")
    if not spec.masked:
        problem = f"{agent} got a mask during the game, but nobody got one at its start."
        fix = f"Give an {MASK} from reset() on, so that algorithms which ignore masks refuse it."
        faults.warn("masks", problem, fix)


def _arrays(
    space: spaces.Space[Any], value: Any, name: str, faults: Faults
) -> Iterator[tuple[Any, np.ndarray, str]]:
    """Each simple part of an observation: its space, its value in that shape, and its name."""
    value = unmasked(space, value)
    if isinstance(space, spaces.Dict):
        keys = [key for key in space if key != MASK]
        if not isinstance(value, Mapping):
            wanted = ", ".join(map(str, keys))
            raise Breach("observations", f"{name} is not a dict with the keys {wanted}.", FIT)
        if missing := [repr(key) for key in keys if key not in value]:
            lacks = f"{name} lacks the key{'s' * (len(missing) > 1)} {', '.join(missing)}."
            raise Breach("observations", lacks, FIT)
        for key in keys:
            yield from _arrays(space[key], value[key], f"{name}[{key!r}]", faults)
    elif isinstance(space, spaces.Tuple):
        if not isinstance(value, Sequence | np.ndarray) or len(value) != len(space):
            raise Breach("observations", f"{name} is not a tuple of {len(space)} parts.", FIT)
        for index, part in enumerate(space):
            yield from _arrays(part, value[index], f"{name}[{index}]", faults)
    elif isinstance(space, spaces.Sequence):
        try:
            entities = entities_of(value, space)
        except (TypeError, KeyError, IndexError, ValueError):
            raise Breach("observations", f"{name} is not a list of entities.", FIT) from None
        for index, entity in enumerate(entities):
            yield from _arrays(space.feature_space, entity, f"{name}[{index}]", faults)
    elif isinstance(space, SIMPLE_SPACES):
        yield space, _array(space, value, name, faults), name


def _array(space: spaces.Space[Any], value: Any, name: str, faults: Faults) -> np.ndarray:
    """The value in the space's shape."""
    if isinstance(value, Mapping):
        problem = f"{name} is a dict with the keys {', '.join(map(str, value))}, not in {space}."
        raise Breach("observations", problem, "Declare its space as a Dict of those keys.")
    try:
        array = np.asarray(value)
        array = array.astype(float) if array.dtype == object and value is not None else array
    except (ValueError, TypeError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise Breach("observations", f"{name} is not an array of numbers: {value!r:.60}.", FIT)
    shape = space.shape or ()
    if array.shape != shape:
        problem = f"{name} has shape {array.shape}, but its space has {shape}."
        if array.size != np.prod(shape):
            raise Breach("observations", problem, FIT)
        given, declared = ([side for side in one if side != 1] for one in (array.shape, shape))
        # Axes of length 1 and flattening leave each value in its place. A transposition does not.
        if given != declared and min(len(given), len(declared)) > 1:
            faults.refuse("observations", problem, FIT)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        fix = "Look for a division by zero or an overflow, and use a finite number for 'none'."
        raise Breach("observations", f"{name} holds NaN or infinity.", fix)
    return array.reshape(shape)


def _inspect_counts(space: Any, array: np.ndarray, name: str, faults: Faults) -> None:
    first = getattr(space, "start", 0)
    count: Any = space.n if isinstance(space, spaces.Discrete) else getattr(space, "nvec", 2)
    if ((array < first) | (array >= first + count) | (array % 1 != 0)).any():
        problem = f"{name} is {array.tolist()!s:.80}, which is not in {space}."
        fix = "A space of n values holds 0 to n - 1: raise n, or change the value."
        faults.refuse("observations", problem, fix)


def _look_for_misnamed_mask(
    holder: Mapping[Any, Any], agent: str, options: int, faults: Faults
) -> None:
    for key, value in holder.items():
        listed = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
        if key == MASK or not (listed and LIKE_A_MASK.fullmatch(str(key))):
            continue
        fits = len(value) == options and all(np.isscalar(one) and one in (0, 1) for one in value)
        # A bare "mask" of another size marks entities or cells.
        if fits or not str(key).startswith("mask"):
            problem = f"{agent} gets '{key}', which looks like an action mask and is not obeyed."
            faults.refuse("masks", problem, GIVE_MASK)
