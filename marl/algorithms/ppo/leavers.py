"""What PPO's agents are owed after they leave a team whose reward they share."""

from collections.abc import Mapping

import numpy as np

from marl.algorithms.ppo.batch import TrainBatch
from marl.envs.spec import Partition


def carry_on(
    batches: Mapping[str, TrainBatch],
    advantages: dict[str, np.ndarray],
    teams: Partition,
    gamma: float,
    gae_lambda: float,
) -> dict[str, np.ndarray]:
    """Each policy's advantages, with the leavers' returns carried on by their whole team."""
    if not any(batch.rollout.inherits.any() for batch in batches.values()):
        return advantages
    each = [(*_successors(batch), advantages[name]) for name, batch in batches.items()]
    grids = [np.concatenate(grid, axis=2) for grid in zip(*each, strict=True)]
    agents = [agent for batch in batches.values() for agent in batch.policy.policy_spec.agents]
    for team in teams.values():
        own = np.isin(agents, team)
        inherits, survives, continues, following, advantage = (g[:, :, own] for g in grids)
        grids[-1][:, :, own] = inherited_advantages(
            inherits, survives, continues, following, advantage, gamma, gae_lambda
        )
    parts = np.split(grids[-1], np.cumsum([one.agents for one in batches.values()])[:-1], axis=2)
    return {n: part * batches[n].rollout.acted for n, part in zip(batches, parts, strict=True)}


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
        advantage: As `losses.advantages` gives them, with each return ending at the agent's exit.
    """
    extra = np.zeros_like(advantage)
    for t in reversed(range(len(advantage) - 1)):
        later = gae_lambda * continues[t] * (advantage[t + 1] + extra[t + 1])
        returns = np.where(survives[t], following[t] + later, 0)
        team = returns.sum(1, keepdims=True) / survives[t].sum(1, keepdims=True).clip(min=1)
        extra[t] = gamma * (gae_lambda * continues[t] * extra[t + 1] + inherits[t] * team)
    return advantage + extra


def _successors(batch: TrainBatch) -> tuple[np.ndarray, ...]:
    """An agent that joins in a step counts as one that stays, as it may take over from a leaver."""
    rollout = batch.rollout
    joins = np.roll(rollout.observed, -1, axis=0) & ~rollout.acted & ~rollout.ended
    survives = rollout.acted & ~rollout.terminated | joins
    following = np.where(joins, np.roll(batch.values, -1, 0), batch.next_values)
    return rollout.inherits, survives, rollout.continues | joins, following
