"""The settings of the Q-learning family."""

from dataclasses import dataclass
from typing import Annotated

from marl.algorithms.replay.settings import ReplaySettings, Share
from marl.config.validation import Fraction, Range
from marl.models.builtin import Width


@dataclass(frozen=True)
class QSettings(ReplaySettings):
    """The settings of IQL and VDN. A subclass adds its own, and inherits these."""

    epsilon_start: Fraction = 1.0
    """The chance of a random legal action at first."""
    epsilon_end: Fraction = 0.05
    """That chance once it has fallen."""
    exploration_fraction: Share = 0.3
    """The part of the run over which it falls."""
    double_q: bool = True
    """The policy picks the next action, and its target network values it."""
    n_step: Annotated[int, Range(1, 100)] = 1
    """The moves of reward in a target. More spread a sparse reward faster, but count the
    exploration of those moves too."""


@dataclass(frozen=True)
class QMIXSettings(QSettings):
    """The settings of QMIX."""

    mixer_width: Width = 32
    """The width of the mixer's hidden layer."""
    hypernetwork_width: Width = 64
    """The width of the networks that give the mixer's weights."""
