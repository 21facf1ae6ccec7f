"""Soft actor-critic (Haarnoja et al. 2018), with two central critics for each value."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from marl.algorithms.actor_critic.gumbel import gumbel_sample
from marl.algorithms.actor_critic.learner import EVERYONE, ActorCriticLearner, Choice
from marl.algorithms.actor_critic.settings import MASACSettings
from marl.algorithms.replay.batch import ReplayBatch
from marl.models.distributions import Categorical, mask


def squash(raw: Tensor, log_prob: Tensor) -> tuple[Tensor, Tensor]:
    """tanh of samples [K, size], and its log-density [K] from theirs."""
    # log(1 - tanh(x)^2), in a form that stays finite where tanh has rounded to 1.
    log_slope = 2 * (math.log(2) - raw - nn.functional.softplus(-2 * raw))
    return raw.tanh(), log_prob - log_slope.sum(1)


class MASACLearner(ActorCriticLearner):
    """MASAC, in which an action costs its log-density times its policy's temperature.

    For a discrete action the mean of that is known, so minus the entropy takes its place.
    """

    settings: MASACSettings
    critics_per_team = 2

    def prepare(self) -> None:
        super().prepare()
        start = torch.full((len(self.policies),), math.log(self.settings.temperature))
        holder = self.keep("temperature", nn.ParameterDict({"log": nn.Parameter(start)}))
        self.log_temperatures: Tensor = holder["log"]
        self._temperature_optimizer = self.optimizer("temperature", dict(holder.named_parameters()))
        self._log_probs: dict[str, Tensor] = {}

    def exploration(self, progress: float) -> float:
        """The policy's own spread is all that explores."""
        return 0.0

    def choose(self, name: str, outputs: Tensor, legal: Tensor | None) -> Choice:
        actions, log_probs = self._sample(name, outputs, legal)
        self._log_probs[name] = log_probs.detach()
        return actions, self._temperature(name) * log_probs

    def choose_next(self, name: str, batch: ReplayBatch) -> Choice:
        outputs = batch.next_outputs(name, self.policies[name])
        actions, log_probs = self._sample(name, outputs, batch.next_legal(name))
        return actions, self._temperature(name) * log_probs

    def gradient_step(self, batches: Mapping[str, ReplayBatch], lr: float) -> dict[str, Tensor]:
        metrics = super().gradient_step(batches, lr)
        counts = [len(places) for places in self.groups[EVERYONE].places.values()]
        batch, surpluses = batches[EVERYONE], []
        scales = batch.scale[np.cumsum(counts) - 1].tolist()
        present = batch.present.split(counts, 1)
        for name, own, scale in zip(self.policies, present, scales, strict=True):
            weights = own.flatten() / own.sum().clamp(min=1)
            entropy = metrics[f"{name}/entropy"] = -torch.dot(self._log_probs[name], weights)
            metrics[f"{name}/temperature"] = self._temperature(name)
            metrics[f"{name}/entropy_bonus"] = self._temperature(name) * entropy / scale
            surpluses.append(entropy - (self._wanted(name, batch.legal(name)) * weights).sum())
        if self.settings.target_entropy is not None:
            # A policy with more entropy than it should have is cooled.
            torch.dot(self.log_temperatures, torch.stack(surpluses)).backward()
            self._temperature_optimizer.step(lr, self.settings.max_grad_norm)
        return metrics

    def _wanted(self, name: str, legal: Tensor | None) -> Tensor | float:
        """The entropy that each move should have. A forced move can have none."""
        spec, share = self.policies[name].policy_spec, self.settings.discrete_entropy
        if not spec.choices:
            return (self.settings.target_entropy or 0) * spec.action_size
        if legal is None:
            return share * math.log(math.prod(spec.choices))
        options = torch.stack([part.sum(1) for part in legal.split(list(spec.choices), dim=1)])
        return share * options.clamp(min=1).log().sum(0)

    def _sample(self, name: str, outputs: Tensor, legal: Tensor | None) -> tuple[Tensor, Tensor]:
        if choices := self.policies[name].policy_spec.choices:
            logits = mask(outputs, legal)
            return gumbel_sample(logits, choices, self.rng), -Categorical(logits, choices).entropy()
        distribution = self.policies[name].distribution(outputs, None)
        raw = distribution.sample(self.rng)
        return squash(raw, distribution.log_prob(raw))

    def _temperature(self, name: str) -> Tensor:
        return self.log_temperatures.detach()[list(self.policies).index(name)].exp()
