"""The entry point of `model=lines`. Torch is imported only to build one."""

from dataclasses import dataclass
from typing import Annotated, Any

from marl import ModelPlugin, Range, UserError

MOST_NUMBERS = 12


@dataclass(frozen=True)
class LinesSettings:
    """For a board of 0s and 1s that is won along lines: a table reads them all alike."""

    length: Annotated[int, Range(2, MOST_NUMBERS)] = 4
    """The cells in a line."""
    cell_features: Annotated[int, Range(1, 256)] = 8
    """What each cell gets from the lines through it."""
    hidden: tuple[Annotated[int, Range(1, 8192)], ...] = (128, 128)
    """The width of each dense layer after that."""


def _encoder(settings: LinesSettings, shape: tuple[int, ...]) -> Any:
    from marl_plugins.search.lines import Lines

    if len(shape) != 3 or not settings.length <= max(shape[:2]) <= 32:
        raise UserError(
            f"model=lines needs a board whose longer side has from model.length={settings.length} "
            f"to 32 cells, and this input has the shape {shape}. Use model=auto."
        )
    if (numbers := settings.length * shape[2]) > MOST_NUMBERS:
        raise UserError(
            f"model=lines has a table of every way to fill a line, and this board's {shape[2]} "
            f"planes put {numbers} numbers in one, of {MOST_NUMBERS} at most. Lower model.length, "
            "or use model=auto."
        )
    if not 0 < len(settings.hidden) <= 32:
        raise UserError("model.hidden needs a width for each of 1 to 32 layers.")
    return Lines(shape, settings.length, settings.cell_features, settings.hidden)


lines = ModelPlugin(settings=LinesSettings, encoder=_encoder)
