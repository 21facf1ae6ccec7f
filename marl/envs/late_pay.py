"""Finds rewards that reach an agent after its exit, when no move of its own can take them."""

from collections.abc import Iterable, Sequence

import numpy as np

from marl.envs.batched import BatchedEnv
from marl.envs.faults import Faults
from marl.envs.spec import GameSpec


class Absences:
    """Follows a batch, to know who has moved in an episode, then left it, and not moved since.

    What an agent is paid before its first move is no loss: none of its moves led to that.

    Attributes:
        away: Bool [B, A], for the step that `begin_step` announced.
        present: Bool [B, A]. Who was in the episode at the start of that step.
    """

    def __init__(self, env: BatchedEnv) -> None:
        self._env = env
        self._moved, self._left, self.away, self.present = np.zeros((4, *env.alive.shape), bool)

    def begin_step(self) -> None:
        self._moved |= self._env.acting
        self._left &= ~self._env.acting
        self.away, self.present = self._moved & self._left, self._env.alive.copy()

    def end_step(self) -> np.ndarray:
        """[B, A]: the training rewards of those who were away."""
        env = self._env
        self._left |= env.terminated | env.truncated
        self.restart(env.done)
        return env.training_rewards * self.away

    def restart(self, rows: np.ndarray) -> None:
        self._moved[rows] = self._left[rows] = False


def refuse_late_pay(
    spec: GameSpec,
    late: np.ndarray,
    present: np.ndarray,
    teams: Iterable[Sequence[int]],
    faults: Faults,
) -> None:
    """Refuse rewards [N, A] for agents that were away, unless a teammate is there to take them.

    Args:
        present: Bool [N, A]. Who was in the episode.
        teams: The columns of each team that learns from one reward.
    """
    lost, sharing = late != 0, np.zeros(len(spec.agents), bool)
    for team in map(list, teams):
        lost[:, team] &= ~present[:, team].any(1, keepdims=True)
        sharing[team] = True
    if lost.any():
        row, column = np.argwhere(lost)[0]
        whose = "its whole team" if sharing[column] else "it"
        faults.refuse(
            "rewards",
            f"{spec.agents[column]} gets a reward of {late[row, column]:g} after {whose} was "
            "terminated or truncated, and no move is left to learn from it.",
            "Pay it in the step in which it leaves, or keep it in the game until it is paid."
            + " If the reward is its team's, set env.reward=team_mean." * (not sharing[column]),
        )
