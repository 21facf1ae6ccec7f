"""A Sequence of any length as arrays of one size: its rows, padded, and a mask of those there."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import iterate

from marl.envs.faults import Breach
from marl.errors import UserError

WIDEST_ROW = 4096


def padded_space(space: spaces.Space[Any], most: int) -> spaces.Space[Any]:
    """The space with each Sequence as a Tuple of `most` flat rows and their mask."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, padded_space(part, most)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(padded_space(part, most) for part in space)
    if not (isinstance(space, spaces.Sequence) and space.feature_space.is_np_flattenable):
        return space
    if (width := spaces.flatdim(space.feature_space)) > WIDEST_ROW:
        raise UserError(
            f"Each entity of {space!s:.80} takes {width:,} numbers, over the limit of "
            f"{WIDEST_ROW:,}. Describe it in fewer: a Discrete takes one for each state."
        )
    row = spaces.flatten_space(space.feature_space)
    assert isinstance(row, spaces.Box)
    low, high = (np.tile(bound.astype(float), (most, 1)) for bound in (row.low, row.high))
    return spaces.Tuple([spaces.Box(low, high, dtype=np.float64), spaces.MultiBinary(most)])


def padded(value: Any, space: spaces.Space[Any], most: int) -> Any:
    """A value of `space` as one of its `padded_space`."""
    if isinstance(space, spaces.Dict):
        return {key: padded(value[key], part, most) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return [padded(one, part, most) for one, part in zip(value, space, strict=True)]
    if not isinstance(space, spaces.Sequence):
        return value
    given = [spaces.flatten(space.feature_space, one) for one in entities_of(value, space)]
    if len(given) > most:
        raise Breach(
            "observations",
            f"An observation lists {len(given):,} entities, and env.max_entities is {most:,}.",
            "Raise that to the longest list of the game.",
        )
    rows = np.zeros((most, spaces.flatdim(space.feature_space)))
    rows[: len(given)] = np.reshape(np.array(given), (len(given), rows.shape[1]))
    return rows, np.arange(most) < len(given)


def entities_of(value: Any, space: spaces.Sequence) -> list[Any]:
    """Each as a value of the space's `feature_space`."""
    return list(iterate(space.stacked_feature_space, value) if space.stack else value)
