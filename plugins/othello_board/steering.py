"""The opponent `joystick`: a player of `othello_board`, and a script that steers to its squares."""

from dataclasses import replace
from typing import cast

import numpy as np

import marl
from marl import GameSpec, Opponent, Seat, Turn, UserError
from marl_plugins.othello_board import bitboards, joystick
from marl_plugins.othello_board.boards import AGENTS, PASS, Boards
from marl_plugins.othello_board.game import OthelloBoard
from marl_plugins.othello_board.opponents import Greedy, Positional
from marl_plugins.othello_board.rules import Rules

# While the cursor is hidden, this share of the pushes is random, or it could circle for ever.
STRAYING = 0.1
_PLACES = np.column_stack(np.divmod(np.arange(PASS + 1), 8))
# From each square to each of the board's actions.
_STEPS = np.abs(_PLACES[:PASS, None] - _PLACES).max(axis=2)


class _AnyMove(Greedy):
    weights = np.zeros(64, np.int64)


_SCRIPTS = {"random": _AnyMove, "greedy": Greedy, "positional": Positional}


class Joystick(Opponent):
    """Chooses a square, moves the cursor there and fires.

    `board` chooses: random, greedy, positional, or a shipped agent such as trained:othello. With
    `haste`, each step to a square takes that much off the logarithm of its chance.
    """

    def __init__(self, seat: Seat, board: str = "random", haste: float = 0.0) -> None:
        super().__init__(seat)
        pushes = seat.game.action_codecs[seat.agent].choices
        if seat.game.observation_spaces[seat.agent] != joystick.CELLS or pushes != (10,):
            raise UserError(
                "joystick plays Othello from its cells, with ten actions. Use env=othello "
                "env.preprocessing.view=cells, or env=othello_cursor."
            )
        if type(haste) not in (int, float) or not 0 <= haste <= 100:
            raise UserError(f"The haste of joystick is a number from 0 to 100, not {haste!r}.")
        self._chooser, self._costs = _seated(board, seat), haste * _STEPS
        self._discs = np.zeros((2, seat.size), np.uint64)
        self._merits, self._cursors = np.zeros((seat.size, PASS + 1)), np.zeros(seat.size, int)

    def reset(self, rows: np.ndarray) -> None:
        self._discs[:, rows], self._cursors[rows] = 0, joystick.FIRST_SQUARE

    def act(self, turn: Turn) -> np.ndarray:
        rows, rng = turn.rows, self.seat.rng
        own, rival, flash = turn.observations.reshape(len(rows), 64, -1).transpose(2, 0, 1)
        discs = np.stack([bitboards.pack(own), bitboards.pack(rival)])
        if (changed := (discs != self._discs[:, rows]).any(axis=0)).any():
            self._choose(rows[changed], discs[:, changed])
        shown = flash.any(axis=1)
        self._cursors[rows[shown]] = flash[shown].argmax(axis=1)
        cursors = self._cursors[rows]
        targets = (self._merits[rows] - self._costs[cursors]).argmax(axis=1)
        pushes = np.where(targets == PASS, joystick.NOOP, joystick.push(cursors, targets))
        strays = ~shown & (rng.random(len(rows)) < STRAYING)
        return np.where(strays, rng.integers(2, len(joystick.SHIFTS), size=len(rows)), pushes)

    def _choose(self, rows: np.ndarray, discs: np.ndarray) -> None:
        """Draw Gumbel noise once for each board, so that the best merit is a lasting sample."""
        boards = Boards(len(rows))
        # A new board's mover is black.
        boards.set_colours(discs)
        turn = Turn(rows, boards.planes(), np.zeros(len(rows)), boards.legal())
        with np.errstate(divide="ignore"):
            logits = np.log(cast(np.ndarray, self._chooser.probabilities(turn)))
        self._discs[:, rows] = discs
        self._merits[rows] = logits + self.seat.rng.gumbel(size=logits.shape)


def _seated(board: str, seat: Seat) -> Opponent:
    """The chooser, in the same seat of `othello_board`."""
    env = OthelloBoard(Rules())
    spec = GameSpec.of(env.observation_spaces, env.action_spaces, groups={"player": AGENTS})
    seat = replace(seat, game=replace(spec, name="othello_board"))
    if isinstance(board, str) and board in _SCRIPTS:
        return _SCRIPTS[board](seat)
    if not str(board).startswith("trained:"):
        raise UserError(
            f"The board of joystick is {', '.join(_SCRIPTS)} or trained:NAME, not {board!r}. Other "
            "players of othello_board reach the cartridge with env.controller=othello_board."
        )
    return marl.load(board).pool([seat.agent], greedy=False)[0].seats[seat.agent].sit(seat)
