"""Our policies with the interfaces that RLlib's own learners and runner call."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.dqn.dqn_learner import QF_NEXT_PREDS, QF_PREDS, QF_TARGET_NEXT_PREDS
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import TorchMultiCategorical
from ray.rllib.core.learner.utils import make_target_network
from ray.rllib.core.rl_module.apis import (
    TARGET_NETWORK_ACTION_DIST_INPUTS,
    QNetAPI,
    TargetNetworkAPI,
    ValueFunctionAPI,
)
from torch import Tensor

from marl.models.policy import Policy
from marl.rllib.module import PolicyModule
from marl.rllib.stock.configs import SEQUENCE_LENGTH

Batch = Mapping[str, Any]


def _features(policy: Policy, batch: Batch, critic: bool = False) -> tuple[Tensor, Tensor | None]:
    """One body's features, and the memory after it. With a memory, a batch is [sequence, step]."""
    run = policy.critic_features if critic else policy.actor_features
    inputs = policy.normalize({"observation": batch[Columns.OBS]})
    if not policy.memory_size:
        return run(inputs)
    own: Any = (policy.critic if critic and policy.critic else policy.actor).memory
    memory, steps = batch[Columns.STATE_IN]["memory"], []
    for observation in inputs["observation"].unbind(1):
        features, written = run({"observation": observation, "memory": memory})
        memory = memory.slice_scatter(written, 1, own.start, own.stop)
        steps.append(features)
    return torch.stack(steps, 1), memory


def _logits(policy: Policy, features: Tensor) -> Tensor:
    """The inputs of RLlib's distributions.

    They raise on NaN, and APPO then waits for ever for its learner's thread. So they are kept
    valid here, and a diverged run is stopped by the norm of its weights.
    """
    outputs = policy.action_head(features)
    if not policy.policy_spec.choices:
        outputs = torch.cat([outputs, policy.log_std.clamp(-20, 20).expand_as(outputs)], -1)
    return outputs.nan_to_num()


class _WithTarget(PolicyModule, TargetNetworkAPI):
    target: Policy

    def make_target_networks(self) -> None:
        self.target = make_target_network(self.policy)

    def get_target_network_pairs(self) -> list[tuple[Policy, Policy]]:
        return [(self.policy, self.target)]


class ActorCriticModule(_WithTarget, ValueFunctionAPI):
    """For PPO and APPO."""

    _unit = 1.0

    def learn_in(self, unit: float) -> None:
        """RLlib gets rewards divided by `unit`. The policy's values stay in the game's own."""
        self._unit, normalizer = unit, self.policy.value_normalizer
        if not normalizer.count:
            normalizer.variance.fill_(unit**2)

    def setup(self) -> None:
        super().setup()
        self.model_config["max_seq_len"] = SEQUENCE_LENGTH
        if len(choices := self.policy.policy_spec.choices) > 1:
            self.action_dist_cls = TorchMultiCategorical.get_partial_dist_cls(
                input_lens=list(choices)
            )

    def get_initial_state(self) -> Any:
        size = self.policy.memory_size
        return {"memory": np.zeros(size, np.float32)} if size else {}

    def _forward(self, batch: Batch, **kwargs: Any) -> dict[str, Any]:
        features, memory = _features(self.policy, batch)
        result: dict[str, Any] = {Columns.ACTION_DIST_INPUTS: _logits(self.policy, features)}
        if memory is not None:
            if self.policy.critic is not None:
                written = {**batch, Columns.STATE_IN: {"memory": memory}}
                _, memory = _features(self.policy, written, critic=True)
            result[Columns.STATE_OUT] = {"memory": memory}
        return result

    def _forward_train(self, batch: Batch, **kwargs: Any) -> dict[str, Any]:
        features, _ = _features(self.policy, batch)
        shared = {Columns.EMBEDDINGS: features} if self.policy.critic is None else {}
        return {Columns.ACTION_DIST_INPUTS: _logits(self.policy, features)} | shared

    def compute_values(self, batch: Batch, embeddings: Tensor | None = None) -> Tensor:
        policy = self.policy
        features = _features(policy, batch, critic=True)[0] if embeddings is None else embeddings
        # The two cancel, unless a warm start brought a critic of standardised returns.
        return policy.value_normalizer.restore(policy.value_head(features).squeeze(-1)) / self._unit

    def forward_target(self, batch: Batch) -> dict[str, Tensor]:
        features, _ = _features(self.target, batch)
        return {TARGET_NETWORK_ACTION_DIST_INPUTS: _logits(self.target, features)}


class QModule(_WithTarget, QNetAPI):
    """For DQN."""

    def learn_in(self, unit: float) -> None:
        self.policy.value_unit.fill_(unit)

    def compute_q_values(self, batch: Batch) -> dict[str, Tensor]:
        return {QF_PREDS: self.policy.action_head(_features(self.policy, batch)[0])}

    def forward_target(self, batch: Batch) -> dict[str, Tensor]:
        return {QF_PREDS: self.target.action_head(_features(self.target, batch)[0])}

    def _forward(self, batch: Batch, **kwargs: Any) -> dict[str, Tensor]:
        values = self.compute_q_values(batch)[QF_PREDS]
        greedy = values.argmax(1)
        exploring = torch.rand_like(values[:, 0]) < self.policy.exploration
        return {
            Columns.ACTIONS: torch.randint_like(greedy, values.shape[1]).where(exploring, greedy)
        }

    def _forward_train(self, batch: Batch, **kwargs: Any) -> dict[str, Tensor]:
        following = {Columns.OBS: batch[Columns.NEXT_OBS]}
        with torch.no_grad():
            ahead = {
                QF_NEXT_PREDS: self.compute_q_values(following)[QF_PREDS],
                QF_TARGET_NEXT_PREDS: self.forward_target(following)[QF_PREDS],
            }
        return self.compute_q_values(batch) | ahead
