"""Finds rewards that reach an agent after its exit, when no move of its own can take them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from marl.envs.batched import BatchedEnv
from marl.envs.faults import Faults
from marl.envs.spec import GameSpec


class Attendance(NamedTuple):
    """[N, A] for N steps: the training rewards, who was away, and who was in play before and after.

    An agent is away if it has moved in the episode, then left it, and not moved since. What it is
    paid before its first move is no loss: none of its moves led to that.
    """

    paid: np.ndarray
    away: np.ndarray
    before: np.ndarray
    after: np.ndarray


class Absences:
    """Follows a batch, to know who is away in each step."""

    def __init__(self, env: BatchedEnv) -> None:
        self._env = env
        self._moved, self._left, self._before = np.zeros((3, *env.alive.shape), bool)

    def begin_step(self) -> None:
        self._moved |= self._env.acting
        self._left &= ~self._env.acting
        self._before = self._env.alive.copy()

    def end_step(self) -> Attendance:
        env, away = self._env, self._moved & self._left
        self._left |= env.terminated | env.truncated
        self.restart(env.done)
        after = env.alive & ~env.done[:, None]
        return Attendance(env.training_rewards.copy(), away, self._before, after)

    def restart(self, rows: np.ndarray) -> None:
        self._moved[rows] = self._left[rows] = False


def refuse_late_pay(
    spec: GameSpec, steps: Attendance, teams: Iterable[Sequence[int]], faults: Faults
) -> None:
    """Refuse rewards for agents that were away, unless a teammate is there to take them.

    `teams` has the columns of each team that learns from one reward.
    """
    lost, sharing = steps.away & (steps.paid != 0), np.zeros(len(spec.agents), bool)
    for team in map(list, teams):
        gone = np.expand_dims(steps.away[:, team].any(1) & ~steps.before[:, team].any(1), 1)
        lost[:, team], sharing[team] = gone & (steps.paid[:, team] != 0), True
        if (joins := (gone & steps.after[:, team]).any(0)).any():
            faults.refuse(
                "rewards",
                f"{spec.agents[team[joins.argmax()]]} comes in after its whole team has left, and "
                "no move is left to learn from what it earns for them.",
                "Keep one of the team in the game until then, or use ippo with env.reward=own.",
            )
    if lost.any():
        row, column = np.argwhere(lost)[0]
        whose = "its whole team" if sharing[column] else "it"
        faults.refuse(
            "rewards",
            f"{spec.agents[column]} gets a reward of {steps.paid[row, column]:g} after {whose} "
            "was terminated or truncated, and no move is left to learn from it.",
            "Pay it in the step in which it leaves, or keep it in the game until it is paid."
            + " If the reward is its team's, set env.reward=team_mean." * (not sharing[column]),
        )
