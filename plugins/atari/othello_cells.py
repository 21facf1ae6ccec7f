"""The Othello cartridge, with a view that is one pixel of each of the board's cells."""

import dataclasses
from typing import Any

import numpy as np

from marl import UserError
from marl_plugins.atari.env import AtariEnv
from marl_plugins.atari.settings import OthelloPreprocessing
from marl_plugins.othello_board.joystick import CELLS

# The lines and the columns of the screen that run through the middle of the cells.
MIDDLES = slice(28, 190, 22), slice(22, 140, 16), 0
# In grayscale: each player's discs and cursor, and an empty cell.
SHADES, FELT = (212, 0), 104
# The cursor shows in one of this many frames.
FLASH = 4


class Othello(AtariEnv):
    """With `view=cells` a player sees what `joystick.CELLS` describes. No RAM is read for it."""

    def __init__(self, game: str, settings: OthelloPreprocessing, **kwargs: Any) -> None:
        self._sees_cells = settings.view == "cells"
        if self._sees_cells:
            settings = dataclasses.replace(
                settings, max_frames=FLASH, resize=False, frame_stack=1, agent_indicator=True
            )
            if kwargs.setdefault("obs_type", "grayscale_image") != "grayscale_image":
                raise UserError("view=cells reads the gray screen. Remove env.kwargs.obs_type.")
        super().__init__(game, settings, **kwargs)
        if self._sees_cells:
            self._set_spaces(CELLS)

    def _observations(self, shared: np.ndarray) -> list[np.ndarray]:
        if not self._sees_cells:
            return super()._observations(shared)
        pixels = np.array([screen[MIDDLES] for screen in self._console.screens])
        if self.frames < FLASH:
            # The first frame stands for those before it, which would make a disc of the cursor.
            pixels[:, -1, -1] = FELT
        light, dark = ((pixels == shade).sum(axis=0) for shade in SHADES)
        return [
            np.stack([own > FLASH / 2, rival > FLASH / 2, own == 1], axis=-1).view(np.uint8)
            for own, rival in ((light, dark), (dark, light))
        ]
