"""Q-learning for each agent (IQL), or for each team through a sum (VDN) or a mixer (QMIX)."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor, nn

from marl.algorithms import speed
from marl.algorithms.learner import linear
from marl.algorithms.q_learning import fused
from marl.algorithms.q_learning.heirs import LearnerWithHeirs
from marl.algorithms.q_learning.mixer import Mixer, mix, mixed_teams
from marl.algorithms.q_learning.settings import QMIXSettings, QSettings
from marl.algorithms.replay.batch import ReplayBatch
from marl.algorithms.replay.buffer import Sequences
from marl.algorithms.replay.group import by_policy, by_team
from marl.algorithms.replay.learner import mean_terms
from marl.algorithms.replay.losses import greedy_values, move_weights, td_loss, td_returns

# A round has at most so many gradient steps, and their `tau`s add up to at most so much.
ROUND_STEPS, ROUND_TAU = 64, 0.5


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

        L = (Q_tot(o, u, s) - y_tot)^2,  y_tot = r + gamma * V'
        V' = max_u' Q_tot_target(o', u', s')

    With `td_lambda` or `n_step`, y_tot looks further ahead, as `td_returns` says.

    A subclass extends `loss`.
    """

    settings: QSettings
    make_groups = staticmethod(by_policy)

    def prepare(self) -> None:
        settings = self.settings
        looks_ahead = settings.td_lambda > 0 or settings.n_step > 1
        length = max(settings.sequence_length, settings.n_step) if looks_ahead else 1
        self.make_buffers(self.make_groups(self.run_spec), length)
        self._fused: dict[str, fused.FusedGroup] = {}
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
            if list(network.parameters())
        }

    def make_mixers(self) -> dict[str, nn.Module]:
        """By group. A group without one adds up its agents' values."""
        return {}

    def exploration(self, progress: float) -> float:
        settings = self.settings
        passed = progress / settings.exploration_fraction
        return linear(settings.epsilon_start, settings.epsilon_end, passed)

    def batches(self, names: Sequence[str]) -> Iterator[dict[str, ReplayBatch]]:
        """Drawn in rounds, in each of which the target networks stand still."""
        settings = self.settings
        longest = max(1, min(ROUND_STEPS, int(ROUND_TAU / settings.tau)))
        rounds = math.ceil(settings.updates / longest)
        for steps in map(len, np.array_split(range(settings.updates), rounds)):
            drawn = {
                name: self.buffers[name].draw(steps * self.moves_in_batch(name), self.rng, steps)
                for name in names
            }
            yield from self.round(drawn, steps)
            self.follow(steps)

    def round(self, drawn: Mapping[str, Sequences], steps: int) -> Iterator[dict[str, ReplayBatch]]:
        """Each group's sequences with their targets, dealt out to so many gradient steps.

        The targets of a round are computed at once (Daley and Amato 2019). That is faster, and
        without memory a batch can then hold moves from as many sequences as it likes.
        """
        with torch.no_grad(), self.evaluating():
            dealt = {name: self._deal(name, *sequences, steps) for name, sequences in drawn.items()}
        self._fused = self._fuse()
        while any(dealt.values()):
            yield {name: batches.pop() for name, batches in dealt.items() if batches}

    def gradient_step(self, batches: Mapping[str, ReplayBatch], lr: float) -> dict[str, Tensor]:
        """Descend the mean of `loss` over each batch, for what `evaluate` finds."""
        metrics: dict[str, Tensor] = {}
        for name, batch in batches.items():
            if name in self._fused:
                loss, value = map(torch.scalar_tensor, self._fused[name].backward(batch))
                metrics[f"{name}/value_loss"] = loss
            else:
                output, weights = self.evaluate(batch), move_weights(batch.present)
                terms = mean_terms(name, self.loss(batch, output), weights)
                reduce(torch.add, terms.values()).backward()
                metrics, value = metrics | terms, torch.dot(output.value.detach(), weights)
            metrics[f"{name}/value"] = value / float(batch.scale[0])
        for name in self.optimizers:
            metrics[f"{name}_grad_norm"] = self._descend(name, lr)
        return metrics

    def evaluate(self, batch: ReplayBatch) -> QOutput:
        """Q_tot of the moves that were made."""
        q_values, chosen = {}, []
        for name, actions in batch.actions.items():
            q = batch.outputs(name, self.policies[name])
            q_values[name] = q.unflatten(0, (batch.size, -1))
            chosen.append(q.gather(1, actions))
        q_chosen, mixer = batch.by_agent(chosen) * batch.present, self.mixers.get(batch.name)
        q_tot = q_chosen.sum(1) if mixer is None else mix(mixer, q_chosen, batch.state)
        return QOutput(q_values, q_chosen, q_tot, batch.target)

    def future(self, batch: ReplayBatch) -> Tensor:
        """[N]: V' for each move. Mixing is monotonic, so each agent takes its maximum alone."""
        greedy = []
        for name in self.groups[batch.name].places:
            values = preferences = batch.next_outputs(name, self.targets[name])
            if self.settings.double_q:
                preferences = batch.next_outputs(name, self.policies[name])
            greedy.append(greedy_values(values, preferences, batch.next_legal(name)))
        q_next = batch.by_agent(greedy) * batch.next_present
        if (mixer := self.target_mixers.get(batch.name)) is not None:
            if isinstance(trained := self.mixers[batch.name], Mixer):
                trained.center(q_next, batch.next_present, batch.next_state)
            return mix(mixer, q_next, batch.next_state) * batch.next_present.amax(1)
        if self.groups[batch.name].per_agent and self.run_spec.shares_rewards:
            return q_next.sum(1) + self.heirs_values(batch)
        return q_next.sum(1)

    def loss(self, batch: ReplayBatch, output: QOutput) -> dict[str, Tensor]:
        """The loss as named terms, [N] each, which are added up and logged."""
        return {"value_loss": td_loss(output.value, output.target)}

    def _descend(self, optimizer: str, lr: float) -> Tensor:
        return self.optimizers[optimizer].step(lr, self.settings.max_grad_norm)

    def _fuse(self) -> dict[str, fused.FusedGroup]:
        hooks = self.gradient_step, self.evaluate, self.loss
        if not all(speed.is_own(hook, f"{__name__}.IQLLearner") for hook in hooks):
            return {}
        for optimizer in self.optimizers.values():
            optimizer.reclaim()
        networks = {
            name: ({one: self.policies[one] for one in group.places}, self.mixers.get(name))
            for name, group in self.groups.items()
        }
        return {
            name: fused.FusedGroup(*own) for name, own in networks.items() if fused.applies(*own)
        }

    def _deal(self, name: str, rows: np.ndarray, real: np.ndarray, steps: int) -> list[ReplayBatch]:
        """Up to `steps` batches, which hold each of the moves once."""
        settings, group = self.settings, self.groups[name]
        # What is shuffled, and its moves' places in `real`: a sequence, or without memory a move.
        cells: np.ndarray = np.arange(real.size).reshape(real.shape)
        if self.recurrent:
            unit_rows, unit_real = rows, real
        else:
            cells = cells[real][None]
            unit_rows, unit_real = np.stack([rows[:-1][real], rows[1:][real]]), real[real][None]

        def parts(units: np.ndarray, count: int) -> Iterator[tuple[ReplayBatch, np.ndarray]]:
            for part in np.array_split(units, min(count, len(units))):
                batch = self.batch(name, unit_rows[:, part], unit_real[:, part])
                yield batch, cells[:, part].ravel()[: batch.size]

        rewards, futures = np.zeros((2, real.size), np.float32)
        most = min(speed.block_rows(self.policies[policy]) for policy in group.places)
        blocks = math.ceil(cells.size * (1 if group.per_agent else len(group.agents)) / most)
        for batch, own in parts(np.arange(cells.shape[1]), min(blocks, steps)):
            # The mean over all the agents, present or not, adds up to the team's return.
            rewards[own] = batch.rewards.mean(1).cpu().numpy()
            futures[own] = self.future(batch).cpu().numpy()
        returns = td_returns(
            rewards.reshape(real.shape),
            futures.reshape(real.shape),
            real,
            settings.gamma,
            settings.td_lambda,
            settings.n_step,
        )
        batches = []
        for batch, own in parts(self.rng.permutation(cells.shape[1]), steps):
            batch.target = self.tensor(returns.take(own))
            batches.append(batch)
        return batches


class VDNLearner(IQLLearner):
    """VDN (Sunehag et al. 2018): Q_tot is the sum of the agents' values."""

    make_groups = staticmethod(by_team)


class QMIXLearner(VDNLearner):
    """QMIX (Rashid et al. 2018): Q_tot is a `Mixer`'s monotonic mix of the agents' values."""

    settings: QMIXSettings

    def make_mixer(self, agents: int, state_shape: tuple[int, ...]) -> nn.Module:
        """One team's: from values [N, agents] and states [N, *state_shape] to Q_tot [N].

        Q_tot must never fall as an agent's value rises.
        """
        return Mixer(next(iter(self.policies.values())).policy_spec, agents, self.settings)

    def make_mixers(self) -> dict[str, nn.Module]:
        state = next(iter(self.policies.values())).policy_spec.state
        assert state is not None
        sizes = mixed_teams(self.run_spec).items()
        return {team: self.make_mixer(agents, state.network_shape) for team, agents in sizes}

    def _descend(self, optimizer: str, lr: float) -> Tensor:
        if optimizer.endswith("/mixer"):
            lr *= self.settings.mixer_lr
        return super()._descend(optimizer, lr)
