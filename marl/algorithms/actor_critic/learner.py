"""Actors that climb a central critic. MADDPG and MASAC differ in how they choose."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor, nn

from marl.algorithms.actor_critic.critic import critic_teams, critics_for
from marl.algorithms.actor_critic.gumbel import one_hot
from marl.algorithms.actor_critic.settings import ActorCriticSettings
from marl.algorithms.replay.batch import ReplayBatch
from marl.algorithms.replay.group import everyone
from marl.algorithms.replay.learner import ReplayLearner, mean_terms
from marl.algorithms.replay.losses import move_weights, td_loss, td_target, team_mean

EVERYONE = "all"
# One policy's actions [K, action_width], and what each costs on top of its value [K].
Choice = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class CriticOutput:
    """A team's `values` [its critics, N] of a batch's moves, and their `target` [N]."""

    team: str
    values: Tensor
    target: Tensor


@dataclass(frozen=True)
class TeamChoice:
    """What a team would now do at a batch's N moves.

    Attributes:
        actions: [N, the numbers of all its agents' actions], one-hot or in [-1, 1], and 0 for the
            absent.
        value: [N], by its critics.
        cost: [N], MADDPG's saturation penalty or MASAC's entropy term.
    """

    team: str
    actions: Tensor
    value: Tensor
    cost: Tensor


class ActorCriticLearner(ReplayLearner):
    """What MADDPG and MASAC share. A subclass of either extends `actor_loss` or `critic_loss`.

    A team here is whoever has one critic: under `env.reward=own`, each agent alone, as in Lowe et
    al. 2017. Its reward and its costs are means over all its agents, with 0 for the absent.

    Attributes:
        critics_per_team: The least of them is a team's value.
    """

    settings: ActorCriticSettings
    critics_per_team: int

    def choose(self, name: str, outputs: Tensor, legal: Tensor | None) -> Choice:
        """What the policy `name` would now do, from its action head's outputs, with gradients."""
        raise NotImplementedError

    def choose_next(self, name: str, batch: ReplayBatch) -> Choice:
        """What it is taken to do after each move, for the critic's target."""
        raise NotImplementedError

    def prepare(self) -> None:
        group = everyone(self.run_spec)
        self.make_buffers({EVERYONE: group})
        policy_specs = self.run_spec.policy_specs
        sizes = [policy_specs[name].action_width for name, own in group.places.items() for _ in own]
        # Which agent each number of a joint action belongs to, and which agents each team has.
        self._owners = self.tensor(np.repeat(np.arange(len(sizes)), sizes))
        teams = critic_teams(self.run_spec)
        self._firsts = {team: group.agents.index(agents[0]) for team, agents in teams.items()}
        self.members = {
            team: self.tensor(np.isin(group.agents, agents).astype(np.float32))
            for team, agents in teams.items()
        }
        self.critics, self.target_critics, self._critic_optimizers = {}, {}, {}
        for team, critics in critics_for(self.run_spec, self.critics_per_team).items():
            self.critics[team] = self.keep(f"critic/{team}", critics)
            self.target_critics[team] = self.target_of(f"critic/{team}", critics)
            parameters = dict(critics.named_parameters())
            self._critic_optimizers[team] = self.optimizer(f"{team}/critic", parameters)
        self._actor_optimizers = {
            name: self.optimizer(f"{name}/actor", dict(policy.named_parameters()))
            for name, policy in self.policies.items()
        }
        self._actors = [value for one in self.policies.values() for value in one.parameters()]
        self._saturations: dict[str, Tensor] = {}

    def gradient_step(self, batches: Mapping[str, ReplayBatch], lr: float) -> dict[str, Tensor]:
        batch, clip = batches[EVERYONE], self.settings.max_grad_norm
        metrics: dict[str, Tensor] = {}
        weights = {t: move_weights(batch.present * m) for t, m in self.members.items()}
        for judged in self.evaluate_critics(batch):
            team = judged.team
            terms = mean_terms(team, self.critic_loss(batch, judged), weights[team])
            reduce(torch.add, terms.values()).backward()
            value = torch.dot(judged.values[0].detach(), weights[team])
            metrics |= terms | {f"{team}/value": value / float(batch.scale[self._firsts[team]])}
            metrics[f"{team}/critic_grad_norm"] = self._critic_optimizers[team].step(lr, clip)
        terms = {}
        for chosen in self.evaluate_actors(batch):
            terms |= mean_terms(chosen.team, self.actor_loss(batch, chosen), weights[chosen.team])
        reduce(torch.add, terms.values()).backward(inputs=self._actors)
        for name, optimizer in self._actor_optimizers.items():
            metrics[f"{name}/actor_grad_norm"] = optimizer.step(lr, clip)
        return metrics | terms | self._saturations

    def evaluate_critics(self, batch: ReplayBatch) -> list[CriticOutput]:
        """Each team's values of what was played, and their target (Lowe et al. 2017, equation 6).

        y = r + gamma * (Q_target(s', a'_1, ..., a'_n) - cost), with each a' from `choose_next`
        """
        with torch.no_grad():
            actions, costs = _joined(batch, [self.choose_next(one, batch) for one in batch.actions])
        following = self._joint(actions, batch.next_present)
        played = self._joint(self._played(batch), batch.present)
        outputs = []
        for team, members in self.members.items():
            future = _least(self.target_critics[team], batch.next_state, following)
            future = future - team_mean(costs * batch.next_present, members)
            reward = team_mean(batch.rewards, members)
            goes_on = (batch.next_present * members).amax(1)
            target = td_target(reward, batch.discount, future, goes_on)
            values = torch.stack([critic(batch.state, played) for critic in self.critics[team]])
            outputs.append(CriticOutput(team, values, target))
        return outputs

    def critic_loss(self, batch: ReplayBatch, output: CriticOutput) -> dict[str, Tensor]:
        """A team's critics' loss as named terms, [N] each, which are added up and logged."""
        return {"value_loss": td_loss(output.values, output.target)}

    def evaluate_actors(self, batch: ReplayBatch) -> list[TeamChoice]:
        """Each team's value when its agents choose anew, and all others do as they did."""
        choices = []
        for name in batch.actions:
            raw = batch.outputs(name, self.policies[name])
            self._saturations[f"{name}/saturation"] = raw.detach().abs().mean()
            choices.append(self.choose(name, raw, batch.legal(name)))
        (actions, costs), played = _joined(batch, choices), self._played(batch)
        outputs = []
        for team, members in self.members.items():
            own = members[self._owners] > 0
            joint = self._joint(torch.where(own, actions, played), batch.present)
            value = _least(self.critics[team], batch.state, joint)
            cost = team_mean(costs * batch.present, members)
            outputs.append(TeamChoice(team, joint[:, : len(own)][:, own], value, cost))
        return outputs

    def actor_loss(self, batch: ReplayBatch, output: TeamChoice) -> dict[str, Tensor]:
        """The same for a team's actors."""
        return {"policy_loss": output.cost - output.value}

    def _played(self, batch: ReplayBatch) -> Tensor:
        parts = []
        for name, actions in batch.actions.items():
            choices = self.policies[name].policy_spec.choices
            parts.append(one_hot(actions, choices) if choices else actions)
        return batch.by_agent(parts)

    def _joint(self, actions: Tensor, present: Tensor) -> Tensor:
        """What a critic is told: the actions of those present, and who they are."""
        return torch.cat([actions * present.index_select(1, self._owners), present], dim=1)


def _joined(batch: ReplayBatch, choices: list[Choice]) -> Choice:
    return batch.by_agent([one[0] for one in choices]), batch.by_agent([one[1] for one in choices])


def _least(critics: nn.ModuleList, state: Tensor, actions: Tensor) -> Tensor:
    return reduce(torch.minimum, (critic(state, actions) for critic in critics))
