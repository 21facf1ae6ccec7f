"""PPO (Schulman et al. 2017), as IPPO and MAPPO (Yu et al. 2022) use it for several agents."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from marl.algorithms.learner import linear
from marl.algorithms.ppo import lag, late_rewards, leavers, losses
from marl.algorithms.ppo.batch import ActorOutput, Minibatch, TrainBatch
from marl.algorithms.ppo.parts import LearnerByParts, Metrics, Part, joined
from marl.algorithms.ppo.settings import PPOSettings
from marl.rollouts.rollout import Rollout


class PPOLearner(LearnerByParts):
    """Proximal policy optimisation, for each policy on its own moves.

    The methods follow Algorithm 1 of the paper: estimate the advantages A, and then for some epochs
    of minibatches, minimise the mean of (equation 9)

        L = -L_clip - entropy * S + value_weight * L_vf

    A subclass extends `rewards`, `prepare_batch`, `actor_loss`, `critic_loss` or `parameters`.
    Different policies, and a policy's actor and critic, may be trained at once on several threads.
    """

    settings: PPOSettings

    def learn(self, rollouts: Mapping[str, Rollout], progress: float) -> dict[str, float]:
        return self.for_each_part(self.optimize, self.batches(rollouts))

    def batches(self, rollouts: Mapping[str, Rollout]) -> dict[str, TrainBatch]:
        """Each policy's moves, with their values V, advantages A and targets V + A."""
        gamma, gae_lambda = self.settings.gamma, self.settings.gae_lambda
        batches = self.for_each_policy(self._batch, rollouts)
        advantages = {
            name: losses.advantages(
                rollout.rewards,
                batches[name].values,
                batches[name].next_values,
                gamma=gamma,
                gae_lambda=gae_lambda,
                **rollout.timing,
            )
            for name, rollout in rollouts.items()
        }
        advantages = leavers.carry_on(batches, advantages, self.run_spec.teams, gamma, gae_lambda)

        def add_targets(name: str, advantage: np.ndarray) -> TrainBatch:
            batch, normalizer = batches[name], self.policies[name].value_normalizer
            target = advantage + batch.values
            if batch.has_unit:
                normalizer.update(self.tensor(target[batch.rollout.acted]), self.total)
            batch.add(advantage=advantage, value=batch.values, target=target)
            for key in ("value", "target"):
                batch.columns[key] = normalizer.standardize(batch.columns[key])
            with lag.corrected(batch, self.lagging), late_rewards.refused(batch):
                self.prepare_batch(batch)
            return batch

        return self.for_each_policy(add_targets, advantages)

    def prepare_batch(self, batch: TrainBatch) -> None:
        """Add or change columns, once in an iteration and before any gradient step.

        The advantages are there already, and are standardised here. It is too late for `rewards`.
        """
        if self.settings.normalize_advantages:
            made = batch.made("advantage").double()
            sums = torch.stack([made.new_tensor(len(made)), made.sum(), made.square().sum()])
            advantage = batch.columns["advantage"]
            batch.columns["advantage"] = losses.standardized(advantage, *self.total(sums).tolist())

    def optimize(self, batch: TrainBatch, part: Part, rng: np.random.Generator) -> dict[str, float]:
        """Run every epoch for one part of a policy. The metrics are means over the last one."""
        settings, optimizer = self.settings, self.optimizers[batch.name, part]
        count = int(self.total(self.tensor(np.array(batch.count))))
        if not count:
            return {}
        lr = settings.lr * linear(1, settings.lr_end, self.progress)
        minibatches, norm, stopped = min(settings.minibatches, count), torch.zeros(()), False
        for _ in range(settings.epochs):
            seen: list[Metrics] = []
            for minibatch in batch.minibatches(minibatches, rng):
                # Of the mean of `actor_loss` and `critic_loss`, over all the learners' moves.
                seen.append(self.add_gradient(batch, part, minibatch, scale=minibatches / count))
                if stopped := part != "critic" and self._moved_too_far(seen[-1]):
                    optimizer.zero_grad()
                    break
                norm = optimizer.step(lr, settings.max_grad_norm)
            if stopped:
                break
        metrics = self._means(joined(seen))
        metrics["grad_norm" if part == "both" else f"{part}_grad_norm"] = float(norm)
        if part != "actor" and batch.count > 1:
            value, target = batch.made("value"), batch.made("target")
            metrics["explained_variance"] = losses.explained_variance(value, target)
            metrics["value"] = float(batch.policy.value_normalizer.restore(value.mean()))
        return {f"{batch.name}/{key}": value for key, value in metrics.items()} | {"lr": lr}

    def actor_loss(self, batch: Minibatch, output: ActorOutput) -> dict[str, Tensor]:
        """The actor's loss as named terms, [N] each, which are added up and logged.

        They are -L_clip, from the ratio r = pi(a | o) / pi_old(a | o), and the entropy S's bonus.
        """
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
        """The same for the critic's [N] values V, which are in the units of `batch["target"]`.

        L_vf is (V - target)^2. With `value_clip`, it is the larger of that and the same for a V
        that is held near V_old (Yu et al. 2022, appendix A).
        """
        settings = self.settings
        loss = losses.value_loss(values, batch["target"], settings.huber_delta)
        if settings.value_clip is not None:
            clipped = losses.clipped_values(values, batch["value"], settings.value_clip)
            loss = loss.maximum(losses.value_loss(clipped, batch["target"], settings.huber_delta))
        batch.log("value_loss", loss)
        return {"value_loss": settings.value_weight * loss}

    def _batch(self, name: str, rollout: Rollout) -> TrainBatch:
        policy, paid = self.policies[name], rollout.rewards[rollout.acted]
        has_unit = self.settings.normalize_values and policy.value_normalizer.start(
            paid, self.total
        )
        return TrainBatch(name, rollout, policy, self.settings.sequence_length, has_unit)

    def _moved_too_far(self, step: Metrics) -> bool:
        if self.settings.target_kl is None:
            return False
        # One of several learners may have no move in a minibatch.
        kl = losses.approximate_kl(step["log_ratio"] if step else self.tensor(np.zeros(0, "f4")))
        kl_sum, moves = self.total(torch.stack([kl.sum(), kl.new_tensor(len(kl))])).tolist()
        return kl_sum > self.settings.target_kl * moves

    def _means(self, metrics: Metrics) -> dict[str, float]:
        if (log_ratio := metrics.pop("log_ratio", None)) is not None:
            metrics["kl"] = losses.approximate_kl(log_ratio)
            metrics["clip_fraction"] = log_ratio.expm1().abs() > self.settings.clip
        return {key: float(values.sum()) / max(1, len(values)) for key, values in metrics.items()}
