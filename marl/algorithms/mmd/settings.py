"""The settings of magnetic mirror descent."""

from dataclasses import dataclass

from marl.algorithms.ppo.settings import PPOSettings
from marl.config.validation import Fraction, NonNegative


@dataclass(frozen=True)
class MMDSettings(PPOSettings):
    """The settings of magnetic mirror descent. Weights are in the units of the advantages."""

    entropy: NonNegative = 0.2
    """The weight of the entropy, which is a pull towards uniform play."""
    entropy_end: NonNegative = 0.25
    """The fraction of `entropy` that is left at the end of the run."""
    kl: NonNegative = 1.0
    """The weight of the KL divergence from the policy that played the batch."""
    magnet: NonNegative = 0.0
    """The weight of the KL divergence from a moving magnet: a running average of the weights."""
    magnet_rate: Fraction = 0.05
    """How far the magnet moves towards the policy in an iteration. It falls to 0 over the run."""
    barrier: NonNegative = 0.0
    """The weight of a log barrier, which keeps every legal action in play."""
    barrier_end: Fraction = 1.0
    """The fraction of `barrier` that is left at the end of the run. It falls geometrically."""
