"""Q-learning for each agent (IQL), or for each team through a sum (VDN) or a mixer (QMIX)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from marl.algorithms.learner import linear
from marl.algorithms.q_learning.heirs import Heirs
from marl.algorithms.q_learning.mixer import Mixer, mixers_for
from marl.algorithms.q_learning.settings import QMIXSettings, QSettings
from marl.algorithms.replay.batch import ReplayBatch
from marl.algorithms.replay.group import by_policy, by_team
from marl.algorithms.replay.learner import ReplayLearner, mean_terms
from marl.algorithms.replay.losses import greedy_values, move_weights, td_loss, td_target
from marl.models.weights import Arrays
from marl.rollouts.rollout import Columns, Rollout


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


class IQLLearner(ReplayLearner):
    """Independent Q-learning, in which each agent learns from its own reward.

    A subclass extends `loss`. VDN and QMIX only replay and mix a team's agents together.
    """

    settings: QSettings
    make_groups = staticmethod(by_policy)

    def prepare(self) -> None:
        self.make_buffers(self.make_groups(self.run_spec), self.settings.n_step)
        apart = {name: self.buffers[name] for name, one in self.groups.items() if one.per_agent}
        self._heirs = Heirs(self.run_spec, apart)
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
        q_values, chosen, greedy = {}, [], []
        for name, actions in batch.actions.items():
            next_values = batch.next_outputs(name, self.targets[name])
            if self.settings.double_q:
                values, preferences = batch.both_outputs(name, self.policies[name])
            else:
                values, preferences = batch.outputs(name, self.policies[name]), next_values
            q_values[name] = values.unflatten(0, (batch.size, -1))
            chosen.append(values.gather(1, actions))
            greedy.append(greedy_values(next_values, preferences, batch.next_legal(name)))
        now = batch.by_agent(chosen) * batch.present
        later = batch.by_agent(greedy) * batch.next_present
        if batch.name in self.mixers:
            value = self.mixers[batch.name](now, batch.state)
            future = self.target_mixers[batch.name](later, batch.next_state)
        else:
            value, future = now.sum(1), later.sum(1)
        # The mean over all the agents, present or not, adds up to the team's return.
        reward, goes_on = batch.rewards.mean(1), batch.next_present.amax(1)
        target = td_target(reward, batch.discount, future, goes_on)
        if self.groups[batch.name].per_agent and self.run_spec.shares_rewards:
            target = target + batch.discount * self._heirs.values(batch, self._best_value)
        return QOutput(q_values, now, value, target)

    def loss(self, batch: ReplayBatch, output: QOutput) -> dict[str, Tensor]:
        """The loss as named terms, [N] each, which are added up and logged."""
        return {"value_loss": td_loss(output.value, output.target)}

    def replay_state(self) -> Arrays:
        return super().replay_state() | self._heirs.arrays()

    def load_replay_state(self, state: Arrays) -> None:
        super().load_replay_state(state)
        self._heirs.load_arrays(state)

    def _remember(self, rollouts: Mapping[str, Rollout]) -> None:
        super()._remember(rollouts)
        self._heirs.add(rollouts)

    @torch.no_grad()
    def _best_value(self, name: str, arrays: Columns) -> Tensor:
        """[K]: a policy's target value of K single steps."""
        policy, target = self.policies[name], self.targets[name]
        if policy.memory_size:
            acted = np.ones((1, len(arrays["memory"])), bool)
            arrays = arrays | {"acted": acted, "first": ~acted}
        inputs = policy.normalize(policy.tensors(arrays))
        values, preferences = (
            network.action_head(network.actor_features(inputs)[0])
            for network in (target, policy if self.settings.double_q else target)
        )
        return greedy_values(values, preferences, inputs.get("legal"))[:, 0]


class VDNLearner(IQLLearner):
    """VDN (Sunehag et al. 2018): a team's value is the sum of its agents'."""

    make_groups = staticmethod(by_team)


class QMIXLearner(VDNLearner):
    """QMIX (Rashid et al. 2018): a team's value is a monotonic mix of its agents'."""

    settings: QMIXSettings

    def make_mixers(self) -> dict[str, Mixer]:
        return mixers_for(self.run_spec)
