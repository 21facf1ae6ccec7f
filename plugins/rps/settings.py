"""The keys of the `marl rps` commands. Each docstring is that command's help."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from marl import Range, UserError
from marl_plugins.rps.response import Shift

MAX_POPULATION = 60

Prize = Annotated[float, Range(0, 1_000_000)]
Seed = Annotated[int, Range(0, 2**63 - 1)]


@dataclass(frozen=True)
class LabSettings:
    """Serve a page on which to play, solve the game, watch a population and compare players.

    It prints an address to open, and runs until Ctrl-C.
    """

    players: tuple[Any, ...] = ()
    """More players to choose from, each as players.SEAT takes it."""
    trust: bool = False
    """Open checkpoints that name code to import, or a path."""
    port: Annotated[int, Range(0, 65535)] = 0
    """Where on 127.0.0.1 the page is served. 0 takes a free port."""
    seed: Seed | None = None
    """Decides your opponent's draws. By default they are new in each match."""


@dataclass(frozen=True)
class SolveSettings:
    """Find the maximin strategy where a win pays a, a tie 1 and a loss 0."""

    a: Prize = 2.0
    """What a win pays. The game is constant-sum only at 2."""
    num_actions: int = 3
    """The number of throws: odd, and 3 or more."""


@dataclass(frozen=True)
class CycleSettings:
    """Measure how a population cycles, when its players are paired at random each round."""

    win: Shift = field(default_factory=Shift)
    """After a win, the chance of a step from rock to paper to scissors (plus) and back (minus)."""
    tie: Shift = field(default_factory=Shift)
    """The same after a tie. Each chance is a third by default."""
    loss: Shift = field(default_factory=Shift)
    """The same after a loss."""
    checkpoint: str | None = None
    """A trained rps policy for every player, in place of those chances."""
    a: Prize = 2.0
    """What a win pays. A tie pays 1 and a loss 0."""
    population: Annotated[int, Range(2, MAX_POPULATION)] = 6
    """The number of players: even, and at most 60."""
    repeats: Annotated[int, Range(2, 10_000)] | None = None
    """How many populations are simulated: 200, or 10 of a checkpoint."""
    rounds: Annotated[int, Range(2, 1_000_000)] | None = None
    """How long each is measured: 2,000, or 300 for a checkpoint."""
    seed: Seed = 0
    """Decides the simulation."""
    plot: str | None = None
    """Where to draw the triangle of states: a .png, .svg or .pdf file."""

    def __post_init__(self) -> None:
        if self.population % 2:
            raise UserError(
                "population must be even, as the players meet in pairs. "
                f"Use {self.population - 1} or {self.population + 1}, not {self.population}."
            )
        if self.checkpoint is not None and {self.win, self.tie, self.loss} != {Shift()}:
            raise UserError("A checkpoint plays by its own policy. Remove win.*, tie.* and loss.*.")
        if self.plot is not None and Path(self.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise UserError(f"plot={self.plot} is no picture. End it in .png, .svg or .pdf.")


@dataclass(frozen=True)
class BotsSettings:
    """Score a player against the 43 RoShamBo competition bots, over matches of 1,000 throws.

    The aggregate score is its mean return, minus the most that any one bot wins from it.
    """

    player: Any
    """A scripted opponent or a checkpoint, as players.SEAT takes it."""
    episodes: Annotated[int, Range(2, 1000)] = 10
    """Matches against each bot."""
    seed: Seed = 0
    """Decides every match."""
