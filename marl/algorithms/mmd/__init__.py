"""The settings and the entry point of `mmd`, magnetic mirror descent."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from marl.algorithms.plugin import AlgorithmPlugin
from marl.algorithms.ppo import PPOSettings
from marl.config.validation import Fraction, NonNegative
from marl.errors import UserError

if TYPE_CHECKING:
    from marl.algorithms.run_spec import RunSpec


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


def _learner() -> type:
    from marl.algorithms.mmd.learner import MMDLearner

    return MMDLearner


def _check(run_spec: "RunSpec") -> None:
    discrete = not any(one.continuous_size for one in run_spec.policy_specs.values())
    if run_spec.settings.barrier and not discrete:
        raise UserError("algorithm.barrier needs discrete actions. Set it to 0.")


mmd = AlgorithmPlugin.based_on("ippo", settings=MMDSettings, learner=_learner, check=_check)
