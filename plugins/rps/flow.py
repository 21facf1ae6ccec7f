"""A population's states as points of a triangle, and how it flows around the centre."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Rock, paper and scissors run anticlockwise, so a positive frequency does too.
CORNERS = np.array([[-(3**0.5) / 2, -0.5], [3**0.5 / 2, -0.5], [0, 1]])


@dataclass(frozen=True)
class Flow:
    """What there is to draw.

    Attributes:
        points: [S, 2] where each state lies.
        shares: [S] of the rounds that are spent in it.
        arrows: [S, 2] the net flow through it, scaled to fit between the points. Faint ones are 0.
    """

    population: int
    points: np.ndarray
    shares: np.ndarray
    arrows: np.ndarray

    @classmethod
    def of(cls, states: np.ndarray, shares: np.ndarray, drift: np.ndarray) -> Self:
        """`states` and their mean change `drift` are [S, 3] counts."""
        population = int(states[0].sum())
        points, spacing = states @ CORNERS / population, 3**0.5 / population
        # Most of a step is a fall toward the centre, which the way out from there balances. Only
        # the part across the radius goes round.
        across = points[:, ::-1] * [-1, 1]
        radii = np.linalg.norm(across, axis=1, keepdims=True)
        across /= np.where(radii > 1e-9, radii, np.inf)
        speeds = (drift @ CORNERS / population * across).sum(axis=1) * shares
        fastest = np.abs(speeds).max()
        lengths = speeds / (fastest if fastest > 1e-12 else np.inf)
        lengths[np.abs(lengths) <= 1 / 50] = 0
        return cls(population, points, shares, across * lengths[:, None] * min(0.9 * spacing, 0.4))
