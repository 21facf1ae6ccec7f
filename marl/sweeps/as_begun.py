"""The overrides of a sweep's trials, with those that keep them as they were when it began."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from marl import files
from marl.checkpoints import migrations
from marl.checkpoints.checkpoint import load
from marl.composition.sources import GROUPS
from marl.config.overrides import key_of, written
from marl.config.training import TrainConfig
from marl.config.validation import flat
from marl.errors import UserError
from marl.sweeps.space import Point, Space
from marl.sweeps.state import SweepState

Compose = Callable[[Sequence[str]], TrainConfig]


@dataclass(frozen=True)
class Trials:
    """Turns a point into overrides and a config.

    Attributes:
        earlier: The state that the sweep's folder holds.
        teams: Those that its first trials were found to have.
    """

    space: Space
    compose: Compose
    earlier: SweepState | None = None
    teams: dict[str, list[str]] = field(default_factory=dict)

    def config(self, point: Point) -> TrainConfig:
        return self.compose(self.words(point))

    def words(self, point: Point) -> list[str]:
        words, earlier = self.space.words(point), self.earlier
        if earlier is None or earlier.begun_in == migrations.FORMAT_VERSION:
            return words
        today, given = files.plain(asdict(self.compose(words))), set(map(key_of, words))
        then = flat(migrations.trial(today, earlier.begun_in, given, earlier.config))
        now = flat(today)
        if self._is_like_the_first(earlier, point):
            # A recipe or a plugin may have changed too. Text could be a stranger's, and name code.
            numbers = {k: v for k, v in earlier.config.items() if isinstance(v, int | float)}
            known = migrations.comparable(today).keys() - given
            then |= {key: value for key, value in numbers.items() if key in known}
        if self.teams and not today["env"]["teams"]:
            then["env.teams"] = self.teams
        changed = {key: value for key, value in then.items() if now.get(key, ...) != value}
        return [*words, *(f"{key}={written(value, key)}" for key, value in changed.items())]

    def _is_like_the_first(self, earlier: SweepState, point: Point) -> bool:
        """Whether it has the defaults of the trial whose config the sweep stored."""
        ours, theirs = (
            {word for word in space.fixed if not word.startswith(("resources.", "ray."))}
            for space in (self.space, earlier.space)
        )
        choices = [key for key in point if key in GROUPS or key.startswith("env.")]
        return ours == theirs and all(point[key] == earlier.first.get(key) for key in choices)


def teams_as_begun(folder: Path, earlier: SweepState, trusted: bool) -> dict[str, Any]:
    """The teams that an earlier release found, if all the trials play one game."""
    games = any(key.startswith(("env", "experiment")) for key in earlier.space.keys)
    if earlier.begun_in == migrations.FORMAT_VERSION or games:
        return {}
    for trial in earlier.trials:
        with contextlib.suppress(UserError):
            record = load(folder / trial.run_name(0), trusted).contents.record
            teams = record.game_teams.members
            agents = [agent for members in teams.values() for agent in members]
            plain = all(re.fullmatch(r"[\w-]+", name) for name in (*teams, *agents))
            return dict(teams) if plain and set(agents) == set(record.spaces) else {}
    return {}
