"""The unit in which replayed rewards are learned: the usual size of those that have been paid."""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from marl.algorithms.replay.group import ReplayGroup
from marl.rollouts.rollout import Rollout
from marl.run_spec import RunSpec


class RewardUnits(nn.Module):
    """Standardises rewards by the root mean square of those that were not zero.

    Agents whose values meet in a loss have one unit: a team's, or for their own rewards a policy's.

    Counting the zeros would move every target for as long as a sparse reward gets more frequent.
    Subtracting the mean would change the best policy wherever agents decide when an episode ends.
    """

    sums: Tensor

    def __init__(self, run_spec: RunSpec, groups: Collection[ReplayGroup]) -> None:
        super().__init__()
        self._agents = {name: tuple(spec.agents) for name, spec in run_spec.policy_specs.items()}
        circles = list(run_spec.teams.values())
        if not run_spec.shares_rewards:
            circles = list(self._agents.values())
        elif all(group.per_agent for group in groups):
            # Under a team's reward, an agent that leaves takes a value from another policy.
            circles = [run_spec.learners]
        self._circle = {agent: index for index, circle in enumerate(circles) for agent in circle}
        # How many rewards each circle has had, and the sum of their squares.
        self.register_buffer("sums", torch.zeros((len(circles), 2), dtype=torch.float64))

    def update(self, rollouts: Mapping[str, Rollout]) -> None:
        sums = self.sums.cpu().numpy().copy()
        for name, agents in self._agents.items():
            paid = np.where(rollouts[name].acted, rollouts[name].rewards, 0).astype(float)
            added = np.stack([paid != 0, np.square(paid)], axis=-1).sum(axis=(0, 1))
            np.add.at(sums, [self._circle[agent] for agent in agents], added)
        self.sums.copy_(torch.from_numpy(sums))

    def scales(self, group: ReplayGroup) -> np.ndarray:
        """What multiplies the rewards in each of a group's rows."""
        agents = group.agents[:1] if group.per_agent else group.agents
        count, squares = self.sums.cpu().numpy()[[self._circle[agent] for agent in agents]].T
        return np.sqrt(np.divide(count, squares, out=np.ones_like(count), where=count > 0))
