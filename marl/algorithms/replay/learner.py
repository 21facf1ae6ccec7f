"""The Learner that keeps replay buffers and target networks."""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from marl.algorithms.learner import Learner, linear
from marl.algorithms.loss_terms import check_terms
from marl.algorithms.replay.batch import ReplayBatch
from marl.algorithms.replay.buffer import ReplayBuffer
from marl.algorithms.replay.group import ReplayGroup
from marl.algorithms.replay.reward_units import RewardUnits
from marl.algorithms.replay.rows import rows_of
from marl.algorithms.replay.settings import ReplaySettings
from marl.algorithms.replay.sizes import buffer_size
from marl.errors import notice
from marl.models.weights import Arrays
from marl.rollouts.rollout import Rollout

Network = TypeVar("Network", bound=nn.Module)
# With fewer observed numbers than this in a batch, more threads only add to each operation's cost.
WORTH_THREADS = 100_000


class ReplayLearner(Learner):
    """A learner that draws its batches from replay, and keeps target networks.

    A subclass calls `make_buffers` in `prepare`, and gives `gradient_step` and `exploration`.
    """

    settings: ReplaySettings

    def gradient_step(self, batches: Mapping[str, ReplayBatch], lr: float) -> dict[str, Tensor]:
        """Take one gradient step from a batch of each group that has moved. Gives metrics."""
        raise NotImplementedError

    def exploration(self, progress: float) -> float:
        """The policies' `exploration` when a fraction `progress` of the run has passed."""
        raise NotImplementedError

    def make_buffers(self, groups: Mapping[str, ReplayGroup], n_step: int = 1) -> None:
        size = buffer_size(self.run_spec, groups.values())
        self.groups, self._n_step = groups, n_step
        self.buffers = {
            name: ReplayBuffer(
                group.layout(self.run_spec), size * group.rows_per_step(self.run_spec)
            )
            for name, group in groups.items()
        }
        self._units: RewardUnits | None = None
        if self.settings.reward_scale == "auto":
            self._units = self.keep("reward_units", RewardUnits(self.run_spec, groups.values()))
        recurrent = any(policy.memory_size for policy in self.policies.values())
        self._length = self.settings.sequence_length if recurrent else 1
        self._drawn_length = self._length if recurrent else n_step
        self._collected, self._lost_replay = 0, False
        self._pairs: list[tuple[nn.Module, nn.Module]] = []
        seen = sum(
            len(policy_spec.agents) * math.prod(policy_spec.observation.shape)
            for policy_spec in self.run_spec.policy_specs.values()
        )
        self._threads = (
            self.run_spec.threads if seen * self.settings.batch_size > WORTH_THREADS else 1
        )

    def target_of(self, name: str, network: Network) -> Network:
        """A copy of a network that goes into checkpoints, and follows it after each gradient step:

        theta_target += tau * (theta - theta_target)
        """
        target = self.keep(f"target/{name}", copy.deepcopy(network).requires_grad_(False).eval())
        self._pairs.append((target, network))
        return target

    def learn(self, rollouts: Mapping[str, Rollout], progress: float) -> dict[str, float]:
        settings = self.settings
        self._remember(rollouts)
        lr = settings.lr * linear(1, settings.lr_end, progress)
        ready = [name for name, buffer in self.buffers.items() if buffer]
        seen: dict[str, list[Tensor]] = defaultdict(list)
        if ready and self._collected >= settings.warmup_env_steps:
            torch.set_num_threads(self._threads)
            targets = [value.data for target, _ in self._pairs for value in target.parameters()]
            sources = [value.data for _, source in self._pairs for value in source.parameters()]
            for _ in range(settings.updates):
                batches = {name: self.draw(name) for name in ready}
                for key, value in self.gradient_step(batches, lr).items():
                    seen[key].append(value.detach())
                torch._foreach_lerp_(targets, sources, settings.tau)
            # A target is never in training mode, so it takes running statistics from its network.
            for target, source in self._pairs:
                for old, new in zip(target.buffers(), source.buffers(), strict=True):
                    old.copy_(new)
        metrics = {key: float(torch.stack(values).mean()) for key, values in seen.items()}
        if exploration := self.exploration(progress):
            metrics["exploration"] = exploration
        self._explore(exploration)
        moves = {f"{name}/replay_size": float(one.moves) for name, one in self.buffers.items()}
        return metrics | moves | {"lr": lr}

    def draw(self, name: str) -> ReplayBatch:
        group, buffer = self.groups[name], self.buffers[name]
        moves = self.settings.batch_size * group.rows_per_step(self.run_spec)
        policies = {policy: self.policies[policy] for policy in group.places}
        rows, real = buffer.draw(moves, self._drawn_length, self.rng)
        scale: Any = self._units.scales(group) if self._units else self.settings.reward_scale
        return ReplayBatch(name, buffer, rows, real, policies, self.settings, self._n_step, scale)

    def load_weights(self, weights: Mapping[str, Arrays]) -> None:
        super().load_weights(weights)
        self._explore(self.exploration(0))
        for target, network in self._pairs:
            target.load_state_dict(network.state_dict())

    def training_state(self) -> Arrays:
        # `load_weights` cannot tell resuming from a warm start, which explores afresh.
        exploration = next(iter(self.policies.values())).exploration
        return super().training_state() | {"exploration": np.array(float(exploration))}

    def load_training_state(self, state: Arrays) -> None:
        super().load_training_state(state)
        self._explore(float(state["exploration"]))
        self._lost_replay = True

    def replay_state(self) -> Arrays:
        return {"env_steps": np.array(self._collected)} | {
            f"{name}/{key}": array
            for name, buffer in self.buffers.items()
            for key, array in buffer.arrays().items()
        }

    def load_replay_state(self, state: Arrays) -> None:
        for name, buffer in self.buffers.items():
            buffer.load_arrays({key: state[f"{name}/{key}"] for key in buffer.arrays()})
        self._collected, self._lost_replay = int(state["env_steps"]), False

    def _remember(self, rollouts: Mapping[str, Rollout]) -> None:
        if self._lost_replay:
            self._lost_replay = False
            notice(
                "The replay buffer was not saved (checkpoints.replay=false), so updates wait until "
                f"it holds {self.settings.warmup_env_steps:,} new env steps."
            )
        if self._units:
            self._units.update(rollouts)
        for name, group in self.groups.items():
            self.buffers[name].add(rows_of(group, rollouts, self._length))
        self._collected += (
            self.run_spec.rollout_length * next(iter(rollouts.values())).acted.shape[1]
        )

    def _explore(self, amount: float) -> None:
        for policy in self.policies.values():
            policy.exploration.fill_(amount)


def mean_terms(owner: str, terms: Mapping[str, Tensor], weights: Tensor) -> dict[str, Tensor]:
    """A loss's terms as their means over a batch's moves, by the names that are logged."""
    check_terms(terms, len(weights))
    return {f"{owner}/{k}": torch.dot(v.expand_as(weights), weights) for k, v in terms.items()}
