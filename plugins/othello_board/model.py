"""The entry point of `model=othello_pointer`. Torch is imported only to build one."""

from dataclasses import dataclass
from typing import Annotated, Any

from marl import ModelPlugin, Range, UserError
from marl_plugins.othello_board import joystick


@dataclass(frozen=True)
class PointerSettings:
    """Attention from Othello's cursor to its squares, for `othello_cursor` and `view=cells`."""

    line_width: Annotated[int, Range(1, 256)] = 12
    """The features of each line that leads away from a square."""
    square_width: Annotated[int, Range(1, 256)] = 24
    """The features of each square, from which it is scored."""


def _encoder(settings: PointerSettings, shape: tuple[int, ...]) -> Any:
    from marl_plugins.othello_board.pointer import Pointer

    if shape != joystick.CELLS.shape:
        raise UserError(
            "model=othello_pointer reads Othello's cells. Use env=othello_cursor, or env=othello "
            "env.preprocessing.view=cells, with no central critic and model.agent_id=false."
        )
    return Pointer(settings.line_width, settings.square_width)


othello_pointer = ModelPlugin(settings=PointerSettings, encoder=_encoder, interchangeable=True)
