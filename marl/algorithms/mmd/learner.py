"""Magnetic mirror descent, written with only the hooks that `marl.PPOLearner` offers anyone."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from marl.algorithms.mmd.settings import MMDSettings
from marl.algorithms.ppo.batch import ActorOutput, Minibatch, TrainBatch
from marl.algorithms.ppo.learner import PPOLearner


class MMDLearner(PPOLearner):
    """PPO whose steps are held near the last policy, and drawn to a magnet (Sokota et al. 2023).

    In a zero-sum game, plain self-play circles an equilibrium, and these pulls make it settle.
    """

    settings: MMDSettings

    def prepare(self) -> None:
        super().prepare()
        self.magnets: dict[str, Magnet] = {
            name: self.keep(f"magnet/{name}", Magnet(list(policy.parameters())))
            for name, policy in self.policies.items()
        }

    def load_weights(self, weights: Mapping[str, dict[str, np.ndarray]]) -> None:
        super().load_weights(weights)
        for name in weights:
            self.magnets[name].updates.zero_()

    def prepare_batch(self, batch: TrainBatch) -> None:
        super().prepare_batch(batch)
        if self.settings.kl:
            batch.columns["last_policy"] = batch.compute(_distribution)
        if self.settings.magnet:
            magnet, weights = self.magnets[batch.name], list(batch.policy.parameters())
            magnet.follow(weights, self.settings.magnet_rate * (1 - min(self.progress, 1)))
            magnet.swap(weights)
            batch.columns["magnet"] = batch.compute(_distribution)
            magnet.swap(weights)

    def actor_loss(self, batch: Minibatch, output: ActorOutput) -> dict[str, Tensor]:
        settings, distribution = self.settings, output.distribution
        terms = super().actor_loss(batch, output)
        if settings.kl:
            terms["kl_loss"] = settings.kl * distribution.kl(batch["last_policy"])
        if settings.magnet:
            terms["magnet_loss"] = settings.magnet * distribution.kl(batch["magnet"])
        if settings.barrier:
            weight = settings.barrier * settings.barrier_end ** min(self.progress, 1)
            terms["barrier_loss"] = weight * log_barrier(
                distribution.parameters(), batch.get("legal")
            )
        return terms


class Magnet(nn.Module):
    """A running average of a policy's weights."""

    updates: Tensor

    def __init__(self, weights: Sequence[Tensor]) -> None:
        super().__init__()
        self.average = nn.ParameterList(torch.zeros_like(weight) for weight in weights)
        self.register_buffer("updates", torch.zeros(()))

    @torch.no_grad()
    def follow(self, weights: Sequence[Tensor], rate: float) -> None:
        """Move part of the way to the weights, or all of it the first time."""
        for average, weight in zip(self.average, weights, strict=True):
            average.lerp_(weight, rate if self.updates else 1.0)
        self.updates += 1

    @torch.no_grad()
    def swap(self, weights: Sequence[Tensor]) -> None:
        """Exchange values with the weights, so that whatever model has them plays as the magnet."""
        for average, weight in zip(self.average, weights, strict=True):
            kept = weight.clone()
            weight.copy_(average)
            average.copy_(kept)


def log_barrier(log_probs: Tensor, legal: Tensor | None) -> Tensor:
    """[N]: minus the sum of the legal actions' log-probabilities [N, options].

    Entropy lets a bad action become exponentially rare, so the rival never learns to answer it.
    Under this its probability is only inversely proportional to what it loses.
    """
    return -(log_probs if legal is None else log_probs * legal).sum(1)


def _distribution(batch: Minibatch) -> Tensor:
    return batch.actor().distribution.parameters()
