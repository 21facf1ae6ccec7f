"""The Learner that keeps replay buffers and target networks."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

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
from marl.algorithms.replay.sequences import Sequencer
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

    Attributes:
        recurrent: Its policies have a memory, so they are trained on sequences.
        scales: For each group, what multiplies its agents' rewards in this iteration.
    """

    settings: ReplaySettings

    def gradient_step(self, batches: Mapping[str, ReplayBatch], lr: float) -> dict[str, Tensor]:
        """Take one gradient step from a batch of each group that has moved. Gives metrics."""
        raise NotImplementedError

    def exploration(self, progress: float) -> float:
        """The policies' `exploration` when a fraction `progress` of the run has passed."""
        raise NotImplementedError

    def make_buffers(self, groups: Mapping[str, ReplayGroup], look_ahead: int = 1) -> None:
        """Without memory, sequences are as long as a target may `look_ahead`."""
        size = buffer_size(self.run_spec, groups.values())
        self.groups = groups
        self.buffers = {
            name: ReplayBuffer(
                group.layout(self.run_spec), size * group.rows_per_step(self.run_spec)
            )
            for name, group in groups.items()
        }
        self._units: RewardUnits | None = None
        if self.settings.reward_scale == "auto":
            self._units = self.keep("reward_units", RewardUnits(self.run_spec, groups.values()))
        self.recurrent = any(policy.memory_size for policy in self.policies.values())
        length = self.settings.sequence_length if self.recurrent else look_ahead
        self._sequencers = {name: Sequencer(one, length) for name, one in self.buffers.items()}
        self._collected, self._lost_replay = 0, False
        self._pairs: list[tuple[nn.Module, nn.Module]] = []
        self._observed = sum(
            len(policy_spec.agents) * math.prod(policy_spec.observation.shape)
            for policy_spec in self.run_spec.policy_specs.values()
        )

    def target_of(self, name: str, network: Network) -> Network:
        """A copy of a network that goes into checkpoints, and follows it for each gradient step:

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
            large = self._observed * self.steps_in_batch() > WORTH_THREADS
            torch.set_num_threads(self.run_spec.threads if large else 1)
            self._followers = [
                [value.data for pair in self._pairs for value in pair[side].parameters()]
                for side in (0, 1)
            ]
            for batches in self.batches(ready):
                for key, value in self.gradient_step(batches, lr).items():
                    seen[key].append(value.detach())
                for batch in batches.values():
                    batch.require_same_rewards()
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

    def batches(self, names: Sequence[str]) -> Iterator[dict[str, ReplayBatch]]:
        """These groups' batches for each of an iteration's gradient steps, as it comes."""
        for _ in range(self.settings.updates):
            yield {name: self.draw(name) for name in names}
            self.follow(1)

    def draw(self, name: str) -> ReplayBatch:
        return self.batch(name, *self.buffers[name].draw(self.moves_in_batch(name), self.rng))

    def steps_in_batch(self) -> int:
        return self.settings.batch_size

    def moves_in_batch(self, name: str) -> int:
        return self.steps_in_batch() * self.groups[name].rows_per_step(self.run_spec)

    def batch(self, name: str, rows: np.ndarray, real: np.ndarray) -> ReplayBatch:
        """Some of a group's sequences, without the steps that are padding in all of them."""
        policies = {policy: self.policies[policy] for policy in self.groups[name].places}
        steps = int(real.any(1).sum())
        sequences, gamma = (rows[: steps + 1], real[:steps]), self.settings.gamma
        return ReplayBatch(name, self.buffers[name], *sequences, policies, gamma, self.scales[name])

    def follow(self, steps: int) -> None:
        """Move the target networks as far as they go in so many gradient steps."""
        targets, sources = self._followers
        torch._foreach_lerp_(targets, sources, 1 - (1 - self.settings.tau) ** steps)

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
        self._lost_replay = bool(self.replay_state())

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
        self.scales = {name: self._scale(group) for name, group in self.groups.items()}
        self._tell_units()
        for name, group in self.groups.items():
            self._sequencers[name].add(rows_of(group, rollouts))
        self._collected += (
            self.run_spec.rollout_length * next(iter(rollouts.values())).acted.shape[1]
        )

    def _scale(self, group: ReplayGroup) -> np.ndarray:
        if self._units:
            return self._units.scales(group).astype(np.float32)
        width = 1 if group.per_agent else len(group.agents)
        return np.full(width, self.settings.reward_scale, np.float32)

    def _tell_units(self) -> None:
        """A Q network takes its unit along, so that a player can give its values in the game's."""
        for name, policy in self.policies.items():
            if policy.policy_spec.head == "q":
                groups = (key for key, group in self.groups.items() if name in group.places)
                scales = {float(scale) for key in groups for scale in self.scales[key]}
                policy.value_unit.fill_(1 / scales.pop() if len(scales) == 1 else 0)

    def _explore(self, amount: float) -> None:
        for policy in self.policies.values():
            policy.exploration.fill_(amount)


def mean_terms(owner: str, terms: Mapping[str, Tensor], weights: Tensor) -> dict[str, Tensor]:
    """A loss's terms as their means over a batch's moves, by the names that are logged."""
    check_terms(terms, len(weights))
    return {f"{owner}/{k}": torch.dot(v.expand_as(weights), weights) for k, v in terms.items()}
