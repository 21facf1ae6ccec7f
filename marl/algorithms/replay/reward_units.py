"""The unit in which replayed rewards are learned: the largest that has been paid."""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from marl.algorithms.replay.group import ReplayGroup
from marl.rollouts.rollout import Rollout
from marl.run_spec import RunSpec


class RewardUnits(nn.Module):
    """Agents whose values meet in a loss have one unit: a team's, or for IQL a policy's.

    The largest reward settles early, where a running deviation would move every target for as
    long as the policy improves. It also leaves rewards of 1 as they are.
    """

    largest: Tensor

    def __init__(self, run_spec: RunSpec, groups: Collection[ReplayGroup]) -> None:
        super().__init__()
        circles = list(run_spec.teams.values())
        # Under a team's reward, an agent that leaves takes a value from another policy.
        if all(group.per_agent for group in groups):
            own = run_spec.config.env.reward == "own"
            circles = [group.agents for group in groups] if own else [run_spec.learners]
        self._circle = {agent: index for index, circle in enumerate(circles) for agent in circle}
        self._agents = {name: list(spec.agents) for name, spec in run_spec.policy_specs.items()}
        self.register_buffer("largest", torch.zeros(len(circles)))

    def update(self, rollouts: Mapping[str, Rollout]) -> None:
        largest = self.largest.cpu().numpy().copy()
        for name, agents in self._agents.items():
            paid = np.abs(rollouts[name].rewards * rollouts[name].acted).max(axis=(0, 1))
            np.maximum.at(largest, [self._circle[agent] for agent in agents], paid)
        self.largest.copy_(torch.from_numpy(largest))

    def scales(self, group: ReplayGroup) -> np.ndarray:
        """What multiplies the rewards in each of a group's rows."""
        agents = group.agents[:1] if group.per_agent else group.agents
        largest = self.largest.cpu().numpy()[[self._circle[agent] for agent in agents]]
        return 1 / np.where(largest > 0, largest, 1)
