"""Recorded episodes as a batch of games, so that a policy's inputs are built as in play."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from marl import BatchedEnv, UserError
from marl_plugins.cloning import recordings


class Playback(BatchedEnv):
    """Plays every recorded episode once, in a random order, before it plays any again."""

    def __init__(self, run_spec: Any, size: int, rng: np.random.Generator) -> None:
        super().__init__(replace(run_spec.game.spec, info_columns=()), size, rng)
        self._data = data = recordings.read(run_spec.settings.files, self.spec)
        self._bootstraps = run_spec.config.env.time_limit == "bootstrap"
        self._ends = data["lengths"].cumsum()
        self._starts = self._ends - data["lengths"]
        self._takes_part = np.logical_or.reduceat(data["acting"], self._starts)
        for column, agent in enumerate(self.spec.agents):
            if agent in run_spec.learners and not self._takes_part[:, column].any():
                raise UserError(
                    f"{agent} never moves in algorithm.data, so it cannot be cloned. "
                    f"Record it, or fill its seat with players.{agent}=WHO."
                )
        self._waiting = np.zeros(0, int)
        # For each copy, the rows of its present step and of its episode's last.
        self._row, self._last = np.zeros((2, size), int)

    def reset(self, rows: np.ndarray) -> None:
        while len(self._waiting) < len(rows):
            self._waiting = np.append(self._waiting, self.rng.permutation(len(self._starts)))
        episodes, self._waiting = np.split(self._waiting, [len(rows)])
        self._row[rows], self._last[rows] = self._starts[episodes], self._ends[episodes] - 1
        self.alive[rows] = self._takes_part[episodes] & self.spec.turn_based
        self.done[rows] = False
        self._show_turn(rows)

    def step(self, actions: Sequence[np.ndarray]) -> None:
        data, row = self._data, self._row.copy()
        self.rewards[:], self.done[:] = data["rewards"][row], row == self._last
        terminated, truncated = data["terminated"][row], data["truncated"][row]
        # An episode that evaluation cut short has no flag, and no last view of those who wait.
        cut = self.alive & self.done[:, None] & ~terminated & ~truncated
        seen_last = truncated | cut & (not self.spec.turn_based)
        for column in np.flatnonzero(seen_last.any(0)):
            last, rows = data[f"next_observations/{self.spec.agents[column]}"], seen_last[:, column]
            self.observations[column][rows] = last[row[rows]]
        left = terminated | truncated | cut
        self.truncated[:] = left & ~terminated & self._bootstraps
        self.terminated[:] = left & ~self.truncated
        self.alive &= ~left
        self.acting[:] = False
        self._row += ~self.done
        self._show_turn(np.flatnonzero(~self.done))

    def call(self, method: str, *args: Any, **kwargs: Any) -> list[Any]:
        """No copy of the game is in play, so a curriculum has none to change."""
        return []

    def _show_turn(self, rows: np.ndarray) -> None:
        data = self._data
        self.acting[rows] = data["acting"][self._row[rows]]
        self.alive[rows] |= self.acting[rows]
        for column, agent in enumerate(self.spec.agents):
            moving = rows[self.acting[rows, column]]
            self.observations[column][moving] = data[f"observations/{agent}"][self._row[moving]]
            if f"legal/{agent}" in data:
                self.legal[column][moving] = data[f"legal/{agent}"][self._row[moving]]
        self.played = [data[f"actions/{agent}"][self._row] for agent in self.spec.agents]
