"""Many frozen policies of one shape, which take one call a step between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl.envs.opponent import Seat, Turn
from marl.envs.spec import GameSpec
from marl.kernels.layers import ACTIVATIONS
from marl.models.policy import Policy
from marl.players.seating import PlayerSpec
from marl.players.trained import PolicyPlayer, Trained


@dataclass(frozen=True)
class CrowdMember:
    """One of a crowd. All have the same key, and so share a seat's `CrowdPlayer`."""

    crowd: Sequence[Trained]
    index: int

    @property
    def key(self) -> str:
        return f"{self.crowd[0].name} and its like"

    def sit(self, seat: Seat) -> "CrowdPlayer":
        return CrowdPlayer(seat, self.crowd)


def in_crowds(game: GameSpec, agent: str, players: Sequence[Trained]) -> list[PlayerSpec]:
    """The same players for a seat. Those that are alike, dense and discrete form a crowd."""
    crowds: dict[str, list[Trained]] = {}
    found: list[PlayerSpec] = []
    for player in players:
        weights, role = player.choose(game, agent)
        if weights.policy_spec.continuous_size or not weights.build().actor.dense_layers()[0]:
            found.append(player)
        else:
            crowd = crowds.setdefault(repr((weights.policy_spec, role, player.greedy)), [])
            found.append(CrowdMember(crowd, len(crowd)))
            crowd.append(player)
    return found


class CrowdPlayer(PolicyPlayer):
    """Plays one seat, with a policy for each copy of the game.

    Attributes:
        chosen: [size] which of the crowd plays each copy. Whoever seats it sets that.
    """

    def __init__(self, seat: Seat, crowd: Sequence[Trained]) -> None:
        found = [player.choose(seat.game, seat.agent) for player in crowd]
        self._policies = [weights.build() for weights, _ in found]
        super().__init__(seat, self._policies[0], found[0][1], crowd[0].greedy)
        self.chosen = np.zeros(seat.size, np.int64)
        layers: Any = [[*one.actor.encoder.layers, one.action_head] for one in self._policies]
        self._layers = [
            (_stacked([one.weight.T for one in alike]), _stacked([one.bias for one in alike]))
            for alike in zip(*layers, strict=True)
        ]

    @torch.inference_mode()
    def act(self, turn: Turn) -> np.ndarray:
        from marl.kernels.sparse import add_chosen_products

        inputs, chosen = self.policy.tensors(self._inputs(turn)), self.chosen[turn.rows]
        x, activations = self._read(inputs["observation"], chosen), self.policy.actor.encoder
        for (weights, biases), name in zip(
            self._layers, [*activations.activations, None], strict=True
        ):
            add_chosen_products(x.contiguous().numpy(), chosen, weights, sums := biases[chosen])
            x = ACTIVATIONS[name](torch.from_numpy(sums))
        actions, _ = self.policy.choose(x, inputs.get("legal"), self._mode, self.seat.rng)
        return self._spec.to_game(actions.numpy(), self._codec)

    def _read(self, seen: Tensor, chosen: np.ndarray) -> Tensor:
        """Each row by its own policy's running statistics, if there are any."""
        if "observation" not in self.policy.normalizers:
            return _flat(self.policy, seen)
        x = torch.empty(len(seen), seen[0].numel())
        for index in np.unique(chosen):
            rows = torch.from_numpy(chosen == index)
            x[rows] = _flat(self._policies[index], seen[rows])
        return x


def _flat(policy: Policy, seen: Tensor) -> Tensor:
    return policy.floats(policy.normalize({"observation": seen}), "observation").flatten(1)


def _stacked(parameters: Sequence[Tensor]) -> np.ndarray:
    return torch.stack(list(parameters)).detach().contiguous().numpy()
