"""How a joystick plays a square on the Othello cartridge, and what its RAM and its screen show.

Squares are numbered from the top left of the screen. Cells are numbered as in RAM: from the bottom
right, so cell = 63 - square.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

NOOP, FIRE = 0, 1
# How far down and to the right each of the ten actions moves the cursor.
SHIFTS = np.array(
    [(0, 0), (0, 0), (-1, 0), (0, 1), (0, -1), (1, 0), (-1, 1), (-1, -1), (1, 1), (1, -1)]
)
# Where the cursor is as a game begins.
FIRST_SQUARE = 63
# A player's view: its discs, its rival's, and its cursor. The cursor cannot be seen on the player's
# own discs, nor while fire is held.
CELLS = spaces.Box(0, 1, (8, 8, 3), np.uint8)
# The values of a cell: the first joystick's discs (light on screen), then the second's (dark).
COLOURS = (255, 1)
# A move takes under 1,000 frames, even when it turns 18 discs one by one.
PATIENCE = 5000

_CURSOR, _TURNING = 79, 83
# The action for each shift down and to the right, of 0, 1 and -1.
_PUSHES = np.zeros((3, 3), int)
_PUSHES[*SHIFTS[FIRE:].T] = range(FIRE, len(SHIFTS))


def push(cursor: Any, square: Any) -> Any:
    """The actions that bring cursors nearer to their squares, or fire when they are there."""
    return _PUSHES[np.sign(square // 8 - cursor // 8), np.sign(square % 8 - cursor % 8)]


def pushed(cursors: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Their squares after these actions. A cursor that leaves one edge comes in at the other."""
    down, right = SHIFTS[actions].T
    return (cursors // 8 + down) % 8 * 8 + (cursors + right) % 8


def towards(ram: np.ndarray, cell: int) -> int:
    """`push`, from where the cartridge has its cursor."""
    return int(push(63 - int(ram[_CURSOR]), 63 - cell))


def is_turning(ram: np.ndarray) -> bool:
    """Whether the discs of the last move are still being turned over."""
    return ram[_TURNING] != 255
