"""The real Othello cartridge behind `othello_board`'s spaces. The cursor is scripted."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from marl import UserError
from marl_plugins.atari import othello
from marl_plugins.othello_board import bitboards, joystick
from marl_plugins.othello_board.boards import AGENTS, PASS
from marl_plugins.othello_board.game import OthelloBoard
from marl_plugins.othello_board.rules import Rules

# The cursor moves once in 16 frames. A slower hand could overshoot, and fire on another square.
_STEADY = {"frame_skip": 4, "sticky_actions": 0.25}


def cartridge_as_board(preprocessing: Any, **kwargs: Any) -> "CartridgeBoard":
    """The `othello` env with these settings, played one square at a time."""
    for key, most in _STEADY.items():
        if (value := getattr(preprocessing, key)) > most:
            raise UserError(
                f"The othello_board controller cannot steer the cursor with {key}={value}. "
                f"Set env.preprocessing.{key} to at most {most}."
            )
    # Nobody looks at the pictures, so they are not prepared.
    kwargs |= {"obs_type": "ram", "full_action_space": False}
    assert othello.make is not None
    return CartridgeBoard(othello.make(replace(preprocessing, view="screen"), **kwargs))


class CartridgeBoard(OthelloBoard):
    """Boards come from the emulator's RAM, and rewards and pictures from the Atari env."""

    def __init__(self, atari: Any) -> None:
        super().__init__(Rules())
        self.atari, self.ale = atari, atari.ale
        self.render_mode = atari.render_mode
        self.metadata["render_modes"] = atari.metadata["render_modes"]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        super().reset(seed, options)
        self.atari.reset(seed=seed, options=options)
        self._read_board()

    def render(self) -> np.ndarray | None:
        return self.atari.render()

    def close(self) -> None:
        self.atari.close()

    def _play(self, action: int) -> dict[str, float]:
        # This refuses an illegal move and hands the turn on. The cartridge decides the discs.
        self.board.play(np.array([action]))
        self._earned = dict.fromkeys(AGENTS, 0.0)
        # The cartridge passes by itself.
        if action != PASS:
            cell = 63 - action
            self._hold(lambda ram: joystick.towards(ram, cell), until=lambda ram: ram[cell] != 0)
            self._hold(lambda _: joystick.NOOP, until=lambda ram: not joystick.is_turning(ram))
        self._read_board()
        if self.board.over()[0]:
            self._hold(lambda _: joystick.NOOP, until=lambda _: not self.atari.agents)
        elif not self.atari.agents:
            self.truncations = dict.fromkeys(AGENTS, True)
        return self._earned

    def _hold(self, push: Callable[[np.ndarray], int], until: Callable[[np.ndarray], bool]) -> None:
        """Work the mover's joystick until the RAM shows what is wanted, or the episode ends."""
        for _ in range(joystick.PATIENCE):
            ram = self.ale.getRAM()
            if until(ram) or not self.atari.agents:
                return
            actions = dict.fromkeys(AGENTS, joystick.NOOP) | {self.agent_selection: push(ram)}
            for agent, reward in self.atari.step(actions)[1].items():
                self._earned[agent] += reward
        raise RuntimeError(f"The cartridge did not follow the move of {self.agent_selection}.")

    def _read_board(self) -> None:
        squares = self.ale.getRAM()[63::-1]
        flags = np.array([squares == colour for colour in joystick.COLOURS])
        self.board.set_colours(bitboards.pack(flags)[:, None])
