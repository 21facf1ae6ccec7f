"""One move of a policy as a pure function of tensors, from an observation to the game's action."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from marl.envs.spaces import leaves
from marl.envs.spec import GameSpec
from marl.models.distributions import Categorical, Distribution, Gaussian, Mixed, mask
from marl.models.normalizer import ListNormalizer, RobustNormalizer
from marl.models.policy import Policy


class Move(nn.Module):
    """Plays `agents`, who have the same spaces. docs/evaluation.md lists its inputs and outputs.

    It is `PolicyPlayer.act` with the NumPy around the network rewritten, so that it can be traced.
    A joint policy plays all its agents at once, and every tensor has them as its second axis.

    Attributes:
        drawn: The outputs that hold a random draw.
    """

    def __init__(self, policy: Policy, game: GameSpec, agents: list[str]) -> None:
        super().__init__()
        self.policy, self.agents = policy, agents
        self._seen, self._done = game.observation_codecs[agents[0]], game.action_codecs[agents[0]]
        # The rest of a policy's memory is its critic's.
        self._memory_size = policy.actor.memory.stop
        policy_spec, done = policy.policy_spec, self._done
        codes = np.array([policy_spec.identity_code(agent) for agent in agents], np.float32)
        self.identities = torch.from_numpy(codes)
        self.first_options = torch.tensor(_first_options(game.action_spaces[agents[0]]))
        self.origin, self.stretch = map(torch.from_numpy, policy_spec.action_range(done))
        self.low, self.high = torch.tensor(done.low), torch.tensor(done.high)
        # Whoever samples from "mean" stretches it over a pair of bounds, and knows of no other.
        self.shift = self.origin.where(~(self.low.isfinite() & self.high.isfinite()), 0)
        self.drawn = ("probabilities", "mean") if policy_spec.transformer else ()
        normalizer = dict(policy.normalizers).get("observation")
        kinds = RobustNormalizer, ListNormalizer
        precise = isinstance(normalizer, kinds) and normalizer.needs_float64()
        self._dtype = self._seen.dtype
        if self._dtype == np.float64 and not precise:
            self._dtype = np.dtype(np.float32)

    def examples(self, count: int) -> dict[str, Tensor]:
        """Inputs for `count` moves or steps, drawn at random."""
        if not self.policy.policy_spec.joint:
            return self._examples(count)
        found = self._examples(count * len(self.agents))
        found.pop("agent", None)
        found["present"] = torch.arange(len(found["observation"])) % 5 != 1
        return {name: rows.unflatten(0, (count, -1)) for name, rows in found.items()}

    def _examples(self, count: int) -> dict[str, Tensor]:
        policy_spec, rng = self.policy.policy_spec, np.random.default_rng(count)
        shape, options = (count, *self._seen.shape), sum(self._done.choices)
        found = {"observation": (rng.random(shape) / self._seen.scale).astype(self._dtype)}
        if options:
            found["legal"] = rng.random((count, options)) < 0.7
            found["legal"][:, np.cumsum(self._done.choices) - 1] = True
        if policy_spec.identified:
            found["agent"] = rng.integers(len(self.agents), size=count)
        if self._memory_size:
            found["memory"] = rng.random((count, self._memory_size), np.float32)
            if policy_spec.previous_size:
                width = options + policy_spec.continuous_size + 1
                found["previous"] = rng.random((count, width), np.float32)
        return {name: torch.from_numpy(array) for name, array in found.items()}

    def forward(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        if not self.policy.policy_spec.joint:
            return self._moves(given)
        present = given["present"]
        given = given | {"agent": torch.arange(len(self.agents)).expand_as(present)}
        flat = {name: rows.flatten(0, 1) for name, rows in given.items()}
        found = self._moves(flat | {"present": present})
        return {name: rows.unflatten(0, (-1, len(self.agents))) for name, rows in found.items()}

    def _moves(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        policy, policy_spec, done = self.policy, self.policy.policy_spec, self._done
        inputs = policy.normalize(self._padded(given))
        features, memory = policy.actor_features(inputs)
        scores, action, _ = policy.decide(features, inputs, "greedy", np.random.default_rng(0))
        legal = inputs.get("legal")
        parts = [action[:, : len(done.choices)] + self.first_options] if done.choices else []
        if done.low.size:
            numbers = self.origin + action[:, len(done.choices) :] * self.stretch
            parts.append(numbers.clamp(self.low, self.high))
        found = {"action": torch.cat(parts, dim=1).reshape(-1, *done.shape)}
        if policy_spec.head == "q":
            found["q_values"] = mask(scores, legal)[:, : sum(done.choices)]
        elif policy_spec.head != "deterministic":
            found |= self._parameters_of(policy.distribution(scores, legal))
        if policy_spec.transformer is not None:
            if done.choices:
                found["greedy_probabilities"] = found["probabilities"]
            found |= self._joint_draw(features, inputs)
        return found if memory is None else found | {"next_memory": memory}

    def _parameters_of(self, distribution: Distribution) -> dict[str, Tensor]:
        if isinstance(distribution, Mixed):
            discrete, continuous = distribution.discrete, distribution.continuous
            return self._parameters_of(discrete) | self._parameters_of(continuous)
        if isinstance(distribution, Categorical):
            return {"probabilities": distribution.probabilities()[:, : sum(self._done.choices)]}
        return {"mean": distribution.mean + self.shift, "std": distribution.log_std.exp()}

    def _joint_draw(self, features: Tensor, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """A transformer's choice for each agent depends on what the earlier ones drew.

        No table of probabilities for each agent can say that. So the draw is made here, and given
        as distributions that are certain of it: sampling from those plays as the policy does.
        """
        policy, choices = self.policy, self._done.choices

        def draw(distribution: Distribution) -> Tensor:
            if isinstance(distribution, Mixed):
                return torch.cat(
                    [draw(distribution.discrete).float(), draw(distribution.continuous)], dim=1
                )
            if isinstance(distribution, Gaussian):
                mean = distribution.mean
                return mean + distribution.log_std.exp() * torch.randn_like(mean)
            scores = distribution.parameters()
            gumbel = -(-torch.rand_like(scores).clamp(1e-20, 1 - 1e-7).log()).log()
            return Categorical(scores + gumbel, choices).mode()

        _, actions = policy.in_turn(
            features, inputs, lambda logits: draw(policy.distribution(logits, inputs.get("legal")))
        )
        found = {}
        if choices:
            parts = [nn.functional.one_hot(actions[:, i].long(), n) for i, n in enumerate(choices)]
            found["probabilities"] = torch.cat(parts, dim=1).float()
        if self._done.low.size:
            numbers = actions[:, len(choices) :]
            found |= {"mean": numbers + self.shift, "std": torch.zeros_like(numbers)}
        return found

    def _padded(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        """One agent's inputs, widened to those of a policy that others may share."""
        policy_spec, inputs = self.policy.policy_spec, dict(given)
        seen, input_spec = given["observation"], policy_spec.observation
        if input_spec.identity_planes:
            axis = 1 if input_spec.channels_first else 3
            codes = self.identities[given["agent"]][:, None, None].to(seen.dtype)
            planes = codes.expand(-1, *input_spec.network_shape[:2], -1).movedim(3, axis)
            inputs["observation"] = torch.cat([seen, planes], dim=axis)
        elif input_spec.shape != self._seen.shape:
            seen = seen if seen.is_floating_point() else seen.float()
            ids = [self.identities[given["agent"]].to(seen.dtype)] if policy_spec.identified else []
            width = input_spec.shape[0] - policy_spec.identity_width
            inputs["observation"] = torch.cat([_widened(seen, width), *ids], dim=1)
        if "legal" in given:
            inputs["legal"] = _widened(given["legal"].float(), sum(policy_spec.choices)) > 0
        if "previous" in given:
            action = _widened(given["previous"][:, :-1], policy_spec.previous_size - 1)
            inputs["previous"] = torch.cat([action, given["previous"][:, -1:]], dim=1)
        return inputs


def _first_options(space: spaces.Space[Any]) -> np.ndarray:
    """The game's number for option 0 of each discrete part."""
    found: list[int] = []
    for _, leaf in leaves(space):
        if not np.issubdtype(leaf.dtype, np.floating):
            first = leaf.low if isinstance(leaf, spaces.Box) else getattr(leaf, "start", 0)
            found += np.broadcast_to(first, leaf.shape or ()).ravel().tolist()
    return np.array(found, np.int64)


def _widened(rows: Tensor, width: int) -> Tensor:
    return rows if rows.shape[1] == width else nn.functional.pad(rows, (0, width - rows.shape[1]))
