"""A game's policies as the judge of positions."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from marl import GameSpec, Policy, UserError
from marl_plugins.search.rules import Symmetry, View

# Far below any legal move's logit, and finite, so that a product with 0 is 0.
ILLEGAL = -1e9


def outputs(policy: Policy, observations: Tensor, legal: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probabilities of the moves, and the values in the units of the value head."""
    inputs = policy.normalize({"observation": observations})
    features = policy.actor_features(inputs)[0]
    logits = policy.action_head(features)[:, : legal.shape[1]].masked_fill(~legal, ILLEGAL)
    if policy.critic is not None:
        features = policy.critic_features(inputs)[0]
    return logits.log_softmax(1), policy.value_head(features).squeeze(1)


class Network:
    """Judges each position by its mover's policy, as the mean over some of the board's symmetries.

    `policies` has each agent's policy, and as which of its own agents that plays.
    """

    def __init__(
        self,
        game: GameSpec,
        policies: Mapping[str, tuple[Policy, str]],
        symmetries: Sequence[Symmetry] = (),
    ) -> None:
        self._game, self._symmetries = game, symmetries
        self._seats = [policies[agent] for agent in game.agents]

    @property
    def unit(self) -> float:
        """The usual size of a return, so that search is the same whatever a game pays."""
        statistics = [policy.value_normalizer for policy, _ in self._seats]
        return max(float(one.variance + one.mean**2) for one in statistics) ** 0.5 or 1.0

    def __call__(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        if not self._symmetries:
            return self._judge(view.observations, view.legal, view.movers)
        count, shape = 1 + len(self._symmetries), view.observations.shape
        flat = view.observations.reshape(shape[0], -1)
        seen = np.concatenate([flat, *(flat[:, cells] for cells, _ in self._symmetries)])
        legal = np.concatenate([view.legal, *(view.legal[:, own] for _, own in self._symmetries)])
        logits, values = self._judge(
            seen.reshape(-1, *shape[1:]), legal, np.tile(view.movers, count)
        )
        total, *turned = np.split(logits, count)
        for (_, actions), part in zip(self._symmetries, turned, strict=True):
            total[:, actions] += part
        return total / count, values.reshape(count, -1).mean(axis=0)

    def _judge(
        self, seen: np.ndarray, legal: np.ndarray, movers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        (first, role), (second, _) = self._seats
        if first is second and not first.policy_spec.identified:
            return self._run(first, self._inputs(first, role, seen), legal)
        logits, values = np.zeros(legal.shape, np.float32), np.zeros(len(legal), np.float32)
        for mover, (policy, role) in enumerate(self._seats):
            if len(rows := np.flatnonzero(movers == mover)):
                inputs = self._inputs(policy, role, seen[rows])
                logits[rows], values[rows] = self._run(policy, inputs, legal[rows])
        return logits, values

    def _inputs(self, policy: Policy, role: str, seen: np.ndarray) -> np.ndarray:
        wanted = policy.policy_spec.observation
        inputs = np.zeros((len(seen), *wanted.shape), wanted.dtype)
        policy.policy_spec.write_observation(inputs, role, seen)
        return inputs

    @torch.no_grad()
    def _run(
        self, policy: Policy, inputs: np.ndarray, legal: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        device = policy.exploration.device
        given = (torch.from_numpy(array).to(device) for array in (inputs, legal))
        logits, values = outputs(policy, *given)
        values = policy.value_normalizer.restore(values)
        # The compiled loops check no bounds, and with NaN they would choose no move.
        if not (logits.sum() + values.sum()).isfinite():
            raise UserError(
                f"The network gave search NaN or infinity in {self._game.name}. Check the game's "
                "observations, and in training lower algorithm.lr."
            )
        return logits.cpu().numpy(), values.cpu().numpy()
