"""The settings of every algorithm that learns from replay."""

from dataclasses import dataclass
from typing import Annotated, Literal

from marl.config.validation import Count, Fraction, LearningRate, NonNegative, Positive, Range

# The name under which a game keeps its defaults for all of them.
FAMILY = "off_policy"
Share = Annotated[float, Range(above=0, most=1)]


@dataclass(frozen=True)
class ReplaySettings:
    """The settings of every algorithm that learns from replay."""

    num_envs: Annotated[int, Range(1, 65_536)] = 32
    """Copies of the game in play, over all runners."""
    batch_env_steps: Annotated[int, Range(1, 10_000_000)] = 800
    """Env steps between rounds of updates."""
    updates: Annotated[int, Range(1, 100_000)] = 16
    """Gradient steps in each round."""
    batch_size: Annotated[int, Range(1, 100_000)] = 256
    """Env steps replayed for each gradient step."""
    buffer_size: Count | None = None
    """Env steps kept. By default 200,000, or as many as fit in 0.75 GB (2 GB for images)."""
    warmup_env_steps: Annotated[int, Range(least=0)] = 1600
    """Env steps collected before the first update, and again after losing the buffer."""
    sequence_length: Annotated[int, Range(1, 10_000)] = 32
    """The most steps that a recurrent model is unrolled for, or that a target looks ahead."""
    lr: LearningRate = 2e-3
    """Adam's learning rate at the start."""
    lr_end: NonNegative = 0.1
    """The fraction of `lr` that is left at the end of the run."""
    gamma: Fraction = 0.99
    """The discount for each move of an agent."""
    reward_scale: Positive | Literal["auto"] = "auto"
    """Rewards are multiplied by this for learning. auto: by 1 over the root mean square of those
    so far that were not 0, so that their unit does not matter."""
    tau: Share = 0.02
    """How far the target networks move towards the others after each gradient step."""
    max_grad_norm: Positive = 10.0
    """The gradient of each network is clipped to this norm."""
