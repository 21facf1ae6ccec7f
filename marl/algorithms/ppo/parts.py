"""How PPO's work is cut up: actors and critics side by side, and a minibatch in blocks."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from marl.algorithms.learner import Learner
from marl.algorithms.loss_terms import check_terms
from marl.algorithms.ppo import fused
from marl.algorithms.ppo.batch import ActorOutput, Minibatch, TrainBatch

T = TypeVar("T")
# What one optimiser trains. An actor and a critic with separate bodies never meet in a loss.
Part = Literal["actor", "critic", "both"]
# By name, a number for each move that is not padding.
Metrics = dict[str, Tensor]
CRITIC_PARAMETERS = ("critic.", "value_head.")


class LearnerByParts(Learner):
    """Gives each part of a policy an optimiser, and the gradient of a subclass's losses."""

    def actor_loss(self, batch: Minibatch, output: ActorOutput) -> dict[str, Tensor]:
        raise NotImplementedError

    def critic_loss(self, batch: Minibatch, values: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def prepare(self) -> None:
        parts: dict[bool, list[Part]] = {True: ["both"], False: ["actor", "critic"]}
        self.optimizers = {
            (name, part): self.optimizer(f"{name}/{part}", self.parameters(name, part))
            for name, policy in self.policies.items()
            for part in parts[policy.critic is None]
        }

    def parameters(self, name: str, part: Part) -> dict[str, nn.Parameter]:
        """What the optimiser of a policy's "actor" or "critic" trains, or "both" if they share."""
        return {
            key: parameter
            for key, parameter in self.policies[name].named_parameters()
            if part == "both" or key.startswith(CRITIC_PARAMETERS) == (part == "critic")
        }

    def for_each_policy(self, job: Callable[..., T], given: Mapping[str, Any]) -> dict[str, T]:
        """`job(name, given[name])` by name, with the networks as they play."""
        with self.evaluating():
            results = self.side_by_side([partial(job, *one) for one in given.items()])
        return dict(zip(given, results, strict=True))

    def for_each_part(
        self, job: Callable[..., dict[str, float]], batches: Mapping[str, TrainBatch]
    ) -> dict[str, float]:
        """All the metrics of `job(batch, part, rng)`."""
        # The longest jobs go first, so that the cores finish together.
        order = sorted(self.optimizers, key=lambda one: -batches[one[0]].agents)
        jobs = [partial(job, batches[name], part, *self.rng.spawn(1)) for name, part in order]
        return {key: value for result in self.side_by_side(jobs) for key, value in result.items()}

    def add_gradient(
        self, batch: TrainBatch, part: Part, minibatch: np.ndarray, scale: float
    ) -> Metrics:
        """Add the gradient of `scale` times a part's loss, summed over one of `batch.minibatches`.

        Returns each term of the loss, and whatever the losses log.
        """
        if part not in batch.fused or not batch.fused[part].fits(batch):
            if not fused.applies(self, batch, part):
                return joined([self._backward(one, part, scale) for one in batch.blocks(minibatch)])
            batch.fused[part] = fused.FusedPart(self, batch, part)
        return joined(list(batch.fused[part].backward(batch, minibatch, scale)))

    def _backward(self, block: Minibatch, part: Part, scale: float) -> Metrics:
        policy = block.policy
        terms: dict[str, Tensor] = {}
        if part != "critic":
            output = block.actor()
            terms |= self.actor_loss(block, output)
        if part != "actor":
            features = output.features if part == "both" else policy.critic_features(block)[0]
            terms |= self.critic_loss(block, policy.value_head(features).squeeze(1))
        check_terms(terms, len(block.cells))
        loss = reduce(torch.add, terms.values()).expand(block.cells.shape)
        ((loss if block.weights is None else loss * block.weights).sum() * scale).backward()
        logged = (terms | block.metrics).items()
        return {key: value.detach().expand(block.cells.shape)[block.real] for key, value in logged}


def joined(parts: Sequence[Metrics]) -> Metrics:
    if len(parts) == 1:
        return parts[0]
    keys = dict.fromkeys(key for part in parts for key in part)
    return {key: torch.cat([part[key] for part in parts if key in part]) for key in keys}
