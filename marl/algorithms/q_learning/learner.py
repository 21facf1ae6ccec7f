"""Q-learning for each agent (IQL), or for each team through a sum (VDN) or a mixer (QMIX)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from marl.algorithms.learner import linear
from marl.algorithms.q_learning.heirs import LearnerWithHeirs
from marl.algorithms.q_learning.mixer import Mixer, mixers_for
from marl.algorithms.q_learning.settings import QMIXSettings, QSettings
from marl.algorithms.replay.batch import ReplayBatch
from marl.algorithms.replay.group import by_policy, by_team
from marl.algorithms.replay.learner import mean_terms
from marl.algorithms.replay.losses import greedy_values, move_weights, td_loss, td_target


@dataclass(frozen=True)
class QOutput:
    """What the networks say of a batch of N moves of n agents.

    Attributes:
        q_values: For each policy, [N, its members, actions], the illegal ones included.
        chosen: [N, n], each agent's value of the action that it took, and 0 if it is absent.
        value: [N], those values mixed into the group's.
        target: [N], what `value` is trained towards. It has no gradient.
    """

    q_values: dict[str, Tensor]
    chosen: Tensor
    value: Tensor
    target: Tensor


class IQLLearner(LearnerWithHeirs):
    """Independent Q-learning, in which each agent learns from its own reward.

    VDN and QMIX differ only in replaying a team's agents together, and in how they make Q_tot of
    their values. All three minimise (Rashid et al. 2018, equation 6)

        L = (Q_tot(o, u, s) - y_tot)^2,  y_tot = r + gamma * max_u' Q_tot_target(o', u', s')

    A subclass extends `loss`.
    """

    settings: QSettings
    make_groups = staticmethod(by_policy)

    def prepare(self) -> None:
        self.make_buffers(self.make_groups(self.run_spec), self.settings.n_step)
        self.mixers = {
            name: self.keep(f"mixer/{name}", one) for name, one in self.make_mixers().items()
        }
        self.targets = {
            name: self.target_of(f"policy/{name}", policy) for name, policy in self.policies.items()
        }
        self.target_mixers = {
            name: self.target_of(f"mixer/{name}", mixer) for name, mixer in self.mixers.items()
        }
        self.optimizers = {
            f"{name}/{part}": self.optimizer(f"{name}/{part}", dict(network.named_parameters()))
            for part, networks in (("q", self.policies), ("mixer", self.mixers))
            for name, network in networks.items()
        }

    def make_mixers(self) -> dict[str, Mixer]:
        """By group. A group without one adds up its agents' values."""
        return {}

    def exploration(self, progress: float) -> float:
        settings = self.settings
        passed = progress / settings.exploration_fraction
        return linear(settings.epsilon_start, settings.epsilon_end, passed)

    def gradient_step(self, batches: Mapping[str, ReplayBatch], lr: float) -> dict[str, Tensor]:
        """Descend the mean of `loss` over each batch, for what `evaluate` finds."""
        metrics: dict[str, Tensor] = {}
        for name, batch in batches.items():
            output, weights = self.evaluate(batch), move_weights(batch.present)
            terms = mean_terms(name, self.loss(batch, output), weights)
            reduce(torch.add, terms.values()).backward()
            metrics |= terms | {f"{name}/value": torch.dot(output.value.detach(), weights)}
        for name, optimizer in self.optimizers.items():
            metrics[f"{name}_grad_norm"] = optimizer.step(lr, self.settings.max_grad_norm)
        return metrics

    def evaluate(self, batch: ReplayBatch) -> QOutput:
        """Q_tot and y_tot. Mixing is monotonic, so the maximum is taken for each agent alone."""
        q_values, chosen, greedy = {}, [], []
        for name, actions in batch.actions.items():
            target_q = batch.next_outputs(name, self.targets[name])
            if self.settings.double_q:
                q, preferences = batch.both_outputs(name, self.policies[name])
            else:
                q, preferences = batch.outputs(name, self.policies[name]), target_q
            q_values[name] = q.unflatten(0, (batch.size, -1))
            chosen.append(q.gather(1, actions))
            greedy.append(greedy_values(target_q, preferences, batch.next_legal(name)))
        q_chosen = batch.by_agent(chosen) * batch.present
        q_next = batch.by_agent(greedy) * batch.next_present
        if batch.name in self.mixers:
            q_tot = self.mixers[batch.name](q_chosen, batch.state)
            q_tot_next = self.target_mixers[batch.name](q_next, batch.next_state)
        else:
            q_tot, q_tot_next = q_chosen.sum(1), q_next.sum(1)
        # The mean over all the agents, present or not, adds up to the team's return.
        reward, goes_on = batch.rewards.mean(1), batch.next_present.amax(1)
        y_tot = td_target(reward, batch.discount, q_tot_next, goes_on)
        if self.groups[batch.name].per_agent and self.run_spec.shares_rewards:
            y_tot = y_tot + batch.discount * self.heirs_values(batch)
        return QOutput(q_values, q_chosen, q_tot, y_tot)

    def loss(self, batch: ReplayBatch, output: QOutput) -> dict[str, Tensor]:
        """The loss as named terms, [N] each, which are added up and logged."""
        return {"value_loss": td_loss(output.value, output.target)}


class VDNLearner(IQLLearner):
    """VDN (Sunehag et al. 2018): Q_tot is the sum of the agents' values."""

    make_groups = staticmethod(by_team)


class QMIXLearner(VDNLearner):
    """QMIX (Rashid et al. 2018): Q_tot is a `Mixer`'s monotonic mix of the agents' values."""

    settings: QMIXSettings

    def make_mixers(self) -> dict[str, Mixer]:
        return mixers_for(self.run_spec)
