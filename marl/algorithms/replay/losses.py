"""The maths of learning from replay, as pure functions of N moves of n agents."""

import numpy as np
import torch
from torch import Tensor

from marl.models.distributions import mask


def greedy_values(values: Tensor, preferences: Tensor, legal: Tensor | None) -> Tensor:
    """[K, 1]: among `values` [K, actions], that of the legal action which is most preferred.

    Double Q-learning (van Hasselt et al. 2016) gives Q_target(o, argmax_u Q(o, u)).
    """
    return values.gather(1, mask(preferences, legal).argmax(1, keepdim=True))


def n_step_rewards(
    rewards: np.ndarray, real: np.ndarray, n_step: int, gamma: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each move of M sequences: the discounted sum of its next rewards, and how many they are.

    `rewards` are [L, M, n]. Only a sequence's first moves may be `real` [L, M], and the sum stops
    at the last of those, or after `n_step`.
    """
    sums, counts = rewards.copy(), np.ones(real.shape, int)
    for ahead in range(1, min(n_step, len(real))):
        sums[:-ahead] += gamma**ahead * rewards[ahead:] * real[ahead:, :, None]
        counts[:-ahead] += real[ahead:]
    return sums, counts


def td_target(reward: Tensor, discount: Tensor, future: Tensor, goes_on: Tensor) -> Tensor:
    """[N]: y = r + gamma * Q_target(next), with no second term where nothing follows."""
    return reward + discount * (future * goes_on)


def td_loss(values: Tensor, target: Tensor) -> Tensor:
    """[N]: the squared error of values [N], or its sum over several critics' values [C, N]."""
    return torch.atleast_2d((values - target).square()).sum(0)


def team_mean(by_agent: Tensor, members: Tensor) -> Tensor:
    """[N]: the mean of [N, n] over the agents that are 1 in `members` [n]."""
    return by_agent @ (members / members.sum())


def move_weights(present: Tensor) -> Tensor:
    """[N]: weights that average over the moves at which any of [N, n] is present."""
    moved = present.amax(1)
    return moved / moved.sum().clamp(min=1)
