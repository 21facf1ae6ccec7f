"""The keys of `marl play`."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from marl.config.validation import Episodes, Range, Seed


@dataclass(frozen=True)
class PlaySettings:
    """Take one seat yourself, against any policy.

    checkpoint=PATH, env=NAME and players.SEAT=WHO fill the other seats as in `marl evaluate`.
    seat=AGENT is yours: by default the first that is free. Turn-based and matrix games are played
    in the terminal, and the rest in a window at `fps` steps a second; ui= chooses. Play goes on
    until you press q, or for `episodes`. With no seed, each session is different.
    """

    checkpoint: str | None = None
    """The policies that fill the other seats."""
    env: dict[str, Any] = field(default_factory=dict)
    """The game, or changes to the checkpoint's."""
    players: dict[str, Any] = field(default_factory=dict)
    """Who fills a seat: `players.SEAT=WHO`."""
    seat: str | None = None
    """Your agent. By default the first that is free."""
    ui: Literal["auto", "terminal", "window"] = "auto"
    """auto is the terminal for turn-based and matrix games, and otherwise a window."""
    fps: Annotated[float, Range(0.5, 1000)] | None = None
    """Steps a second in the window. By default the game's own."""
    episodes: Episodes | None = None
    """How many to play. By default play goes on until you leave."""
    seed: Seed | None = None
    """The same seed and the same moves give the same game. By default it is new each time."""
    greedy: bool = False
    """Policies take their likeliest action, and do not sample."""
    mixture: bool | None = None
    """A checkpoint plays its population's mixture. By default only PSRO's does."""
    trust: bool = False
    """Open checkpoints that name an import path, which runs code."""
