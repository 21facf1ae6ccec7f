"""The gradient of PPO's own losses by a kernel, which takes the last dense layers with the loss.

It stands in for `actor_loss` and `critic_loss` only where a learner has left them as they are.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl.algorithms import speed
from marl.algorithms.learner import Learner, linear
from marl.algorithms.ppo.batch import TrainBatch
from marl.kernels import layers

BUILT_IN = "marl.algorithms.ppo.learner.PPOLearner"
METRICS = {"actor": ("policy_loss", "log_ratio", "entropy"), "critic": ("value_loss",)}


def applies(learner: Learner, batch: TrainBatch, part: str) -> bool:
    policy, spec = batch.policy, batch.policy.policy_spec
    if part != "critic" and (policy.decoder or (spec.choices and spec.continuous_size)):
        return False
    own = all(speed.is_own(getattr(learner, f"{kind}_loss"), BUILT_IN) for kind in _kinds(part))
    return own and layers.can_run([policy.action_head, policy.value_head])


class FusedPart:
    """A part's loss on a batch. It lasts for as long as the batch's columns stay the same."""

    def __init__(self, learner: Learner, batch: TrainBatch, part: str) -> None:
        from marl.kernels.ppo import FusedLoss
        from marl.kernels.stack import Stack

        policy, columns = batch.policy, batch.columns
        self._learner, self._part, self._columns = learner, part, dict(columns)
        body: Any = policy.critic if part == "critic" else policy.actor
        self._dense, activations = body.dense_layers()
        # Where the first layer takes the observations as they are, it reads them where they lie.
        seen, one = columns["observation"], columns["observation"][:1]
        central = part == "critic" and policy.policy_spec.critic == "central"
        as_stored = policy.floats({"observation": one}, "observation") is one
        self._column = seen.flatten(1) if self._dense and as_stored and not central else None
        actor = "log_prob", "advantage"
        how = columns["action"], columns.get("legal"), policy.policy_spec.choices
        given: dict[str, Any] = {
            "actor": (policy.action_head, actor, (*how, getattr(policy, "log_std", None))),
            "critic": (policy.value_head, ("value", "target"), ()),
        }
        self._losses, rows = {}, batch.count // learner.settings.minibatches
        for kind in _kinds(part):
            head, (old, goal), rest = given[kind]
            stack = Stack(layers.parameters_of([*self._dense, head]), [*activations, None], rows)
            self._losses[kind] = FusedLoss(stack, columns[old], columns[goal], batch.acted, *rest)

    def fits(self, batch: TrainBatch) -> bool:
        return all(batch.columns.get(name) is one for name, one in self._columns.items())

    def backward(
        self, batch: TrainBatch, minibatch: np.ndarray, scale: float
    ) -> Iterator[dict[str, Tensor]]:
        """Add the gradient of `scale` times the loss, and give each block's metrics."""
        settings, progress = self._learner.settings, self._learner.progress
        bonus = settings.entropy * linear(1, settings.entropy_end, progress)
        limits = settings.value_clip or math.inf, settings.huber_delta or math.inf
        numbers = {
            "actor": (scale, settings.clip, bonus),
            "critic": (scale * settings.value_weight, *limits),
        }
        for x, rows, cells in self._inputs(batch, minibatch):
            metrics: dict[str, Tensor] = {}
            gradients, real = [], batch.acted[cells]
            for kind, loss in self._losses.items():
                found, gradient = loss.backward(x, rows, cells, *numbers[kind])
                found = found if real.all() else found[:, real]
                metrics |= dict(zip(METRICS[kind], map(torch.from_numpy, found), strict=False))
                gradients.append(gradient)
            if x.requires_grad:
                torch.autograd.backward([x] * len(gradients), gradients)
            yield metrics

    def _inputs(
        self, batch: TrainBatch, minibatch: np.ndarray
    ) -> Iterator[tuple[Tensor, np.ndarray, np.ndarray]]:
        """In blocks: what the first fused layer reads, the moves' rows in it, and their cells."""
        policy, critic = batch.policy, self._part == "critic"
        if self._column is not None and len(minibatch):
            cells = batch.cells(minibatch).ravel()
            yield self._column, cells, cells
            return
        for block in batch.blocks(minibatch):
            if not self._dense:
                x = (policy.critic_features if critic else policy.actor_features)(block)[0]
            elif critic:
                x = policy.critic_inputs(block)[0].flatten(1)
            else:
                x = policy.floats(block, "observation").flatten(1)
            yield x, np.arange(len(block.cells)), block.cells.numpy()


def _kinds(part: str) -> list[str]:
    return [kind for kind in METRICS if part in (kind, "both")]
