"""The plain description of one policy: enough to rebuild its network, and to feed it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import cycle
from typing import Annotated, Any, Literal

import numpy as np

from marl import registry
from marl.config import validation
from marl.config.validation import Range
from marl.envs.actions import ActionCodec
from marl.envs.spec import GameSpec
from marl.errors import UserError
from marl.models.input_layout import InputSpec, Part, Size, outline
from marl.models.plugin import ModelPlugin

# How a network's output becomes an action. `Policy.choose` defines each.
Head = Literal["stochastic", "q", "deterministic", "squashed"]
# A central critic sees the state beside each agent's observation. A team's reads it once for all.
Critic = Literal["none", "own", "central", "team"]
# The game's state(); all observations joined flat; joined as channels; one row for each agent.
StateSource = Literal["state", "joined", "channels", "rows"]


@dataclass(frozen=True)
class ModelConfig:
    """The keys under `model` that every model has, and the plugin's own in `settings`."""

    name: str
    normalize_observations: bool = True
    """Standardise inputs by running statistics. Between -1 and 1, only faint ones change."""
    agent_id: bool | Literal["auto"] = "auto"
    """Tell a shared policy which of its agents it is. auto: unless the game's plugin, the model
    or the algorithm treats agents as interchangeable."""
    previous: bool | Literal["action"] = False
    """Feed a recurrent model its previous action and reward. action: only the action, as most
    benchmarks hide the reward from an agent that plays."""
    share_encoder: bool | None = None
    """The value head reads the actor's features. By default, for images and boards."""
    channels_first: bool | None = None
    """Pictures and boards are [channels, height, width]. By default their shape tells."""
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def split(cls, section: dict[str, Any]) -> "ModelConfig":
        shared = {one.name for one in fields(cls)} - {"settings"}
        own = {key: value for key, value in section.items() if key not in shared}
        common = {key: value for key, value in section.items() if key in shared}
        return validation.build(cls, common | {"settings": own}, "model")

    def load(self) -> tuple[ModelPlugin, Any]:
        """The plugin, and its checked settings."""
        plugin = registry.load("model", self.name)
        if not isinstance(plugin, ModelPlugin):
            raise UserError(f"The model {self.name} is no marl.ModelPlugin. Fix its entry point.")
        shared = (one.name for one in fields(self) if one.name != "settings")
        return plugin, validation.build(plugin.settings, self.settings, "model", beside=shared)


@dataclass(frozen=True)
class AgentSpaces:
    """An agent's encoded spaces, which must be the same for a policy to play it."""

    observation_shape: tuple[Size, ...]
    observation_dtype: Literal["uint8", "float32"]
    choices: tuple[Size, ...]
    action_shape: tuple[Size, ...]

    @classmethod
    def of(cls, game: GameSpec, agent: str) -> "AgentSpaces":
        seen, done = game.observation_codecs[agent], game.action_codecs[agent]
        dtype: Any = "uint8" if seen.dtype == np.uint8 else "float32"
        return cls(seen.shape, dtype, done.choices, done.shape)

    def __str__(self) -> str:
        numbers = math.prod(self.action_shape) - len(self.choices)
        kinds = "x".join(map(str, self.choices)), f"{numbers} continuous" if numbers else ""
        actions = " and ".join(filter(None, kinds))
        shape = "x".join(map(str, self.observation_shape))
        return f"{shape} {self.observation_dtype} observations and {actions} actions"


@dataclass(frozen=True)
class TransformerSpec:
    """The size of a Multi-Agent Transformer's encoder and decoder."""

    blocks: Annotated[int, Range(1, 32)]
    heads: Annotated[int, Range(1, 64)]


@dataclass(frozen=True)
class Objective:
    """The return that a policy's values estimate.

    Attributes:
        gamma: The discount for each move of an agent.
        reward: As `env.reward` spells it, once the algorithm has had its say.
        mixed: Its Q values are only parts of its team's value.
    """

    gamma: float
    reward: Literal["own", "team_sum", "team_mean"]
    mixed: bool


@dataclass(frozen=True)
class PolicySpec:
    """The description of one policy, as its checkpoint records it.

    Attributes:
        agents: Whom it plays. Where they differ, observations are padded with zeros and the
            actions that an agent lacks are illegal.
        identified: The observation ends with the agent's identity: one-hot, or in so many
            `identity_bits`, or for an image or a board, as planes.
        choices: The options of each discrete part of an action. Empty if it is continuous.
        action_size: How many numbers an action has. Those of the discrete parts come first.
        state, state_source: What a central critic or a mixer sees, if there is one.
        shared_encoder: The value head reads the actor's features.
        joint: Its agents hear each other, so it is run on all of them at once.
        transformer: They also choose in turn, each knowing the choices before its own.
        identities, identity_count: After a warm start from other agents, each agent's identity
            and how many there are. Otherwise an identity is the agent's place in `agents`.
        objective: What its values estimate, if that is known.
        unitless: An action with one finite bound is measured from that bound, and the previous
            reward by the largest that was seen.
        layer_norm: The actor's encoder is `LayerNormed`.
    """

    agents: dict[str, AgentSpaces]
    observation: InputSpec
    identified: bool
    choices: tuple[Size, ...]
    action_size: Size
    head: Head
    critic: Critic
    shared_encoder: bool
    state: InputSpec | None
    state_source: StateSource | None
    model: ModelConfig
    joint: bool = False
    transformer: TransformerSpec | None = None
    identities: tuple[int, ...] = ()
    identity_count: Annotated[int, Range(0, 2**26)] = 0
    identity_bits: Annotated[int, Range(0, 32)] = 0
    objective: Objective | None = None
    unitless: bool = field(kw_only=True)
    layer_norm: bool = False

    def __deepcopy__(self, memo: Any) -> "PolicySpec":
        # RLlib copies its config in every iteration, and nothing here changes.
        return self

    @property
    def continuous_size(self) -> int:
        return self.action_size - len(self.choices)

    @property
    def action_width(self) -> int:
        """The length of an action with its discrete parts one-hot."""
        return sum(self.choices) + self.continuous_size

    @property
    def previous_size(self) -> int:
        return self.action_width + 1 if self.model.previous else 0

    @property
    def identity_width(self) -> int:
        """How many numbers or planes of an observation say who the agent is."""
        count = (self.identity_count or len(self.agents)) * self.identified
        return self.observation.identity_planes or self.identity_bits or count

    def identity(self, agent: str) -> int:
        place = list(self.agents).index(agent)
        return self.identities[place] if self.identities else place

    def identity_code(self, agent: str) -> np.ndarray:
        """[identity_width]: the values that the observation ends with."""
        places, identity = np.arange(self.identity_width), self.identity(agent)
        if self.observation.identity_planes:
            return identity >> places & 1
        code = identity >> places & 1 if self.identity_bits else places == identity
        return code / self.observation.scale

    @property
    def seen_parts(self) -> tuple[Part, ...]:
        """The parts of its observation that the game gives."""
        return self.observation.parts[: -1 if self.identified else None]

    def resized(self, parts: Sequence[Part]) -> "PolicySpec | None":
        """This policy for an observation whose lists have other lengths. None if more differs."""
        if not self.observation.lists or outline(parts) != outline(self.seen_parts):
            return None
        scales, length = {one.name: one.scale for one in self.seen_parts}, parts[-1].place.stop
        parts = [replace(part, scale=scales.get(part.name, part.scale)) for part in parts]
        parts += [replace(self.observation.parts[-1], start=length)] * self.identified
        shape = (length + self.identity_width,)
        return replace(
            self,
            agents={a: replace(fit, observation_shape=(length,)) for a, fit in self.agents.items()},
            observation=replace(self.observation, shape=shape, parts=tuple(parts)),
        )

    def reading_like(self, source: "PolicySpec") -> "PolicySpec":
        """This policy with another's way of reading the same inputs, so that its weights fit."""
        if self.observation.lists or source.observation.lists:
            if (resized := source.resized(self.seen_parts)) is None:
                return self
            source = resized
        seen = [max(fit.observation_shape for fit in one.agents.values()) for one in (self, source)]
        may_follow = self.identified == source.identified or self.model.agent_id == "auto"
        if seen[0] != seen[1] or not (may_follow or len(self.agents) == 1):
            return self
        known = [source.identity(agent) for agent in self.agents if agent in source.agents]
        count = source.identity_count or len(source.agents)
        spare = cycle([*(one for one in range(count) if one not in known), *known])
        identities = [
            source.identity(a) if a in source.agents else next(spare) for a in self.agents
        ]
        spec = replace(
            self,
            observation=source.observation,
            unitless=source.unitless,
            identified=source.identified,
            identities=tuple(identities) if source.identified else (),
            identity_count=count * source.identified,
            identity_bits=source.identity_bits,
        )
        states = [one.state and (one.state_source, one.state.shape) for one in (self, source)]
        if states[0] != states[1]:
            return spec
        if (self.critic, source.critic) == ("team", "central"):
            spec = replace(spec, critic="central")
        return replace(spec, state=source.state)

    def write_observation(self, out: np.ndarray, agent: str, encoded: np.ndarray) -> None:
        """Fill zeroed rows [K, *observation.shape] from an agent's encoded observations."""
        if self.observation.channels_first:
            out, encoded = np.moveaxis(out, 1, -1), np.moveaxis(encoded, 1, -1)
        out[..., : encoded.shape[-1]] = encoded
        if self.identified:
            out[..., -self.identity_width :] = self.identity_code(agent)

    def encode_actions(self, actions: np.ndarray) -> np.ndarray:
        """The policy's actions [K, action_size] as the next step's input, less the reward."""
        encoded, parts = np.zeros((len(actions), self.action_width), np.float32), len(self.choices)
        places = actions[:, :parts].astype(int) + np.cumsum((0, *self.choices))[:-1]
        np.put_along_axis(encoded, places, 1, axis=1)
        encoded[:, sum(self.choices) :] = actions[:, parts:].clip(-1, 1)
        return encoded

    def to_game(self, actions: np.ndarray, codec: ActionCodec) -> np.ndarray:
        """Its actions [K, action_size] as `BatchedEnv.step` takes them."""
        if not codec.low.size:
            return actions.reshape(len(actions), *codec.shape)
        middle, half = self.action_range(codec)
        chosen, numbers = np.hsplit(actions, [len(codec.choices)])
        return np.hstack([chosen, (middle + numbers * half).clip(codec.low, codec.high)])

    def from_game(self, actions: np.ndarray, codec: ActionCodec) -> np.ndarray:
        """The other way."""
        if not codec.low.size:
            return actions.reshape(len(actions), -1)
        middle, half = self.action_range(codec)
        chosen, numbers = np.hsplit(actions, [len(codec.choices)])
        return np.hstack([chosen, (numbers - middle) / np.where(half > 0, half, np.float32(1))])

    def action_range(self, codec: ActionCodec) -> tuple[np.ndarray, np.ndarray]:
        """The middle and the half width of the range over which [-1, 1] is stretched.

        It lies between a pair of finite bounds. Otherwise it is 2 wide, and as near to 0 as a
        single bound allows, so that a new policy's actions are not all clipped to that bound.
        """
        bounded = np.isfinite(codec.low) & np.isfinite(codec.high)
        low, high = np.where(bounded, codec.low, -1) / 2, np.where(bounded, codec.high, 1) / 2
        free = np.clip(0, codec.low + 1, codec.high - 1) if self.unitless else 0
        return np.where(bounded, low + high, free).astype(np.float32), high - low
