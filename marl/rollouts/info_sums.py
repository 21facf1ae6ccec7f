"""The values of `env.info_columns`, which a move collects as it does its rewards."""

from collections.abc import Sequence

import numpy as np

from marl.envs.batched import BatchedEnv
from marl.errors import UserError
from marl.rollouts.rollout import Columns


class InfoSums:
    """What each open move of one policy has collected. Lanes and cells are a `RolloutBuffer`'s.

    Attributes:
        columns: [step, lane] by key, for the moves that are closed.
    """

    def __init__(self, env: BatchedEnv, seats: Sequence[int]) -> None:
        self._env, self._seats, lanes = env, seats, env.size * len(seats)
        self._sums = {key: np.zeros(lanes) for key in env.spec.info_columns}
        self._moved = np.zeros(lanes, bool)
        self.columns: Columns = {}

    def begin(self, shape: tuple[int, int]) -> None:
        self.columns = {key: np.zeros(shape, np.float32) for key in self._sums}

    def add(self, is_open: np.ndarray) -> None:
        """Give the step that was just played to the lanes that have an open move."""
        for key, sums in self._sums.items():
            values = self._reported(key).take(self._seats, axis=1).ravel()
            if (late := self._moved & ~is_open & (values != 0)).any():
                raise UserError(
                    f"{self._agent(late.argmax())} has {values[late][0]:g} as its info {key!r} "
                    "after it was terminated or truncated, and no move is left to take that. "
                    "Report it in the step in which it leaves, and 0 or nothing afterwards."
                )
            sums[is_open] += values[is_open]
        if self._sums:
            self._moved = (self._moved | is_open) & ~self._env.done.repeat(len(self._seats))

    def close(self, lanes: np.ndarray, cells: np.ndarray) -> None:
        for key, sums in self._sums.items():
            if not (known := abs(sums[lanes]) <= np.finfo(np.float32).max).all():
                raise UserError(
                    f"{self._env.spec.name} reported no finite number as the info {key!r} for a "
                    f"move of {self._agent(lanes[known.argmin()])}. Check the name in "
                    "env.info_columns, and set a plain number for every move, even if it is 0."
                )
            self.columns[key].ravel()[cells], sums[lanes] = sums[lanes], 0

    def abandon(self, lanes: np.ndarray) -> None:
        self._moved[lanes] = False
        for sums in self._sums.values():
            sums[lanes] = 0

    def _reported(self, key: str) -> np.ndarray:
        env = self._env
        if np.shape(env.infos.get(key, 0)) != env.rewards.shape:
            raise UserError(
                f"{env.spec.name} is played as arrays, and its infos[{key!r}] is missing or not "
                "shaped like its rewards. Fill it in step(), or change env.info_columns."
            )
        return np.asarray(env.infos[key], float)

    def _agent(self, lane: int | np.integer) -> str:
        return self._env.spec.agents[self._seats[int(lane) % len(self._seats)]]
