"""The settings of rllib_ppo, rllib_appo and rllib_dqn."""

from dataclasses import dataclass
from typing import Annotated

from marl.config.validation import Count, Fraction, LearningRate, NonNegative, Positive, Range


@dataclass(frozen=True)
class StockSettings:
    """The settings that all three have."""

    num_envs: Annotated[int, Range(1, 65_536)] = 8
    """Copies of the game in play, over all runners."""
    batch_env_steps: Annotated[int, Range(1, 10_000_000)] = 1600
    """Env steps between logged lines."""
    lr: LearningRate = 2e-3
    """Adam's learning rate."""
    gamma: Fraction = 0.9
    """The discount for each step."""
    max_grad_norm: Positive = 40.0
    """Gradients are scaled down to this norm."""


@dataclass(frozen=True)
class PolicyGradientSettings(StockSettings):
    """The settings that RLlib's PPO and APPO share."""

    entropy: NonNegative = 0.01
    """The weight of the bonus for exploring."""
    value_weight: NonNegative = 0.5
    """The weight of the critic's loss."""


@dataclass(frozen=True)
class PpoSettings(PolicyGradientSettings):
    """The settings of RLlib's PPO."""

    num_envs: Annotated[int, Range(1, 65_536)] = 16
    """Copies of the game in play, over all runners."""
    gamma: Fraction = 0.95
    """The discount for each step."""
    max_grad_norm: Positive = 10.0
    """Gradients are scaled down to this norm."""
    epochs: Annotated[int, Range(1, 1000)] = 4
    """Passes over each batch."""
    minibatch_size: Count = 512
    """Each policy's moves in one gradient step."""
    gae_lambda: Fraction = 0.9
    """0 trusts the critic, and 1 the sampled return."""
    clip: Positive = 0.2
    """How far an action's probability ratio may move."""
    kl_weight: NonNegative = 0.0
    """The first weight of RLlib's adaptive KL penalty; 0 turns it off."""


@dataclass(frozen=True)
class AppoSettings(PolicyGradientSettings):
    """The settings of RLlib's APPO, which updates several times in each `batch_env_steps`."""

    fragment_length: Count = 25
    """The steps of each copy of the game in one update."""
    epochs: Annotated[int, Range(1, 1000)] = 2
    """Gradient steps on each update's batch."""
    target_every_updates: Count = 2
    """How often the policy that the clip is centred on is renewed."""
    clip: Positive = 0.4
    """How far an action's probability ratio may move."""


@dataclass(frozen=True)
class DqnSettings(StockSettings):
    """The settings of RLlib's DQN, which updates many times in each `batch_env_steps`."""

    fragment_length: Count = 4
    """The steps of each copy of the game between updates."""
    minibatch_size: Count = 128
    """Each policy's replayed moves in one update."""
    replay_env_steps: Count = 40_000
    """What the replay buffer holds."""
    warmup_env_steps: Count = 1000
    """Env steps before the first update, and again after resuming."""
    target_every_env_steps: Count = 500
    """How often the target network is renewed."""
    epsilon_end: Fraction = 0.05
    """The chance of a random action falls from 1 to this."""
    epsilon_env_steps: Count = 15_000
    """The env steps over which that chance falls."""
    double_q: bool = True
    """The online network picks the next action, and the target network values it."""
