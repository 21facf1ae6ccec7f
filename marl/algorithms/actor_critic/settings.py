"""The settings of MADDPG and MASAC."""

from dataclasses import dataclass

from marl.algorithms.replay.settings import ReplaySettings, Share
from marl.config.validation import Fraction, NonNegative, Positive
from marl.models.builtin import Width


@dataclass(frozen=True)
class ActorCriticSettings(ReplaySettings):
    """The settings that MADDPG and MASAC share."""

    critic_hidden: tuple[Width, ...] = (128, 128)
    """The width of each layer of a critic."""
    team_reward: bool = False
    """Each known team has one critic, of its mean reward, even under `env.reward=own`. This is
    for a seat in `algorithm.groups`, where others keep their own reward."""


@dataclass(frozen=True)
class MADDPGSettings(ActorCriticSettings):
    """The settings of MADDPG. A subclass adds its own, and inherits these."""

    noise_start: NonNegative = 1.0
    """The deviation of the noise on continuous actions in [-1, 1] at first."""
    noise_end: NonNegative = 0.1
    """That deviation once it has fallen."""
    exploration_fraction: Share = 0.3
    """The part of the run over which it falls."""
    saturation_penalty: NonNegative = 1e-3
    """The weight of the squared input of the actor's tanh or softmax, which keeps it from sticking
    and keeps discrete actions exploring."""


@dataclass(frozen=True)
class MASACSettings(ActorCriticSettings):
    """The settings of MASAC. A subclass adds its own, and inherits these."""

    temperature: Positive = 0.05
    """The weight of the entropy bonus at first."""
    target_entropy: float | None = -1.0
    """The entropy for each number of a continuous action, to which that weight is tuned. Null
    fixes the weight, for discrete actions too."""
    discrete_entropy: Fraction = 0.2
    """The same for a discrete action, as a share of the entropy of a random legal one."""
