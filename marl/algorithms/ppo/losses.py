"""PPO's advantages and losses, as pure functions."""

import numpy as np
import torch
from torch import Tensor

from marl.rollouts.rollout import Rollout


def advantages(
    rollout: Rollout, values: np.ndarray, final_values: np.ndarray, gamma: float, gae_lambda: float
) -> np.ndarray:
    """Generalised advantage estimates [T, B, n], zero where no move was made.

    Each agent's own moves are chained, so the discount is per move and not per step. A truncation
    and the end of the rollout are bootstrapped, and a termination is not.

    Args:
        values: [T, B, n], wherever `rollout.observed`.
        final_values: [K], for `rollout.finals`.
    """
    following = np.where(rollout.terminated, 0, rollout.following(values, final_values))
    errors = np.where(rollout.acted, rollout.rewards + gamma * following - values, 0)
    steps = len(errors)
    result = errors.reshape(steps, -1).astype(np.float32)
    decay = (gamma * gae_lambda * rollout.continues).reshape(steps, -1).astype(np.float32)
    next_step, lanes = rollout.next_step.reshape(steps, -1), np.arange(result.shape[1])
    for t in reversed(range(steps - 1)):
        result[t] += decay[t] * result[next_step[t], lanes]
    return result.reshape(errors.shape)


def successors(
    rollout: Rollout, values: np.ndarray, final_values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`survives`, `continues` and `following` for `inherited_advantages`, in a parallel game.

    An agent that joins in a step counts as one that stays, as it may take over from a leaver.
    """
    joins = np.roll(rollout.observed, -1, axis=0) & ~rollout.acted & ~rollout.ended
    following = np.where(joins, np.roll(values, -1, 0), rollout.following(values, final_values))
    return rollout.acted & ~rollout.terminated | joins, rollout.continues | joins, following


def inherited_advantages(
    inherits: np.ndarray,
    survives: np.ndarray,
    continues: np.ndarray,
    following: np.ndarray,
    advantage: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """One team's advantages [T, B, n], when an agent's return goes on after it has left.

    This is MAPPO's death masking. What follows a leaver's last move is the team's lambda-return,
    which the critics of those who stay in play estimate.

    Args:
        inherits: The agent left with this move, and others stayed.
        survives: It moved and was not terminated. `continues` if it was not truncated either.
        following: The value of what it saw next, where it survives.
        advantage: As `advantages` gives them, with each return ending at the agent's exit.
    """
    extra = np.zeros_like(advantage)
    for t in reversed(range(len(advantage) - 1)):
        later = gae_lambda * continues[t] * (advantage[t + 1] + extra[t + 1])
        returns = np.where(survives[t], following[t] + later, 0)
        team = returns.sum(1, keepdims=True) / survives[t].sum(1, keepdims=True).clip(min=1)
        extra[t] = gamma * (gae_lambda * continues[t] * extra[t + 1] + inherits[t] * team)
    return advantage + extra


def surrogate_loss(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """Each move's clipped policy loss. All are [N]."""
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def value_loss(value: Tensor, target: Tensor, huber_delta: float | None = None) -> Tensor:
    """Each move's squared error, which past `huber_delta` goes on along its tangent."""
    if huber_delta is None:
        return (value - target).square()
    return 2 * torch.nn.functional.huber_loss(value, target, reduction="none", delta=huber_delta)


def clipped_values(value: Tensor, old: Tensor, clip: float) -> Tensor:
    """Values that are at most `clip` from the old ones."""
    return old + (value - old).clamp(-clip, clip)


def standardized(values: Tensor, count: float, total: float, squares: float) -> Tensor:
    """Values in standard deviations from the mean, for a sample that is given by its sums."""
    if count < 2:
        return values
    variance = max(squares / count - (total / count) ** 2, 0)
    return (values - total / count) / (variance**0.5 + 1e-8 * (squares / count) ** 0.5 or 1)


def explained_variance(value: Tensor, target: Tensor) -> float:
    """The share of the targets' variance that the values account for. 0 if they have none."""
    variance = float(target.var())
    return 1 - float((target - value).var()) / variance if variance > 1e-12 else 0.0


def approximate_kl(log_ratio: Tensor) -> Tensor:
    """Each move's term of an unbiased estimate of KL(old, new), which is never negative."""
    return log_ratio.expm1() - log_ratio
