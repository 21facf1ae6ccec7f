"""The settings of the PPO family."""

from dataclasses import dataclass
from typing import Annotated

from marl.config.validation import Count, Fraction, LearningRate, NonNegative, Positive, Range


@dataclass(frozen=True)
class PPOSettings:
    """The settings of PPO. A subclass adds its own, and inherits these with their defaults."""

    epochs: Annotated[int, Range(1, 1000)] = 4
    """Passes over each batch."""
    minibatches: Annotated[int, Range(1, 10_000)] = 4
    """Gradient steps in each pass."""
    sequence_length: Count = 32
    """The most steps that a recurrent model is unrolled for."""
    lr: LearningRate = 2e-3
    """Adam's learning rate at the start."""
    lr_end: Fraction = 0.0
    """The fraction of `lr` that is left at the end of the run."""
    gamma: Fraction = 0.99
    """The discount for each move of an agent."""
    gae_lambda: Fraction = 0.95
    """0 trusts the critic, and 1 the sampled return."""
    clip: Positive = 0.2
    """How far an action's probability ratio may move."""
    target_kl: Positive | None = None
    """An actor's update stops at the minibatch whose KL from the batch's policy is above this."""
    entropy: NonNegative = 0.01
    """The weight of the bonus for exploring."""
    entropy_end: NonNegative = 1.0
    """The fraction of `entropy` that is left at the end of the run."""
    value_weight: NonNegative = 0.5
    """The weight of the critic's loss."""
    value_clip: Positive | None = None
    """How far a value may move from the one that scored the batch, in the critic's own units."""
    huber_delta: Positive | None = None
    """Past this error the critic's loss is linear (a Huber loss). Without it, it is squared."""
    max_grad_norm: Positive = 0.5
    """The gradient of each actor and each critic is clipped to this norm."""
    normalize_advantages: bool = True
    """Standardise the advantages over each batch."""
    normalize_values: bool = True
    """The critic learns returns that are standardised by running statistics."""


@dataclass(frozen=True)
class MATSettings(PPOSettings):
    """The Multi-Agent Transformer (Wen et al. 2022): PPO on a team's actions as a sequence."""

    lr: LearningRate = 1e-3
    """Adam's learning rate at the start."""
    blocks: Annotated[int, Range(1, 32)] = 1
    """Transformer blocks in the encoder, and in the decoder."""
    heads: Annotated[int, Range(1, 64)] = 1
    """Attention heads in each."""
