"""`othello_cursor`: the board with the cartridge's cursor and view, and no emulator.

Each step is one move of the cursor, or one press of fire, by the player whose turn it is. The
cartridge spends most of its frames on the other player and on turning discs over.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from marl import BatchedEnv, EnvPlugin, GameSpec, UserError
from marl_plugins.atari.controls import action_names
from marl_plugins.atari.games import together, two_sides
from marl_plugins.othello_board import bitboards, drawing, joystick
from marl_plugins.othello_board.boards import AGENTS, PASS, Boards
from marl_plugins.othello_board.rules import Rules
from marl_plugins.search.rules import random_moves

# The cartridge charges a stall penalty every 600 frames, and its cursor moves once in 16.
STEPS_TO_STALL = 37


class OthelloCursor(BatchedEnv):
    """Pays 1 for a win and -1 for a loss. As on the cartridge, a pass happens by itself.

    With `patience`, a turn that reaches so many steps is a stall, and ends in a random legal move,
    so that a beginner gets to see many boards.
    """

    def __init__(
        self, size: int, rng: np.random.Generator, random_opening: int = 0, patience: int = 0
    ) -> None:
        if type(patience) is not int or patience < 0:
            raise UserError(f"env.kwargs.patience is a number of steps, or 0, not {patience!r}.")
        seen = dict.fromkeys(AGENTS, joystick.CELLS)
        pushes: dict[str, Any] = dict.fromkeys(AGENTS, spaces.Discrete(len(joystick.SHIFTS)))
        super().__init__(GameSpec.of(seen, pushes, turn_based=True), size, rng)
        self._rules, self._boards = Rules(random_opening=random_opening), Boards(size)
        self._patience = patience
        self._cursors, self._waited = np.zeros(size, int), np.zeros(size, int)
        self._firing = np.zeros(size, bool)
        self._stalls = np.zeros((len(AGENTS), size))
        # Only the mover's view has to be current, so both agents share one.
        self.observations[1] = self.observations[0]

    def reset(self, rows: np.ndarray) -> None:
        self._place(rows, Boards.opened(len(rows), self._rules.random_opening, self.rng))
        self._cursors[rows], self._stalls[:, rows] = joystick.FIRST_SQUARE, 0
        self._show()

    def step(self, actions: Sequence[np.ndarray]) -> None:
        boards, cursors = self._boards, self._cursors
        pushes = np.where(boards.mover, actions[1], actions[0])
        self._waited += 1
        self._stalls += self.acting.T & (self._waited % STEPS_TO_STALL == 0)
        if len(late := np.flatnonzero(self._waited == self._patience)):
            cursors[late] = random_moves(bitboards.unpack(boards.moves[0, late]), self.rng)
            pushes[late] = joystick.FIRE
            self._stalls[:, late] += self.acting[late].T
        self._firing = pushes == joystick.FIRE
        allowed = boards.moves[0] & bitboards.PLACED[cursors] != 0
        if len(rows := np.flatnonzero(self._firing & allowed)):
            played = boards.take(rows)
            played.play(cursors[rows])
            self._place(rows, played)
        cursors[:] = joystick.pushed(cursors, pushes)
        self.rewards[:] = self._rules.earned(boards)[:, None] * (1, -1)
        self.terminated[:] = self.alive & boards.over()[:, None]
        self._show()

    def metrics(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        counts = {"score": self._boards.scores().astype(float), "stalls": self._stalls}
        return {
            f"{name}/{agent}": own[rows]
            for name, both in counts.items()
            for agent, own in zip(AGENTS, both, strict=True)
        }

    def render(self, row: int) -> np.ndarray:
        return drawing.picture(self._boards.take(np.array([row])), int(self._cursors[row]))

    def as_text(self) -> str:
        """The first copy, with its cursor in brackets."""
        return drawing.text(self._boards.take(np.arange(1)), int(self._cursors[0]))

    def _place(self, rows: np.ndarray, boards: Boards) -> None:
        """Put these boards in those copies, for the next player who has a move."""
        if len(stuck := np.flatnonzero(boards.moves[0] == 0)):
            passed = boards.take(stuck)
            passed.play(np.full(len(stuck), PASS))
            boards.replace(stuck, passed)
        self._boards.replace(rows, boards)
        self._waited[rows], self._firing[rows] = 0, False

    def _show(self) -> None:
        boards = self._boards
        own, rival = boards.discs
        flash = np.where(self._firing, 0, bitboards.PLACED[self._cursors] & ~own)
        planes = bitboards.unpack(np.stack([own, rival, flash], axis=1))
        self.observations[0][:] = planes.reshape(-1, 3, 8, 8).transpose(0, 2, 3, 1)
        self.done[:] = over = boards.over()
        self.alive[:] = playing = ~over[:, None]
        self.acting[:] = playing & (boards.mover[:, None] == (0, 1))


def _action_names(**_: Any) -> list[str]:
    return action_names(range(len(joystick.SHIFTS)))


othello_cursor = EnvPlugin(
    batched=OthelloCursor,
    groups=together,
    teams=two_sides,
    has_winner=True,
    interchangeable=True,
    action_names=_action_names,
    text=lambda env, _: env.as_text(),
    opponent="joystick",
)
