"""The return that really followed each step, counted as the agent's values count it."""

from collections.abc import Sequence

import numpy as np

from marl.models.spec import Objective


def followed(
    objective: Objective,
    column: int,
    team: Sequence[int],
    *,
    rewards: np.ndarray,
    acting: np.ndarray,
    alive: np.ndarray,
    left: np.ndarray,
) -> np.ndarray:
    """[T]: G_t = r_t + d_t * G_(t+1), for one agent in one episode.

    The discount d is gamma before each of its moves, and 1 while it waits. Its own rewards end when
    it leaves. Its team's go on, and are discounted once for each round of its teammates' moves.

    Args:
        team: The columns of its team, with its own.
        rewards: [T, A], those that are learned from.
        acting, alive: Bool [T, A], before each step.
        left: Bool [T, A]: it was terminated or truncated in that step.
    """
    own = objective.reward == "own" or len(team) == 1
    paid = rewards[:, column] if own else rewards[:, team].sum(1)
    paid = paid / len(team) if objective.reward == "team_mean" else paid
    rounds = acting[:, team].sum(1) / alive[:, team].sum(1).clip(min=1)
    moves = np.where(alive[:, column], acting[:, column], rounds)
    discounts = np.append(objective.gamma ** moves[1:], 0)
    if own:
        discounts[left[:, column]] = 0
    returns, later = np.zeros(len(paid)), 0.0
    for step in reversed(range(len(paid))):
        returns[step] = later = paid[step] + discounts[step] * later
    return returns
