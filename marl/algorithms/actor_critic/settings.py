"""The settings of MADDPG and MASAC."""

from dataclasses import dataclass

from marl.algorithms.replay.settings import ReplaySettings, Share
from marl.config.validation import NonNegative, Positive
from marl.models.builtin import Width


@dataclass(frozen=True)
class ActorCriticSettings(ReplaySettings):
    """The settings that MADDPG and MASAC share."""

    critic_hidden: tuple[Width, ...] = (128, 128)
    """The width of each layer of a team's critic."""


@dataclass(frozen=True)
class MADDPGSettings(ActorCriticSettings):
    """The settings of MADDPG. A subclass adds its own, and inherits these."""

    noise_start: NonNegative = 1.0
    """The deviation of the noise on actions in [-1, 1] at first."""
    noise_end: NonNegative = 0.1
    """That deviation once it has fallen."""
    exploration_fraction: Share = 0.3
    """The part of the run over which it falls."""
    saturation_penalty: NonNegative = 1e-3
    """The weight of the squared input of the actor's tanh, which keeps it from sticking."""


@dataclass(frozen=True)
class MASACSettings(ActorCriticSettings):
    """The settings of MASAC. A subclass adds its own, and inherits these."""

    temperature: Positive = 0.05
    """The weight of the entropy bonus at first."""
    target_entropy: float | None = -1.0
    """The entropy for each number of an action, to which that weight is tuned. Null fixes it."""
