"""Othello's rules as search takes them."""

import math

import numpy as np

from marl import Turn
from marl_plugins.othello_board import bitboards
from marl_plugins.othello_board.boards import Boards
from marl_plugins.othello_board.rules import Rules
from marl_plugins.search import rules as search


class OthelloLookahead(search.Rules):
    """A position is five uint64: the `discs` and the `moves` of a `Boards`, and its `mover`."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self._boards = rules, Boards(0)
        self.win = 1 if rules.reward == "win" else math.inf

    def find(self, turn: Turn, mover: int) -> np.ndarray:
        planes = turn.observations.reshape(len(turn.rows), 64, -1)
        columns = [bitboards.pack(planes[..., plane]) for plane in (0, 1, 3, 4)]
        return np.column_stack([*columns, np.full(len(planes), mover, np.uint64)])

    def play(self, positions: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boards = self._set_up(positions)
        before = self._rules.earned(boards)
        boards.play(actions)
        after = np.column_stack([*boards.discs, *boards.moves, boards.mover.astype(np.uint64)])
        return after, self._rules.earned(boards) - before

    def view(self, positions: np.ndarray) -> search.View:
        boards = self._set_up(positions)
        return search.View(boards.planes(), boards.legal(), boards.mover, boards.over())

    def _set_up(self, positions: np.ndarray) -> Boards:
        boards, rows = self._boards, positions.T.copy()
        boards.discs, boards.moves, boards.mover = rows[:2], rows[2:4], rows[4].astype(np.int64)
        return boards
