"""A board that a person can click on."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Board:
    """A position as a grid of squares.

    Attributes:
        owners: [rows, columns]. 0 for an empty square, 1 for the first agent's piece, and so on.
        actions: [rows, columns]. The action that a click on each square plays, if it is legal.
        pieces: For each agent, a character, or the colour of a disc as `#rrggbb`.
        colour: The board's own.
        caption: A line to go under it.
    """

    owners: ArrayLike
    actions: ArrayLike
    pieces: Sequence[str] = "XO"
    colour: str = "#39424e"
    caption: str = ""
