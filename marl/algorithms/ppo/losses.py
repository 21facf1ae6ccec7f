"""PPO's advantages and losses, as pure functions."""

import numpy as np
import torch
from torch import Tensor


def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    *,
    terminated: np.ndarray,
    truncated: np.ndarray,
    gamma: float,
    gae_lambda: float,
    acted: np.ndarray | bool = True,
    next_step: np.ndarray | None = None,
) -> np.ndarray:
    """Generalised advantage estimates (Schulman et al. 2016, equation 16). All are [T, ...].

        delta_t = r_t + gamma * V(o_t+1) - V(o_t)
        A_t = delta_t + gamma * lambda * A_t+1

    A termination makes V(o_t+1) zero. It, a truncation and the last step make A_t+1 zero.

    Args:
        next_values: V(o_t+1), which after a truncation is of the episode's last observation.
        acted: Where a move was made. Elsewhere the advantage is 0.
        next_step: The step of the agent's next move, where that is not t + 1. So the discount is
            for each move, and not for each step.
    """
    deltas = np.where(acted, rewards + gamma * np.where(terminated, 0, next_values) - values, 0)
    continues, steps = acted & ~np.logical_or(terminated, truncated), len(deltas)
    result = deltas.reshape(steps, -1).astype(np.float32)
    decay = (gamma * gae_lambda * continues).reshape(steps, -1).astype(np.float32)
    after = np.arange(1, steps + 1) if next_step is None else next_step.reshape(steps, -1)
    lanes = np.arange(result.shape[1])
    for t in reversed(range(steps - 1)):
        result[t] += decay[t] * result[after[t], lanes]
    return result.reshape(deltas.shape)


def surrogate_loss(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """-L_clip for each of N moves (Schulman et al. 2017, equation 7).

    L_clip = min(r * A, clip(r, 1 - epsilon, 1 + epsilon) * A)
    """
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def value_loss(value: Tensor, target: Tensor, huber_delta: float | None = None) -> Tensor:
    """(V - target)^2 for each move, which past `huber_delta` goes on along its tangent."""
    if huber_delta is None:
        return (value - target).square()
    return 2 * torch.nn.functional.huber_loss(value, target, reduction="none", delta=huber_delta)


def clipped_values(value: Tensor, old: Tensor, clip: float) -> Tensor:
    """clip(V, V_old - epsilon, V_old + epsilon)."""
    return old + (value - old).clamp(-clip, clip)


def standardized(values: Tensor, count: float, total: float, squares: float) -> Tensor:
    """Values in standard deviations from the mean, for a sample that is given by its sums."""
    if count < 2:
        return values
    variance = max(squares / count - (total / count) ** 2, 0)
    return (values - total / count) / (variance**0.5 + 1e-8 * (squares / count) ** 0.5 or 1)


def explained_variance(value: Tensor, target: Tensor) -> float:
    """1 - Var(target - V) / Var(target), or 0 if the targets do not vary."""
    variance = float(target.var())
    return 1 - float((target - value).var()) / variance if variance > 1e-12 else 0.0


def approximate_kl(log_ratio: Tensor) -> Tensor:
    """r - 1 - log r, which is never negative, and whose mean is KL(old, new) (Schulman 2020)."""
    return log_ratio.expm1() - log_ratio
