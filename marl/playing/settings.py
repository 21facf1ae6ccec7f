"""The keys of `marl play`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from marl.config.validation import Episodes, Range, Seed
from marl.evaluation.settings import Seats


@dataclass(frozen=True)
class PlaySettings(Seats):
    """Take one seat yourself, against any policy.

    checkpoint=PATH, env=NAME and players.SEAT=WHO fill the other seats as in `marl evaluate`.
    seat=AGENT is yours: by default the first that is free. Turn-based and matrix games are played
    in the terminal, and the rest in a window at `fps` steps a second. ui=browser plays any game
    from a page, and needs no display. Play lasts until you press q, or for `episodes`. With no
    seed, each session is different.
    """

    seat: str | None = None
    """Your agent. By default the first that is free."""
    ui: Literal["auto", "terminal", "window", "browser"] = "auto"
    """auto: the terminal for turn-based and matrix games, or else a window, or else the browser."""
    port: Annotated[int, Range(0, 65535)] = 0
    """Where on 127.0.0.1 the page is served. 0 takes a free port."""
    fps: Annotated[float, Range(0.5, 1000)] | None = None
    """Steps a second in the window or the browser. By default the game's own."""
    episodes: Episodes | None = None
    """How many to play. By default play lasts until you leave."""
    seed: Seed | None = None
    """The same seed and the same moves give the same game. By default it is new each time."""
