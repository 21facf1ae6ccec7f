"""The keys under `env.preprocessing`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from marl import Range


@dataclass(frozen=True)
class Preprocessing:
    """What stands between the emulator and the agents, in the order in which it is applied."""

    noop_max: Annotated[int, Range(0, 1000)] = 30
    """An episode begins with up to this many frames in which nobody moves."""
    sticky_actions: Annotated[float, Range(0, 0.99)] = 0.25
    """The chance, in each frame and for each agent, that its joystick stays put."""
    screen: Literal["live", "frozen", "blank"] = "live"
    """To test whether agents look: they see the episode's first frame throughout, or black."""
    grayscale: bool = True
    """One channel for each frame and not three, unless `obs_type` is given."""
    max_frames: Annotated[int, Range(1, 8)] = 2
    """Each pixel is the brightest of this many last frames, since sprites flicker."""
    frame_skip: Annotated[int, Range(1, 64)] = 4
    """The frames in a step."""
    resize: bool = True
    """Whether frames are scaled to `height` and `width`."""
    height: Annotated[int, Range(20, 256)] = 84
    """Of a scaled frame, in pixels."""
    width: Annotated[int, Range(20, 256)] = 84
    """Of a scaled frame, in pixels."""
    frame_stack: Annotated[int, Range(1, 16)] = 4
    """How many steps an observation holds, the newest last."""
    agent_indicator: bool = True
    """A channel for each agent, lit for the one who is looking."""
    clip_rewards: bool = True
    """Training sees a step's reward clipped to [-1, 1]. Reports never do."""


# The first six of the joystick's positions: none, fire, and the four directions.
ENTOMBED_ACTIONS = 6


@dataclass(frozen=True)
class EntombedPreprocessing(Preprocessing):
    """The preprocessing of `entombed_cooperative`, which has three more keys."""

    view: Literal["screen", "window", "maze"] = "screen"
    """The whole screen, crops of it that follow the player, or a short vector read from RAM."""
    reduced_actions: bool = False
    """No diagonals, which only keep a player going, and fire only by itself."""
    shaping: bool = False
    """Training is paid for progress and charged for dying. Reports never are."""


@dataclass(frozen=True)
class OthelloPreprocessing(Preprocessing):
    """The preprocessing of `othello`, which has one more key."""

    view: Literal["screen", "cells"] = "screen"
    """The whole screen, or one pixel of each cell: own discs, the rival's, and own cursor."""
