"""The settings of the Q-learning family."""

from dataclasses import dataclass
from typing import Annotated, Literal

from marl.algorithms.replay.settings import ReplaySettings, Share
from marl.config.validation import Count, Fraction, LearningRate, Positive, Range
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
    td_lambda: Fraction = 0.0
    """After those moves, how much a target rests on the rewards that followed (1) and not on the
    target network (0). It too counts their exploration."""


@dataclass(frozen=True)
class QMIXSettings(QSettings):
    """The settings of QMIX."""

    mixer_width: Width = 32
    """The width of the mixer's hidden layer."""
    hypernetwork_width: Width = 64
    """The width of the networks that give the mixer's weights."""
    mixer_slope: Positive | None = 1.0
    """The most that a team's value rises with an agent's, on average over the agents. VDN's is 1.
    Null sets no limit, as in the paper, and the values may then diverge."""
    mixer_centered: bool = True
    """The mixer starts near VDN's sum, and mixes how far the agents' values lie from their usual
    level. False is as in the paper, which learns less well where that level is far from 0."""
    mixer_lr: Positive = 0.1
    """The mixer's learning rate, as a fraction of `lr`. The paper's is 1."""


@dataclass(frozen=True)
class PQNSettings:
    """The settings of PQN-VDN. A subclass adds its own, and inherits these."""

    epochs: Annotated[int, Range(1, 1000)] = 2
    """Passes over each batch."""
    minibatches: Annotated[int, Range(1, 10_000)] = 16
    """Gradient steps in each pass."""
    sequence_length: Count = 32
    """The most steps that a recurrent model is unrolled for, or that a target looks ahead."""
    lr: LearningRate = 2e-3
    """Adam's learning rate at the start."""
    lr_end: Fraction = 0.0
    """The fraction of `lr` that is left at the end of the run."""
    gamma: Fraction = 0.99
    """The discount for each move of an agent."""
    td_lambda: Fraction = 0.65
    """0 trusts the next value, and 1 the sampled return."""
    epsilon_start: Fraction = 1.0
    """The chance of a random legal action at first."""
    epsilon_end: Fraction = 0.05
    """That chance once it has fallen."""
    exploration_fraction: Share = 0.2
    """The part of the run over which it falls."""
    reward_scale: Positive | Literal["auto"] = "auto"
    """As for the algorithms that learn from replay."""
    max_grad_norm: Positive = 10.0
    """The gradient of each network is clipped to this norm."""

    # VDN's settings that PQN has no use for. Without a type, they are no keys.
    buffer_size, warmup_env_steps, double_q, n_step = None, 0, False, 1
