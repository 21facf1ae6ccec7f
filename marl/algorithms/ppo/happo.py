"""HAPPO (Kuba et al. 2022): a team's agents are updated in turn, each allowing for those before."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from marl.algorithms.ppo.batch import Minibatch, TrainBatch
from marl.algorithms.ppo.learner import PPOLearner
from marl.rollouts.rollout import Rollout


class HAPPOLearner(PPOLearner):
    """PPO in which each agent has its own policy, which has the agent's name."""

    def learn(self, rollouts: Mapping[str, Rollout], progress: float) -> dict[str, float]:
        actors, critics, batches = [], [], self.batches(rollouts)
        for agents in self.run_spec.teams.values():
            team = [batches[agent] for agent in agents]
            actors.append(partial(self.update_in_turn, team, *self.rng.spawn(1)))
            critics += [partial(self.optimize, own, "critic", *self.rng.spawn(1)) for own in team]
        results = self.side_by_side(actors + critics)
        return {name: value for result in results for name, value in result.items()}

    def update_in_turn(
        self, team: Sequence[TrainBatch], rng: np.random.Generator
    ) -> dict[str, float]:
        """Weigh each advantage by how much likelier the updated teammates make their moves.

        In a random order, agent m is trained on M_m in place of A (Algorithm 3 of the paper):

            M_1 = A,  M_m+1 = M_m * pi_m_new(a_m | o_m) / pi_m_old(a_m | o_m)
        """
        metrics: dict[str, float] = {}
        factor = torch.ones_like(team[0].columns["advantage"])
        for own in (team[index] for index in rng.permutation(len(team))):
            own.columns["advantage"] = own.columns["advantage"] * factor
            metrics |= self.optimize(own, "actor", rng)
            factor = factor * own.compute(_log_ratio).exp()
        return metrics


def _log_ratio(batch: Minibatch) -> Tensor:
    return batch.log_prob() - batch["log_prob"]
