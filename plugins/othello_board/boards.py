"""Games of Othello in progress, many at once: whose turn it is, passes, the end and the score."""

import copy
from typing import Self

import numpy as np

from marl import UserError
from marl_plugins.othello_board import bitboards
from marl_plugins.search.rules import random_moves

# The cartridge's names. The first agent is black, and moves first.
AGENTS = ("first_0", "second_0")
PASS = 64
ACTION_NAMES = (*(f"{column}{row}" for row in range(1, 9) for column in "abcdefgh"), "pass")
# An observation's planes. The observer's own discs and moves come before its rival's.
PLANES = ("own", "rival", "empty", "own moves", "rival moves")

_BLACK_START = 1 << 28 | 1 << 35
_WHITE_START = 1 << 27 | 1 << 36


class Boards:
    """`size` games, each seen by the side to move.

    Attributes:
        discs: Bitboards [2, B]: the mover's, then its rival's.
        moves: Bitboards [2, B]: where each of them could play.
        mover: [B] index into `AGENTS`. A side with no move still takes its turn, to pass.
    """

    def __init__(self, size: int) -> None:
        self.discs = np.tile(np.array([[_BLACK_START], [_WHITE_START]], np.uint64), size)
        self.mover = np.zeros(size, np.int64)
        self._find_moves()

    @classmethod
    def opened(cls, size: int, moves: int, rng: np.random.Generator) -> Self:
        """Games in which `moves` random legal moves have been played, and which are not over."""
        boards = cls(size)
        for _ in range(moves):
            boards.play(random_moves(boards.legal(), rng))
        if len(over := np.flatnonzero(boards.over())):
            boards.replace(over, cls.opened(len(over), moves, rng))
        return boards

    def take(self, rows: np.ndarray) -> Self:
        """A copy of some of the games."""
        part = copy.copy(self)
        part.discs, part.moves = self.discs[:, rows], self.moves[:, rows]
        part.mover = self.mover[rows]
        return part

    def replace(self, rows: np.ndarray, other: "Boards") -> None:
        self.discs[:, rows], self.moves[:, rows] = other.discs, other.moves
        self.mover[rows] = other.mover

    def play(self, actions: np.ndarray) -> None:
        """One move in every game. The discs of a game that is over stay as they are."""
        own, rival = self.discs
        over = self.over()
        placed = bitboards.PLACED[np.where(over, PASS, actions)]
        illegal = np.where(placed, placed & self.moves[0] == 0, self.moves[0] != 0)
        if illegal.any():
            row = illegal.argmax()
            options = ", ".join(ACTION_NAMES[a] for a in np.flatnonzero(self.legal()[row]))
            raise UserError(
                f"{AGENTS[self.mover[row]]} cannot play {ACTION_NAMES[actions[row]]} here. "
                f"Keep to the action mask: {options}."
            )
        turned = bitboards.flips(own, rival, placed)
        self.discs = np.stack([rival ^ turned, own | turned | placed])
        self.mover = 1 - self.mover
        self._find_moves()

    def over(self) -> np.ndarray:
        return self.moves.max(axis=0) == 0

    def legal(self) -> np.ndarray:
        """Bool [B, 65]. Passing is legal exactly when nothing else is."""
        return np.column_stack([bitboards.unpack(self.moves[0]).view(bool), self.moves[0] == 0])

    def planes(self, waiting: bool = False) -> np.ndarray:
        """Uint8 [B, 8, 8, planes], as the mover sees the board, or else the side that waits."""
        order = slice(None, None, -1 if waiting else 1)
        empty = ~(self.discs[0] | self.discs[1])
        stacked = np.stack([*self.discs[order], empty, *self.moves[order]], axis=1)
        return (
            bitboards.unpack(stacked.ravel()).reshape(-1, len(PLANES), 8, 8).transpose(0, 2, 3, 1)
        )

    def colours(self) -> np.ndarray:
        """Bitboards [2, B]: black's discs, then white's."""
        return np.where(self.mover, self.discs[::-1], self.discs)

    def set_colours(self, colours: np.ndarray) -> None:
        self.discs = np.where(self.mover, colours[::-1], colours)
        self._find_moves()

    def scores(self) -> np.ndarray:
        """[2, B]: how many discs black and white have."""
        return np.bitwise_count(self.colours()).astype(np.int64)

    def _find_moves(self) -> None:
        both = bitboards.moves(self.discs.ravel(), self.discs[::-1].ravel())
        self.moves = both.reshape(2, -1)
