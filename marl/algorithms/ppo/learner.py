"""PPO, with a critic on the agent's own observation (IPPO) or on the global state (MAPPO)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from marl.algorithms.learner import Learner, linear
from marl.algorithms.ppo import losses
from marl.algorithms.ppo.batch import ActorOutput, Minibatch, TrainBatch
from marl.algorithms.ppo.settings import PPOSettings
from marl.errors import UserError
from marl.models.policy import Policy
from marl.rollouts.rollout import Rollout

# What one optimiser trains. An actor and a critic with separate bodies never meet in a loss.
Part = Literal["actor", "critic", "both"]
CRITIC_PARAMETERS = ("critic.", "value_head.")
# The most that a move of a lagging batch is weighed by.
MOST_WEIGHT = 5.0
Grids = Sequence[np.ndarray]


class PPOLearner(Learner):
    """Proximal policy optimisation (Schulman et al. 2017), for each policy on its own moves.

    A subclass extends `actor_loss`, `critic_loss`, `prepare_batch` or `parameters`. Different
    policies, and a policy's actor and critic, may be trained at the same time on several threads.
    """

    settings: PPOSettings

    def prepare(self) -> None:
        self.optimizers = {
            (name, part): self.optimizer(f"{name}/{part}", self.parameters(name, part))
            for name, policy in self.policies.items()
            for part in _parts(policy)
        }

    def parameters(self, name: str, part: Part) -> dict[str, nn.Parameter]:
        """What the optimiser of a policy's "actor" or "critic" trains, or "both" if they share."""
        return {
            key: parameter
            for key, parameter in self.policies[name].named_parameters()
            if part == "both" or key.startswith(CRITIC_PARAMETERS) == (part == "critic")
        }

    def learn(self, rollouts: Mapping[str, Rollout], progress: float) -> dict[str, float]:
        batches = self.batches(rollouts)
        # The longest jobs go first, so that the cores finish together.
        order = sorted(self.optimizers, key=lambda job: -rollouts[job[0]].acted[0].size)
        jobs = [
            partial(self.optimize, batches[name], part, rng)
            for (name, part), rng in zip(order, self.rng.spawn(len(order)), strict=True)
        ]
        return {key: value for result in self.side_by_side(jobs) for key, value in result.items()}

    def batches(self, rollouts: Mapping[str, Rollout]) -> dict[str, TrainBatch]:
        """Each policy's moves, ready to be trained on."""
        settings = self.settings
        self._scaled = {name for name, rollout in rollouts.items() if self._has_unit(name, rollout)}
        jobs = [partial(self._valued, name, rollout) for name, rollout in rollouts.items()]
        with self.evaluating():
            batches, values, finals = zip(*self.side_by_side(jobs), strict=True)
        advantages = [
            losses.advantages(batch.rollout, value, final, settings.gamma, settings.gae_lambda)
            for batch, value, final in zip(batches, values, finals, strict=True)
        ]
        if any(rollout.inherits.any() for rollout in rollouts.values()):
            advantages = self._inherit(batches, values, finals, advantages)
        with self.evaluating():
            valued = zip(batches, values, advantages, strict=True)
            self.side_by_side([partial(self._finish, *one) for one in valued])
        return {batch.name: batch for batch in batches}

    def prepare_batch(self, batch: TrainBatch) -> None:
        """Add or change columns, once in an iteration and before any gradient step.

        The advantages are there already, and are standardised here.
        """
        if self.settings.normalize_advantages:
            advantage = batch.columns["advantage"]
            made = advantage[self.tensor(batch.acted)].double()
            sums = torch.stack([made.new_tensor(len(made)), made.sum(), made.square().sum()])
            batch.columns["advantage"] = losses.standardized(advantage, *self.total(sums).tolist())

    def actor_loss(self, batch: Minibatch, output: ActorOutput) -> dict[str, Tensor]:
        """The actor's loss as named terms, [N] each, which are added up and logged."""
        settings = self.settings
        log_ratio = output.distribution.log_prob(batch["action"]) - batch["log_prob"]
        if batch.weights is not None:
            # Padding has no action, and its ratio could overflow.
            log_ratio = log_ratio * batch.weights
        entropy = output.distribution.entropy()
        bonus = settings.entropy * linear(1, settings.entropy_end, self.progress)
        batch.log("entropy", entropy)
        batch.log("log_ratio", log_ratio)
        return {
            "policy_loss": losses.surrogate_loss(log_ratio, batch["advantage"], settings.clip),
            "entropy": -bonus * entropy,
        }

    def critic_loss(self, batch: Minibatch, values: Tensor) -> dict[str, Tensor]:
        """The same for the critic's [N] values, which are in the units of `batch["target"]`."""
        settings = self.settings
        loss = losses.value_loss(values, batch["target"], settings.huber_delta)
        if settings.value_clip is not None:
            clipped = losses.clipped_values(values, batch["value"], settings.value_clip)
            loss = loss.maximum(losses.value_loss(clipped, batch["target"], settings.huber_delta))
        batch.log("value_loss", loss)
        return {"value_loss": settings.value_weight * loss}

    def optimize(self, batch: TrainBatch, part: Part, rng: np.random.Generator) -> dict[str, float]:
        """Run every epoch for one part of a policy. The metrics are means over the last one."""
        settings, optimizer = self.settings, self.optimizers[batch.name, part]
        count = int(self.total(self.tensor(np.array(batch.count))))
        if not count:
            return {}
        lr = settings.lr * linear(1, settings.lr_end, self.progress)
        minibatches, norm, stopped = min(settings.minibatches, count), torch.zeros(()), False
        for _ in range(settings.epochs):
            seen: list[Minibatch] = []
            for blocks in batch.minibatches(minibatches, rng):
                # A step's loss is the mean over its moves, whichever blocks and learners hold them.
                step = [self._backward(block, part, minibatches / count) for block in blocks]
                seen += step
                if stopped := part != "critic" and self._moved_too_far(step):
                    optimizer.zero_grad()
                    break
                norm = optimizer.step(lr, settings.max_grad_norm)
            if stopped:
                break
        metrics = self._metrics(seen)
        metrics["grad_norm" if part == "both" else f"{part}_grad_norm"] = float(norm)
        if part != "actor" and batch.count > 1:
            made = [batch.columns[key][self.tensor(batch.acted)] for key in ("value", "target")]
            metrics["explained_variance"] = losses.explained_variance(*made)
        return {f"{batch.name}/{key}": value for key, value in metrics.items()} | {"lr": lr}

    def _has_unit(self, name: str, rollout: Rollout) -> bool:
        """Whether returns are standardised yet. That starts with the first rewards, at their size.

        Otherwise an untrained critic's noise would set the unit, and drown small rewards for good.
        """
        normalizer = self.policies[name].value_normalizer
        if normalizer.count or not self.settings.normalize_values:
            return self.settings.normalize_values
        paid = rollout.rewards[rollout.acted].astype(float)
        sums = self.total(self.tensor(np.array([np.count_nonzero(paid), np.square(paid).sum()])))
        if sums[0]:
            normalizer.variance.copy_(sums[1] / sums[0])
        return bool(sums[0])

    def _valued(self, name: str, rollout: Rollout) -> tuple[TrainBatch, np.ndarray, np.ndarray]:
        """A batch, with its critic's values of every step and of the truncations."""
        batch = TrainBatch(name, rollout, self.policies[name], self.settings.sequence_length)
        values, finals = _values(batch, finals=False), _values(batch, finals=True)
        return batch, values.reshape(rollout.acted.shape), finals

    def _inherit(
        self, batches: Sequence[TrainBatch], values: Grids, finals: Grids, advantages: Grids
    ) -> list[np.ndarray]:
        """Carry on the returns of agents that left, across all the policies of their team."""
        settings, rollouts = self.settings, [batch.rollout for batch in batches]
        each = map(losses.successors, rollouts, values, finals)
        grids = [
            np.concatenate(grid, axis=2)
            for grid in ([one.inherits for one in rollouts], *zip(*each, strict=True), advantages)
        ]
        agents = [agent for batch in batches for agent in batch.policy.policy_spec.agents]
        for team in self.run_spec.teams.values():
            own = np.isin(agents, team)
            inherits, survives, continues, following, advantage = (g[:, :, own] for g in grids)
            grids[-1][:, :, own] = losses.inherited_advantages(
                inherits,
                survives,
                continues,
                following,
                advantage,
                settings.gamma,
                settings.gae_lambda,
            )
        parts = np.split(grids[-1], np.cumsum([batch.agents for batch in batches])[:-1], axis=2)
        return [part * one.acted for part, one in zip(parts, rollouts, strict=True)]

    def _finish(self, batch: TrainBatch, values: np.ndarray, advantage: np.ndarray) -> None:
        columns, normalizer, target = (
            batch.columns,
            batch.policy.value_normalizer,
            advantage + values,
        )
        if batch.name in self._scaled:
            normalizer.update(self.tensor(target[batch.rollout.acted]), self.total)
        batch.add(advantage=advantage, value=values, target=target)
        columns |= {key: normalizer.standardize(columns[key]) for key in ("value", "target")}
        played = columns["log_prob"]
        if self.lagging:
            # The clip is centred on the policy as it is now, and each move is weighed by how much
            # likelier that makes it than the one that played (Hilton et al. 2022).
            columns["log_prob"] = batch.compute(Minibatch.log_prob)
        self.prepare_batch(batch)
        if self.lagging:
            weights = (columns["log_prob"] - played).exp().clamp(max=MOST_WEIGHT)
            columns["advantage"] = columns["advantage"] * weights

    def _backward(self, block: Minibatch, part: Part, scale: float) -> Minibatch:
        policy = block.policy
        terms: dict[str, Tensor] = {}
        if part != "critic":
            output = block.actor()
            terms |= self.actor_loss(block, output)
        if part != "actor":
            features = output.features if part == "both" else policy.critic_features(block)[0]
            terms |= self.critic_loss(block, policy.value_head(features).squeeze(1))
        for name, term in terms.items():
            if term.shape not in ((), block.cells.shape):
                raise UserError(
                    f"The loss term {name!r} has the shape {list(term.shape)}. Give one number for "
                    f"each of the {len(block.cells)} moves, and sum or average any other axis."
                )
        loss = reduce(torch.add, terms.values()).expand(block.cells.shape)
        ((loss if block.weights is None else loss * block.weights).sum() * scale).backward()
        block.finish(terms)
        return block

    def _moved_too_far(self, step: Iterable[Minibatch]) -> bool:
        if self.settings.target_kl is None:
            return False
        sums = torch.zeros(2, device=self.device)
        for block in step:
            kl = losses.approximate_kl(block.metrics["log_ratio"])
            sums += torch.stack([kl.sum(), kl.new_tensor(len(kl))])
        kl_sum, moves = self.total(sums).tolist()
        return kl_sum > self.settings.target_kl * moves

    def _metrics(self, blocks: Iterable[Minibatch]) -> dict[str, float]:
        seen: dict[str, list[Tensor]] = defaultdict(list)
        for block in blocks:
            for key, values in block.metrics.items():
                seen[key].append(values)
        every = {key: torch.cat(values) for key, values in seen.items()}
        if (log_ratio := every.pop("log_ratio", None)) is not None:
            every["kl"] = losses.approximate_kl(log_ratio)
            every["clip_fraction"] = log_ratio.expm1().abs() > self.settings.clip
        return {key: float(values.sum()) / max(1, len(values)) for key, values in every.items()}


def _parts(policy: Policy) -> tuple[Part, ...]:
    return ("both",) if policy.critic is None else ("actor", "critic")


@torch.no_grad()
def _values(batch: TrainBatch, finals: bool) -> np.ndarray:
    policy, columns = batch.policy, batch.finals[0] if finals else batch.columns
    values = policy.exploration.new_zeros(len(columns["observation"]))
    for block in batch.observations(finals):
        values[block.cells] = policy.value_head(policy.critic_features(block)[0]).squeeze(1)
    return policy.value_normalizer.restore(values).cpu().numpy()
