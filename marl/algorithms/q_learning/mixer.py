"""QMIX's mixing network (Rashid et al. 2018)."""

import torch
from torch import Tensor, nn

from marl.algorithms.q_learning.settings import QMIXSettings
from marl.algorithms.replay.state_encoder import state_encoder
from marl.errors import UserError
from marl.models.spec import PolicySpec
from marl.run_spec import RunSpec

LEVEL_RATE, OFFSET_ROWS = 0.25, 128


class Mixer(nn.Module):
    """Two layers over the agents' values Q, with weights from the state s (the paper's figure 2).

        Q_tot = elu(Q @ |W1(s)| + b1(s)) @ |W2(s)| + b2(s)

    No weight is negative, so dQ_tot / dQ_a >= 0, and each agent can choose its best action alone.

    Nothing in the paper's loss stops those slopes from growing as the agents' values shrink. They
    then magnify the noise in those values, which the target's maximum turns into a bias, and the
    values run away. So W2 is scaled down wherever the mean slope could pass `mixer_slope`.

    Values that lie far from 0 harm it too: below, the elu passes no gradient, and on either side
    they magnify the noise in the weights. So it mixes Q - level, and adds an offset.
    """

    level: Tensor
    offset: Tensor

    def __init__(self, policy_spec: PolicySpec, agents: int, settings: QMIXSettings) -> None:
        super().__init__()
        width, hypernetwork = settings.mixer_width, settings.hypernetwork_width
        self.steepest = settings.mixer_slope and agents * settings.mixer_slope
        self.encoder, size = state_encoder(policy_spec)
        # The four hypernetworks' first layers are one product. Checkpoints hold these names.
        self.widths = [hypernetwork, hypernetwork, width, width]
        self.first = nn.Linear(size, sum(self.widths))
        self.input_weights = nn.Linear(hypernetwork, agents * width)
        self.output_weights = nn.Linear(hypernetwork, width)
        self.output_bias = nn.Linear(width, 1)
        self.centered = settings.mixer_centered
        for name in ("level", "offset"):
            self.register_buffer(name, torch.zeros(()), persistent=self.centered)
        if self.centered:
            # Q_tot starts near the sum of the agents' values, whatever the state.
            for layer in (self.input_weights, self.output_weights):
                layer.weight.data *= 0.1
                layer.bias.data.fill_(width**-0.5)
            self.first.weight.data[-width:] *= 0.1
            self.first.bias.data[-width:] = 0

    def forward(self, q: Tensor, state: Tensor) -> Tensor:
        """Q_tot [N] from the agents' values [N, n]."""
        for_w1, for_w2, for_b2, b1 = self.first(self.encoder(state)).split(self.widths, dim=1)
        w1 = self.input_weights(for_w1.relu()).abs().unflatten(1, (q.shape[1], -1))
        w2 = self.output_weights(for_w2.relu()).abs()
        b2 = self.output_bias(for_b2.relu()).squeeze(1)
        hidden = nn.functional.elu(((q - self.level)[:, :, None] * w1).sum(1) + b1)
        mixed = (hidden * w2).sum(1)
        if self.steepest:
            mixed = mixed / ((w1.sum(1) * w2).sum(1) / self.steepest).clamp(min=1)
        return mixed + b2 + self.offset

    def center(self, q: Tensor, present: Tensor, state: Tensor) -> None:
        """Move the level towards the mean of the values that are present.

        The offset keeps the mean of Q_tot as it was. Otherwise Q_tot would follow the level, and
        the two would swing.
        """
        if self.centered:
            few = q[:OFFSET_ROWS], state[:OFFSET_ROWS]
            before, away = self(*few), ((q - self.level) * present).sum()
            self.level += LEVEL_RATE * away / present.sum().clamp(min=1)
            self.offset += (before - self(*few)).mean()


def mixed_teams(run_spec: RunSpec) -> dict[str, int]:
    """How many agents each team has, if it has several to mix."""
    return {team: len(agents) for team, agents in run_spec.teams.items() if len(agents) > 1}


def mix(mixer: nn.Module, q: Tensor, state: Tensor) -> Tensor:
    """Q_tot by anyone's mixer. Another shape than [N] would broadcast against its target."""
    if (q_tot := mixer(q, state)).shape != q.shape[:1]:
        raise UserError(
            f"The mixer gave values of shape {list(q_tot.shape)}. "
            f"Give one number for each of the {len(q)} moves."
        )
    return q_tot
