"""What the commands that play episodes have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

from marl.config.resources import RayConfig
from marl.config.validation import Count, Episodes, Range, Seed

# Is told how many are done, how many there are, and what they are.
Watcher = Callable[[int, int, str], None]


def unwatched(done: int, total: int, what: str) -> None:
    """The `Watcher` that shows nothing."""


@dataclass(frozen=True)
class Runners:
    """The processes that play."""

    runners: Annotated[int, Range(0, 1024)] = 0
    """Remote processes that share the episodes, which changes no result. 0 plays in this one."""


@dataclass(frozen=True)
class Seats:
    """The keys that choose a game, and who sits in it."""

    checkpoint: str | None = None
    """A run, RUN/best, a checkpoint's folder or trained:NAME. It brings its game and policies."""
    players: dict[str, Any] = field(default_factory=dict)
    """{SEAT: WHO}: a scripted opponent, a checkpoint, or a list to draw from."""
    env: dict[str, Any] = field(default_factory=dict)
    """Changes to the checkpoint's game, or another game."""
    greedy: bool = False
    """Policies take their likeliest action, and do not sample."""
    mixture: bool | None = None
    """Play a run's population, and not its latest policy. null: only for PSRO."""
    trust: bool = False
    """Open checkpoints that name code to import, or a path."""


@dataclass(frozen=True)
class Playing(Seats):
    """The keys of every command that measures episodes."""

    episodes: Episodes | None = None
    """How many to play. null: 100, or fewer if the game is slow."""
    max_episode_steps: Count | None = None
    """An episode that runs longer is cut short, and reported so. null: the game's own cap."""
    seed: Seed = 0
    """Decides the episodes and the players' draws."""
    reference: bool = True
    """Play the reference env. false: the batched twin, where there is one."""
    resources: Runners = field(default_factory=Runners)
    ray: RayConfig = field(default_factory=RayConfig)


@dataclass(frozen=True)
class EvaluateSettings(Playing):
    """Play episodes, and report each agent's mean return with a 95% interval.

    checkpoint=PATH brings its game and fills every seat; env=NAME alone seats random players.
    players.SEAT=WHO seats someone else, and env.kwargs.* changes the game. Actions are sampled
    unless greedy=true. mixture=true plays a population, which is the default for PSRO.
    reference=false uses the batched twin. video=FILE films one more episode, as .gif or .mp4.
    record=FILE.npz saves the episodes, and replay=FILE.html is a page to step through some of them.
    episodes is 100 unless the game asks for fewer.
    """

    video: str | None = None
    """A .gif or .mp4 file for one more episode."""
    record: str | None = None
    """An .npz file for every step of the episodes."""
    replay: str | None = None
    """An .html file that shows what each agent saw and thought, in the best and worst episodes."""
    partners: str | list[str] | None = None
    """Runs, checkpoints or patterns that the checkpoint also plays with, from each of its seats.

    null: its run's held-out partners, unless `players` or `env` is given. []: none.
    """


@dataclass(frozen=True)
class TournamentSettings(Playing):
    """Play everyone against everyone from every seat, and rate them.

      marl tournament env=rps players=[rock,paper,scissors]
      marl tournament 'players=[runs/a,runs/b/best,random,{who:mcts,name:search}]'
      marl tournament 'players=runs/rps_*'
      marl tournament checkpoint=runs/a

    A player is a scripted opponent, a run (its latest), a checkpoint, a pattern, or a folder of
    runs such as a sweep's. checkpoint=RUN enters each checkpoint that the run kept. The game is the
    first checkpoint's, with env.* laid over it. Every seating plays the same episode seeds,
    by default as many as in `marl evaluate`.
    In a cooperative game the players are partners, and self-play is compared with cross-play.
    """

    players: Any = ()
    """The entrants."""
    checkpoint: str | None = None
    """A run, each of whose checkpoints enters."""
