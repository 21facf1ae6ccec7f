"""The settings of AlphaZero. A player that searches uses the same defaults."""

from dataclasses import dataclass
from typing import Annotated

from marl import Range

MOST_SIMULATIONS = 10_000
Fraction = Annotated[float, Range(0, 1)]
Positive = Annotated[float, Range(above=0)]


@dataclass(frozen=True)
class AlphaZeroSettings:
    """The settings of AlphaZero with Gumbel search."""

    simulations: Annotated[int, Range(1, MOST_SIMULATIONS)] = 16
    """For each move of self-play. Each adds one position to the tree."""
    considered: Annotated[int, Range(1, MOST_SIMULATIONS)] = 8
    """How many of a position's moves are sampled, for the simulations to be shared among."""
    value_scale: Positive = 0.2
    """How far a move's value shifts its logit: the paper's c_scale, for returns of size 1."""
    opening_moves: Annotated[int, Range(0, 10_000)] = 6
    """How many of an episode's first moves may be random, so that the games vary."""
    opening_chance: Fraction = 0.4
    """The chance that each of them is. They are searched and learned from all the same."""
    td_lambda: Fraction = 0.7
    """A value's target lies between the search's own value (0) and the game's result (1)."""
    window: Annotated[int, Range(1, 100_000_000)] = 65_536
    """How many of a policy's latest moves are kept to learn from."""
    reuse: Annotated[float, Range(above=0, most=1000)] = 4.0
    """How often a move is drawn, on average, while it is in the window."""
    batch_size: Annotated[int, Range(1, 65_536)] = 512
    """The moves in a gradient step."""
    lr: Positive = 2e-3
    """Adam's learning rate at the start."""
    lr_end: Fraction = 0.05
    """The fraction of `lr` that is left at the end of the run."""
    value_weight: Annotated[float, Range(least=0)] = 1.0
    """The weight of the value's squared error, beside the policy's cross-entropy."""
    max_grad_norm: Positive = 5.0
    """A longer gradient is shortened to this."""
