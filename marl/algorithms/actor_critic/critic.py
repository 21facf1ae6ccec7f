"""An agent's or a team's value of everyone's actions in a state."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from marl.algorithms.replay.state_encoder import state_encoder
from marl.models.encoders import Mlp, orthogonal
from marl.models.spec import PolicySpec
from marl.run_spec import RunSpec


class Critic(nn.Module):
    """A central Q-function. With model=attention, the actions are the query over the agents."""

    def __init__(self, policy_spec: PolicySpec, action_size: int, hidden: Sequence[int]) -> None:
        super().__init__()
        plugin, settings = policy_spec.model.load()
        self._attends = plugin.critic is not None
        if plugin.critic is not None and policy_spec.state is not None:
            self.encoder = plugin.critic(settings, action_size, policy_spec.state.shape)
            size = self.encoder.size
        else:
            self.encoder, size = state_encoder(policy_spec)
        self.body = Mlp(size + action_size, hidden, "relu")
        self.head = orthogonal(nn.Linear(self.body.size, 1), gain=0.1)

    def forward(self, state: Tensor, actions: Tensor) -> Tensor:
        """[N] from states [N, ...] and joint actions [N, action_size], with choices one-hot."""
        seen = self.encoder(actions, state) if self._attends else self.encoder(state)
        return self.head(self.body(torch.cat([seen, actions], dim=1))).squeeze(1)


def critic_teams(run_spec: RunSpec) -> dict[str, tuple[str, ...]]:
    """Who have one value. An agent that learns from its own reward is a team of one."""
    if run_spec.shares_rewards:
        return run_spec.teams
    return {agent: (agent,) for agent in run_spec.learners}


def critics_for(run_spec: RunSpec, count: int) -> dict[str, nn.ModuleList]:
    """`count` for each of those. They see each learning agent's action, and whether it is there."""
    specs = list(run_spec.policy_specs.values())
    size = sum(len(one.agents) * (one.action_width + 1) for one in specs)
    hidden = run_spec.settings.critic_hidden
    return {
        team: nn.ModuleList(Critic(specs[0], size, hidden) for _ in range(count))
        for team in critic_teams(run_spec)
    }
