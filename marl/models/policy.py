"""A policy's network: normalisation, the model plugin's bodies, and an algorithm's heads."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from marl.kernels.layers import Linear, dense
from marl.models.bodies import Body, Inputs, TeamCritic, encoder_for
from marl.models.communication import ActionDecoder, TransformerEncoder
from marl.models.distributions import Categorical, Distribution, Gaussian, Mixed, mask, normal
from marl.models.encoders import LayerNormed, orthogonal
from marl.models.normalizer import RewardUnit, ValueNormalizer, normalizer_for
from marl.models.spec import PolicySpec

# Training explores. Evaluation samples from the policy, or takes its likeliest action.
Mode = Literal["explore", "sample", "greedy"]
LOG_STD_RANGE = (-5.0, 2.0)


class Policy(nn.Module):
    """The network that plays some agents, with its critic if it has one.

    Methods take inputs that have been through `normalize`, except `act`, which does that itself.
    The names of its parameters and buffers are part of the checkpoint format.

    Attributes:
        policy_spec: Its description.
        exploration: The chance of a random action for a "q" head, and the standard deviation of
            the noise for a "deterministic" one. The learner sets it, and it goes with the weights.
        value_unit: Likewise for a "q" head: its outputs times this are in the unit of the game's
            rewards. 0 if no one number does that.
    """

    exploration: Tensor
    value_unit: Tensor

    def __init__(self, policy_spec: PolicySpec) -> None:
        super().__init__()
        spec = self.policy_spec = policy_spec
        self._plugin, self._settings = spec.model.load()
        self.input_specs = {"observation": spec.observation}
        if spec.state is not None:
            self.input_specs["state"] = spec.state
        self.normalizers = nn.ModuleDict(
            {name: made for name, one in self.input_specs.items() if (made := normalizer_for(one))}
        )
        if spec.unitless and spec.previous_size:
            self.normalizers["previous"] = RewardUnit()
        self.memory_size = 0
        encoder = encoder_for(self._plugin, self._settings, spec.observation)
        self.actor = self._body(LayerNormed(encoder) if spec.layer_norm else encoder)
        outputs = spec.action_width
        self.decoder = None
        if spec.transformer is not None:
            self.decoder = ActionDecoder(self.actor.size, outputs, **vars(spec.transformer))
        if spec.head == "squashed":
            outputs *= 2
        self.action_head = orthogonal(Linear(self.actor.size, outputs), gain=0.01)
        if spec.head == "stochastic" and spec.continuous_size:
            self.log_std = nn.Parameter(torch.full((spec.continuous_size,), -0.5))
        self.critic: Body | TeamCritic | None = None
        if spec.critic == "team":
            self.critic = TeamCritic(self._plugin, self._settings, spec)
        elif spec.critic != "none" and not spec.shared_encoder:
            self.critic = self._body(self._critic_encoder())
        if spec.critic != "none":
            self.value_head = orthogonal(Linear((self.critic or self.actor).size, 1), gain=1)
            self.value_normalizer = ValueNormalizer()
        self.register_buffer("exploration", torch.zeros(()))
        if spec.head == "q":
            self.register_buffer("value_unit", torch.ones(()))
        # Dropout and batch normalisation act only while a learner learns.
        self.eval()

    @property
    def team_memory_size(self) -> int:
        """The width of a recurrent team critic's memory, which is apart from the agents'."""
        return self.critic.trunk.memory.stop if isinstance(self.critic, TeamCritic) else 0

    def normalize(self, inputs: Inputs) -> dict[str, Tensor]:
        """Apply the running statistics. Pictures stay uint8 until they reach an encoder."""
        ready = dict(inputs)
        for name, normalizer in self.normalizers.items():
            if name in inputs:
                ready[name] = normalizer(inputs[name])
        if self.policy_spec.model.previous == "action" and "previous" in ready:
            ready["previous"] = nn.functional.pad(ready["previous"][:, :-1], (0, 1))
        return ready

    def floats(self, inputs: Inputs, name: str) -> Tensor:
        """The observation or the state as an encoder takes it."""
        spec, x = self.input_specs[name], inputs[name]
        if spec.channels_first:
            x = x.permute(0, 2, 3, 1)
        bits = x[..., x.shape[-1] - spec.identity_planes :]
        if spec.by_peak:
            x = x.to(torch.float32, copy=True).mul_(
                1 / self.normalizers[name].get_buffer("largest")
            )
        elif not spec.normalize and spec.scale != 1:
            x = x.to(torch.float32, copy=True).mul_(spec.scale)
        if spec.identity_planes:
            # As 0 and 1, an identity would differ little from a brighter picture.
            return torch.cat([x[..., : -spec.identity_planes].float(), (bits > 0) * 2.0 - 1], -1)
        return x.float()

    def actor_features(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """[N, width], and the actor's slice of the next memory."""
        return self.actor(inputs, [self.floats(inputs, "observation")], self._raw(inputs))

    def logits(self, features: Tensor, inputs: Inputs) -> Tensor:
        """The action head's outputs. A transformer's depend on the earlier agents' "action"."""
        if self.decoder is not None:
            choices, actions = self.policy_spec.choices, inputs["action"]
            parts = [nn.functional.one_hot(actions[:, i].long(), n) for i, n in enumerate(choices)]
            if self.policy_spec.continuous_size:
                parts.append(actions[:, len(choices) :].clamp(-1, 1))
            actions = torch.cat([part.float() for part in parts], dim=1)
            steps = (-1, self._team_size(inputs))
            present = inputs["present"].reshape(steps)
            by_step = features.unflatten(0, steps), present, actions.unflatten(0, steps)
            features = self.decoder(*by_step).flatten(0, 1)
        return self.action_head(features)

    def critic_features(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """[N, width], and the critic's slice of the next memory."""
        if self.critic is None:
            return self.actor_features(inputs)
        if isinstance(self.critic, TeamCritic):
            state = self.floats({"state": inputs["team_state"]}, "state")
            return self.critic(inputs, self.floats(inputs, "observation"), state), None
        return self.critic(inputs, self.critic_inputs(inputs), self._raw(inputs))

    def values(self, inputs: Inputs) -> Tensor:
        """[N], in the critic's own unit."""
        layers, activations = (self.critic or self.actor).dense_layers()
        if not layers:
            return self.value_head(self.critic_features(inputs)[0]).squeeze(1)
        x = self.critic_inputs(inputs)[0].flatten(1)
        return dense(x, [*layers, self.value_head], [*activations, None]).squeeze(1)

    def critic_inputs(self, inputs: Inputs) -> list[Tensor]:
        """What the encoder of an agent's own critic is given."""
        own, source = self.floats(inputs, "observation"), self.policy_spec.state_source
        if self.policy_spec.critic != "central" or self.critic is None:
            return [own]
        seen = [own if source == "channels" else own.flatten(1), self.floats(inputs, "state")]
        return seen if source == "rows" else [torch.cat(seen, dim=-1)]

    def distribution(self, outputs: Tensor, legal: Tensor | None) -> Distribution:
        """For a "stochastic" head, or a "squashed" one before its tanh."""
        choices = self.policy_spec.choices
        if choices and self.policy_spec.continuous_size:
            scores, mean = outputs[:, : sum(choices)], outputs[:, sum(choices) :]
            return Mixed(Categorical(mask(scores, legal), choices), Gaussian(mean, self.log_std))
        if choices:
            return Categorical(mask(outputs, legal), choices)
        if self.policy_spec.head == "stochastic":
            return Gaussian(outputs, self.log_std)
        mean, log_std = outputs.chunk(2, dim=1)
        return Gaussian(mean, log_std.clamp(*LOG_STD_RANGE))

    def choose(
        self, outputs: Tensor, legal: Tensor | None, mode: Mode, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor | None]:
        """Actions [N, action_size] from the action head's outputs, and their log-probabilities."""
        head = self.policy_spec.head
        if head == "q":
            if mode == "explore":
                draws = torch.from_numpy(
                    rng.random((len(outputs), 1 + outputs.shape[1]), np.float32)
                )
                draws = draws.to(outputs.device)
                outputs = torch.where(draws[:, :1] < self.exploration, draws[:, 1:], outputs)
            scores = outputs if legal is None else outputs.masked_fill(~legal, -math.inf)
            return scores.argmax(1, keepdim=True), None
        if head == "deterministic":
            noise = self.exploration * normal(rng, outputs) if mode == "explore" else 0
            return (outputs.tanh() + noise).clamp(-1, 1), None
        distribution = self.distribution(outputs, legal)
        actions = distribution.mode() if mode == "greedy" else distribution.sample(rng)
        if head == "squashed":
            return actions.tanh(), None
        return actions, distribution.log_prob(actions) if mode == "explore" else None

    def decide(
        self, features: Tensor, inputs: Inputs, mode: Mode, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The logits, and what `choose` makes of them."""
        legal = inputs.get("legal")
        if self.decoder is None:
            logits = self.logits(features, inputs)
            return logits, *self.choose(logits, legal, mode, rng)
        logits, actions = self.in_turn(
            features, inputs, lambda logits: self.choose(logits, legal, mode, rng)[0]
        )
        return logits, actions, self.distribution(logits, legal).log_prob(actions)

    def in_turn(
        self, features: Tensor, inputs: Inputs, pick: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """A transformer's logits and actions, as its agents `pick` theirs one after another."""
        spec, agents = self.policy_spec, self._team_size(inputs)
        actions = features.new_zeros(features.shape[0], spec.action_size)
        actions = actions if spec.continuous_size else actions.long()
        places = torch.arange(features.shape[0], device=features.device)[:, None] % agents
        for place in range(agents):
            logits = self.logits(features, {**inputs, "action": actions})
            actions = pick(logits).where(places == place, actions)
        return logits, actions

    def act(
        self, arrays: Mapping[str, np.ndarray], mode: Mode, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """One move for N agents: "action", and where they apply, "log_prob" and next "memory"."""
        with torch.no_grad() if mode == "explore" else torch.inference_mode():
            return self._act(self.normalize(self.tensors(arrays)), mode, rng)

    def _act(self, inputs: Inputs, mode: Mode, rng: np.random.Generator) -> dict[str, np.ndarray]:
        features, memory = self.actor_features(inputs)
        _, action, log_prob = self.decide(features, inputs, mode, rng)
        if memory is not None and isinstance(self.critic, Body):
            # The critic's memory matters only in training, where the state is at hand.
            rest: Any = inputs["memory"][:, self.critic.memory]
            if mode == "explore":
                rest = self.critic_features(inputs)[1]
            memory = torch.cat([memory, rest], dim=1)
        found = {"action": action, "log_prob": log_prob, "memory": memory}
        return {name: value.cpu().numpy() for name, value in found.items() if value is not None}

    @torch.no_grad()
    def next_team_memory(self, state: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """A recurrent team critic's memory of B copies, after it has seen their state."""
        assert isinstance(self.critic, TeamCritic)
        inputs = self.normalize(self.tensors({"state": state, "memory": memory}))
        return self.critic.trunk(inputs, [self.floats(inputs, "state")])[1].cpu().numpy()

    def tensors(self, arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
        """Arrays on this policy's device. A mask that forbids nothing is left out."""
        device = self.exploration.device
        return {
            # An array from another process is read-only, which torch does not allow.
            name: torch.from_numpy(array if array.flags.writeable else array.copy()).to(device)
            for name, array in arrays.items()
            if name != "legal" or not array.all()
        }

    def _raw(self, inputs: Inputs) -> Tensor | None:
        """For a joint policy, the observations in the game's own units, by step and agent."""
        spec = self.policy_spec
        if not spec.joint:
            return None
        seen = inputs["observation"]
        if spec.observation.normalize:
            seen = self.normalizers["observation"].restore(seen)  # type: ignore[operator]
        return seen.float().unflatten(0, (-1, self._team_size(inputs)))

    def _team_size(self, inputs: Inputs) -> int:
        present = inputs["present"]
        return present.shape[1] if present.ndim == 2 else len(self.policy_spec.agents)

    def _body(self, encoder: Any) -> Body:
        spec, plugin = self.policy_spec, self._plugin
        talk = plugin.communication and plugin.communication(self._settings, encoder.size)
        if spec.transformer is not None:
            talk = TransformerEncoder(encoder.size, **vars(spec.transformer))
        width = (encoder if talk is None else talk).size + spec.previous_size
        cell = plugin.memory and plugin.memory(self._settings, width)
        body = Body(encoder, talk, cell, self.memory_size)
        self.memory_size = body.memory.stop
        return body

    def _critic_encoder(self) -> Any:
        spec, plugin = self.policy_spec, self._plugin
        own = spec.observation.network_shape
        if spec.critic == "own" or spec.state is None:
            return encoder_for(plugin, self._settings, spec.observation)
        state = spec.state.network_shape
        if plugin.critic is not None:
            return plugin.critic(self._settings, math.prod(own), state)
        if spec.state_source == "channels":
            return plugin.encoder(self._settings, (*own[:2], own[2] + state[2]))
        return plugin.encoder(self._settings, (math.prod(own) + state[0],))
