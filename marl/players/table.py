"""What the seats of one game share, for policies whose agents hear each other."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np


class Table:
    """Shows a joint policy the other agents, and which of their seats it fills itself.

    Attributes:
        env: Has the `observations`, `legal` and `acting` of a `BatchedEnv`.
        plans: For each transformer, its agents' choices in this step, [B, A, ...] by name, and
            where it has made them, bool [B, A]. Whoever steps the game clears it for each step.
    """

    def __init__(self, env: Any) -> None:
        self.env = env
        self.plans: dict[str, tuple[dict[str, np.ndarray], np.ndarray]] = {}
        self._seated: WeakKeyDictionary[Any, tuple[str, int, np.ndarray]] = WeakKeyDictionary()

    def join(self, player: Any, policy: str, column: int, playing: np.ndarray) -> None:
        """`playing` is bool [B], and its owner keeps it true where the player has that seat."""
        self._seated[player] = policy, column, playing

    def seats_of(self, policy: str) -> np.ndarray:
        """Bool [B, A]: where that policy sits."""
        seats = np.zeros(self.env.acting.shape, bool)
        for name, column, playing in self._seated.values():
            if name == policy:
                seats[:, column] |= playing
        return seats
