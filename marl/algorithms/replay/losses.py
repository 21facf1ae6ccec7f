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


def td_returns(
    rewards: np.ndarray,
    futures: np.ndarray,
    real: np.ndarray,
    gamma: float,
    td_lambda: float,
    n_step: int,
) -> np.ndarray:
    """The lambda-returns of M sequences (Peng and Williams 1996). All are [L, M].

        G_t = r_t + gamma * ((1 - lambda) * V_t+1 + lambda * G_t+1)

    `futures` are V_t+1, with 0 where nothing follows. Only a sequence's first moves may be `real`,
    and the last of those has the one-step target. With `n_step`, so many rewards count in full
    before lambda applies.
    """
    returns = rewards + gamma * futures
    for t in reversed(range(len(real) - 1 if td_lambda else 0)):
        returns[t] += gamma * td_lambda * real[t + 1] * (returns[t + 1] - futures[t])
    for _ in range(1, min(n_step, len(real))):
        returns[:-1] = np.where(real[1:], rewards[:-1] + gamma * returns[1:], returns[:-1])
    return returns


def td_target(reward: Tensor, discount: float, future: Tensor, goes_on: Tensor) -> Tensor:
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
