"""What a checkpoint holds. docs/runs.md describes the files."""

from dataclasses import dataclass, field, fields
from typing import Any

from marl.config.validation import NonNegative
from marl.envs.teams import Teams
from marl.models.spec import PolicySpec
from marl.models.weights import Weights
from marl.players.seating import Seating

Policies = dict[str, Weights]


@dataclass(frozen=True)
class Progress:
    """How far a run has come.

    Attributes:
        seconds: In the training loop, less evaluation and saving.
        elapsed: Seconds with those included, which `stop.minutes` limits.
    """

    env_steps: int = 0
    iteration: int = 0
    seconds: NonNegative = 0.0
    elapsed: NonNegative = 0.0


@dataclass(frozen=True)
class Population:
    """Past snapshots, or partners.

    Attributes:
        snapshots: Names among the checkpoint's `members`, oldest first.
        mixture: For each learning team, the weight of each snapshot as that team.
        win_rates: For each learning team, its recent score against each snapshot.
        payoffs: PSRO's table: the first team as one snapshot, against the second as another.
        partners, held_out: Names among the `members`: whom it trains with, and is scored with.
    """

    snapshots: list[str] = field(default_factory=list)
    mixture: dict[str, list[NonNegative]] = field(default_factory=dict)
    win_rates: dict[str, list[float]] = field(default_factory=dict)
    payoffs: list[list[float]] = field(default_factory=list)
    partners: list[str] = field(default_factory=list)
    held_out: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [*self.snapshots, *self.partners, *self.held_out]


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """What is the same in memory and in manifest.json.

    Attributes:
        config: The resolved training config.
        spaces: Each agent's spaces, for people to read.
        teams: The learning agents of each team.
        game_teams: All the agents of each, and how the teams are known.
        score: The metric that `checkpoints.best` names, if it was measured at this step.
        tolerant: It began before some faults of a game were refused, and goes on despite them.
    """

    config: dict[str, Any]
    spaces: dict[str, dict[str, str]]
    teams: dict[str, list[str]]
    game_teams: Teams
    progress: Progress
    score: float | None
    population: Population
    tolerant: bool = False


@dataclass(frozen=True, kw_only=True)
class Record(RunInfo):
    """All but the run's own weights.

    Attributes:
        frozen: Who filled the seats which did not learn.
        rivals: Whom `evaluation.against` stood for.
        teacher: Whom the learners imitate, in their own seats.
        tasks: Whom each of `evaluation.tasks` named.
    """

    frozen: Seating
    rivals: Seating
    teacher: Seating = ()
    tasks: dict[str, Seating] = field(default_factory=dict)


@dataclass(frozen=True)
class Contents:
    """A checkpoint in memory, but for what only resuming needs.

    Attributes:
        policies: The ones that learned.
        members: The policies of each of the population's names.
    """

    record: Record
    policies: Policies
    members: dict[str, Policies]


@dataclass(frozen=True)
class PlayerEntry:
    """A player in manifest.json: a scripted opponent with its options, or one of `members`."""

    opponent: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    member: str | None = None
    greedy: bool = False


@dataclass(frozen=True)
class AssignmentEntry:
    seats: dict[str, PlayerEntry]
    weight: NonNegative


@dataclass(frozen=True, kw_only=True)
class Manifest(RunInfo):
    """manifest.json.

    Attributes:
        members: The snapshots, and the trained players of the seatings.
        files: The SHA-256 of each safetensors file, by its stem.
    """

    format_version: int
    frozen: list[list[AssignmentEntry]]
    rivals: list[list[AssignmentEntry]]
    teacher: list[list[AssignmentEntry]]
    tasks: dict[str, list[list[AssignmentEntry]]] = field(default_factory=dict)
    policies: dict[str, PolicySpec]
    members: dict[str, dict[str, PolicySpec]]
    packages: dict[str, str]
    files: dict[str, str]

    def pools(self) -> list[list[AssignmentEntry]]:
        seatings = self.frozen, self.rivals, self.teacher, *self.tasks.values()
        return [pool for seating in seatings for pool in seating]

    def player_entries(self) -> list[PlayerEntry]:
        return [entry for pool in self.pools() for one in pool for entry in one.seats.values()]


def run_info(source: RunInfo) -> dict[str, Any]:
    return {one.name: getattr(source, one.name) for one in fields(RunInfo)}
