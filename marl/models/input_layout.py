"""The plain description of one input of a network: its shape, its parts and how it is scaled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from marl.config.validation import Range

Size = Annotated[int, Range(1, 2**26)]
# Which running statistics normalise an input. marl/models/normalizer.py has a class for each.
Statistics = Literal["moments", "robust", "faint"]


def _channels_last(shape: tuple[int, ...], channels_first: bool) -> tuple[int, ...]:
    return (*shape[1:], shape[0]) if channels_first else shape


@dataclass(frozen=True)
class Part:
    """One entry of a Dict or Tuple observation, which lies flat in it from `start`.

    One with two axes is a list of entities. The part NAME_mask says which of its rows are there.
    """

    name: str
    start: Annotated[int, Range(0, 2**26)]
    shape: tuple[Annotated[int, Range(0, 2**26)], ...]
    scale: float
    channels_first: bool = False

    @property
    def place(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))

    @property
    def network_shape(self) -> tuple[int, ...]:
        return _channels_last(self.shape, self.channels_first)


def lists_among(parts: Sequence[Part]) -> dict[Part, Part | None]:
    """Each list of entities, with its mask if it has one."""
    named = {part.name: part for part in reversed(parts)}
    return {part: named.get(f"{part.name}_mask") for part in parts if len(part.shape) == 2}


def without_masks(parts: Sequence[Part]) -> list[Part]:
    masks = lists_among(parts).values()
    return [part for part in parts if part not in masks]


def outline(parts: Sequence[Part]) -> str:
    """In words, all that a policy's weights depend on: not how long the lists are."""
    words = []
    for part in without_masks(parts):
        shape = ("any", part.shape[1]) if len(part.shape) == 2 else part.shape
        words.append(f"{part.name or 'entities'} ({' x '.join(map(str, shape))})")
    return ", ".join(words)


@dataclass(frozen=True)
class InputSpec:
    """How a network reads one input: it is normalised, divided by its peak, or else scaled.

    Attributes:
        by_peak: An image of bytes is divided by the largest value seen so far.
        channels_first: It is stored as [channels, height, width], and turned for the network.
        parts: Its entries, for a model that reads each in its own shape.
        identity_planes: Its last channels hold the bits of the agent's identity, as 0 and 1.
    """

    shape: tuple[Size, ...]
    dtype: Literal["uint8", "float32", "float64"]
    scale: float
    normalize: bool
    by_peak: bool = False
    channels_first: bool = False
    parts: tuple[Part, ...] = ()
    statistics: Statistics = "moments"
    identity_planes: Annotated[int, Range(0, 32)] = 0

    @property
    def lists(self) -> dict[Part, Part | None]:
        return lists_among(self.parts)

    @property
    def richest_shape(self) -> tuple[int, ...]:
        """Its `network_shape`, or that of a part which is an image or a board."""
        return max([self.network_shape, *(part.network_shape for part in self.parts)], key=len)

    @property
    def network_shape(self) -> tuple[int, ...]:
        return _channels_last(self.shape, self.channels_first)
