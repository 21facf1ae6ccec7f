"""PettingZoo's tic-tac-toe and Connect Four on bitboards, for their twins and for search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pettingzoo.utils import BaseWrapper

from marl import BatchedEnv, GameSpec, Turn, UserError
from marl_plugins.search.rules import Rules, Symmetry, View, random_moves, square_symmetries


class InARow(Rules):
    """A game that is won by `length` marks in a line.

    A position is four int64: the mover's marks, its rival's, the mover, and whether it is over.
    Each row of the board has one spare bit after it, so that no line runs on into the next.

    Attributes:
        falls: An action is a column, down which the mark falls. Otherwise it is a cell.
    """

    win = 1.0

    def __init__(self, height: int, width: int, length: int, falls: bool) -> None:
        self._shape, self.length, self.falls = (height, width, 2), length, falls
        self._places = (np.arange(height)[:, None] * (width + 1) + np.arange(width)).ravel()
        self._bits = 1 << self._places
        self._columns = self._bits.reshape(height, width).sum(axis=0)
        self._steps = np.array([[1], [width], [width + 1], [width + 2]])

    def find(self, turn: Turn, mover: int) -> np.ndarray:
        return self.seen_as(turn.observations, mover)

    def seen_as(self, observations: np.ndarray, mover: int) -> np.ndarray:
        """The positions that show `mover` these boards, in games that are not over."""
        marks = self._bits @ (observations.reshape(len(observations), -1, 2) > 0)
        return np.hstack([marks, np.tile((mover, 0), (len(marks), 1))])

    def play(self, positions: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own, rival, mover, _ = positions.T
        if self.falls:
            # Rows are counted from the top, so the lowest free cell has no free cell after it.
            free = self._columns[actions] & ~(own | rival)
            own = own | free & ~(free >> self._steps[2])
        else:
            own = own | self._bits[actions]
        lines = own
        for _ in range(self.length - 1):
            lines = own & lines >> self._steps
        won = lines.any(axis=0)
        over = won | (own | rival == self._columns.sum())
        return np.column_stack([rival, own, 1 - mover, over]), won * (1.0 - 2 * mover)

    def view(self, positions: np.ndarray) -> View:
        octets = np.ascontiguousarray(positions[:, :2], "<i8").view(np.uint8)
        bits = np.unpackbits(octets, axis=1, bitorder="little")
        marks = bits.take((self._places[:, None] + (0, 64)).ravel(), axis=1)
        entrances = self._bits[: self._shape[1]] if self.falls else self._bits
        legal = (positions[:, :1] | positions[:, 1:2]) & entrances == 0
        seen = marks.astype(np.float32).reshape(-1, *self._shape)
        return View(seen, legal, positions[:, 2], positions[:, 3] > 0)

    def symmetries(self, **_: Any) -> list[Symmetry]:
        if not self.falls:
            return square_symmetries(self._shape[0], 2)
        cells = np.arange(np.prod(self._shape)).reshape(self._shape)
        return [(cells[:, ::-1].ravel(), np.arange(self._shape[1])[::-1])]

    def opening(self, random_opening: Any = 0, **_: Any) -> int:
        """The argument `random_opening`, which must be too short for anyone to have won."""
        most = 2 * (self.length - 1)
        if type(random_opening) is not int or not 0 <= random_opening <= most:
            raise UserError(
                f"env.kwargs.random_opening must be a number of moves from 0 to {most}, "
                f"not {random_opening!r}."
            )
        return random_opening


TICTACTOE = InARow(3, 3, 3, falls=False)
CONNECT_FOUR = InARow(6, 7, 4, falls=True)


class RandomOpening(BaseWrapper):
    """Plays some random legal moves before the agents take over."""

    def __init__(self, env: Any, moves: int) -> None:
        super().__init__(env)
        self._moves, self._rng = moves, np.random.default_rng()

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        super().reset(seed=seed, options=options)
        for _ in range(self._moves):
            self.step(int(self._rng.choice(np.flatnonzero(self.last()[0]["action_mask"]))))


class InARowTwin(BatchedEnv):
    """The batched twin of either game."""

    def __init__(
        self, rules: InARow, spec: GameSpec, size: int, rng: np.random.Generator, **kwargs: Any
    ) -> None:
        super().__init__(spec, size, rng)
        self._rules, self._opening = rules, rules.opening(**kwargs)
        self._positions = np.zeros((size, 4), np.int64)

    def reset(self, rows: np.ndarray) -> None:
        positions = np.zeros((len(rows), 4), np.int64)
        for _ in range(self._opening):
            moves = random_moves(self._rules.view(positions).legal, self.rng)
            positions = self._rules.play(positions, moves)[0]
        self._start(rows, positions)

    def step(self, actions: Sequence[np.ndarray]) -> None:
        rows = np.flatnonzero(~self.done)
        moves = np.where(self._positions[:, 2], actions[1], actions[0])[rows]
        after, paid = self._rules.play(self._positions[rows], moves)
        self.rewards[:] = self.terminated[:] = 0
        self.rewards[rows] = paid[:, None] * (1, -1)
        self._show(rows, after)
        self.terminated[rows] = self.done[rows, None]

    def imitate(self, row: int, env: Any) -> None:
        mover, seen = env.possible_agents.index(env.agent_selection), env.last()[0]["observation"]
        self._start(np.array([row]), self._rules.seen_as(seen[None], mover))

    def _start(self, rows: np.ndarray, positions: np.ndarray) -> None:
        # A central critic also reads whoever is waiting, and must not see an old episode.
        for observations in self.observations:
            observations[rows] = 0
        self._show(rows, positions)

    def _show(self, rows: np.ndarray, positions: np.ndarray) -> None:
        view = self._rules.view(positions)
        self._positions[rows], self.done[rows] = positions, view.over
        self.alive[rows] = ~view.over[:, None]
        for mover in range(2):
            self.acting[rows, mover] = moving = (view.movers == mover) & ~view.over
            self.observations[mover][rows[moving]] = view.observations[moving]
            self.legal[mover][rows[moving]] = view.legal[moving]


def find_connect_four_position(start: Any, player: int, planes: np.ndarray) -> Any:
    """For `mcts`: the OpenSpiel state after `start` in which `player` sees `planes`, or None.

    OpenSpiel cannot set up a position, so this searches for the moves that led to it.
    """
    # By column and from the bottom up: whose mark is there, or -1.
    owners = np.select([planes[..., 0] > 0, planes[..., 1] > 0], [player, 1 - player], -1)[::-1].T
    states = [start]
    while states:
        state = states.pop()
        moves, mover = state.history(), state.current_player()
        if len(moves) == np.count_nonzero(owners >= 0):
            return state if mover == player else None
        fitting = (one for one in state.legal_actions() if owners[one, moves.count(one)] == mover)
        states += map(state.child, fitting)
    return None
