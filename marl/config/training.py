"""The settings of a training run."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from marl.config.directions import Mode, mode_of
from marl.config.env import EnvConfig
from marl.config.resources import RayConfig, Resources
from marl.config.tasks import as_stored
from marl.config.validation import (
    MAX_EPISODES,
    Count,
    Episodes,
    Fraction,
    NonNegative,
    Positive,
    Range,
    Seed,
)
from marl.errors import UserError
from marl.markers import options


@dataclass(frozen=True)
class Stop:
    """When a run ends: at whichever limit comes first."""

    env_steps: Count | None = None
    """The most env steps. With no minutes either: the game's default, or a million."""
    minutes: Positive | None = None
    """The most minutes, with evaluation and saving, over all the run's resumptions."""
    score: float | None = None
    """End once `evaluation/score` reaches this."""


@dataclass(frozen=True)
class PeriodicEvaluation:
    """Evaluation during training. There is always one at step 0 and one at the end."""

    times: Annotated[int, Range(1, 10_000)] | None = None
    """How many, evenly through the run. null: ten, or three in a sweep without ASHA."""
    every_env_steps: Count | None = None
    """The env steps between evaluations, in place of `times`."""
    episodes: Annotated[int, Range(0, MAX_EPISODES)] = 32
    """The episodes in each. 0 turns evaluation off."""
    against: Any = None
    """Whom each learning team faces for `evaluation/score`.

    null: `random` in the place of rivals that learn. Where no rivals learn, it replaces the frozen
    players, and is refused if there are none.
    """
    greedy: bool = False
    """Policies take their likeliest action, and do not sample. Q-learners always do."""
    max_episode_steps: Count | None = None
    """An episode that runs longer is cut short, and reported so.

    null: the game's own cap, or 200 steps if random play reaches that cap.
    """
    video: bool = False
    """Log a clip of each evaluation."""
    tasks: dict[str, Any] = field(default_factory=dict)
    """{NAME: {KEY: VALUE}}: more evaluations, each logged under `evaluation/NAME/`.

    The keys are `marl evaluate`'s env, players, greedy, episodes, max_episode_steps, seed and
    reference. A task that is null is left out.
    """

    def __post_init__(self) -> None:
        given = {name: task for name, task in self.tasks.items() if task is not None}
        object.__setattr__(self, "tasks", {name: as_stored(name, given[name]) for name in given})


@dataclass(frozen=True)
class Checkpointing:
    """When a run saves. It also saves at its start, at its end and at each new best score."""

    every_env_steps: Count | None = None
    """The env steps between checkpoints."""
    every_minutes: Positive | None = 5.0
    """The minutes between checkpoints."""
    keep: Count = 3
    """How many of the latest to keep, beside the best."""
    best: str | None = "auto"
    """The metric that chooses the best checkpoint. null keeps no best.

    auto: `evaluation/exploitability` where the run logs it and all rivals learn, and otherwise
    `evaluation/score`.
    """
    mode: Mode | None = None
    """Whether its highest value is the best, or its lowest. null: as a built-in metric has it."""
    replay: bool = False
    """Save the replay buffer in every checkpoint. An early stop saves it too. Not for rllib_dqn."""

    def __post_init__(self) -> None:
        if self.best not in (None, "auto"):
            mode_of(self.best, self.mode, "checkpoints.mode")


@dataclass(frozen=True)
class Competition:
    """Snapshots as opponents, or as partners. `competition=NAME` chooses the scheme."""

    name: Literal["none", "self_play", "league", "psro", "partners"] = "none"
    """Set by `competition=NAME`."""
    every_env_steps: Count | None = None
    """The env steps between snapshots, or in a PSRO generation. null: twenty in the run."""
    population: Annotated[int, Range(2, 256)] = 16
    """The most snapshots kept. The oldest goes; in a league the weakest; in PSRO the least used.

    With `partners`: how many self-play runs are trained as its population.
    """
    latest: Fraction = 0.5
    """The share of episodes in which the learners play each other. PSRO has none."""
    priority: NonNegative = 0.0
    """A snapshot is met in proportion to the chance of losing to it, to this power."""
    anchors: dict[str, Fraction] = field(default_factory=dict)
    """{OPPONENT: SHARE} of all episodes go to scripted players. `latest` splits the rest."""
    episodes: Episodes = 512
    """The episodes that estimate each entry of PSRO's payoff table."""
    restart: bool = False
    """Start each generation from new weights."""
    runs: str | list[str] | None = None
    """Existing runs or checkpoints, or patterns, as the population of `partners`."""
    held_out: Annotated[int, Range(0, 256)] = 0
    """How many more self-play runs `partners` trains, and meets only in evaluation."""
    held_out_runs: str | list[str] | None = None
    """Existing runs or checkpoints, or patterns, in place of those."""
    partner: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Changes to `stop`, `algorithm` and `model` for the self-play runs: {stop:{env_steps:1e6}}."""

    def __post_init__(self) -> None:
        if (self.runs or self.held_out_runs) and self.name != "partners":
            raise UserError("Runs are named as partners, but not met. Add competition=partners.")
        for section, changes in self.partner.items():
            if section not in ("stop", "algorithm", "model") or "name" in changes:
                raise UserError(
                    "competition.partner changes only keys under stop, algorithm and model, and no "
                    "name. For other partners, train them first and give competition.runs."
                )


@dataclass(frozen=True)
class Imitation:
    """How the learners follow `teacher`."""

    weight: NonNegative = 1.0
    """The imitation loss's weight at the start, beside the policy loss's 1."""
    until: Annotated[float, Range(0.001, 1)] = 0.5
    """The share of the run over which that weight falls to 0."""
    view: Literal["auto", "student", "teacher"] = "auto"
    """The teacher sees the student's observation, or the game's `teacher_observation`.

    auto: the latter, if there is one that fits.
    """


@dataclass(frozen=True)
class TrainConfig:
    """Everything that describes a training run."""

    env: EnvConfig
    """The game."""
    algorithm: dict[str, Any]
    """The algorithm's `name`, beside its own settings."""
    model: dict[str, Any]
    """The model's `name`, beside its own settings."""
    competition: Competition = field(default_factory=Competition)
    """Snapshots as opponents, or as partners."""
    sharing: Literal["group", "all", "none"] | dict[str, str] = "group"
    """Who shares a policy: group, all, none, or {SEAT: POLICY}."""
    players: dict[str, Any] = field(default_factory=dict)
    """{SEAT: WHO} freezes a seat: a scripted opponent or a checkpoint plays it."""
    warm_start: str | None = None
    """A checkpoint to take the first weights from."""
    teacher: str | dict[str, Any] | None = None
    """A checkpoint or scripted opponent (one WHO) whose choices the learners also imitate."""
    imitation: Imitation = field(default_factory=Imitation)
    """How the learners follow `teacher`."""
    trust: bool = False
    """Open checkpoints that name an import path, which runs code."""
    seed: Seed = 0
    """The one seed from which all the run's randomness comes."""
    run_dir: str | None = None
    """The run's folder. null: a new one under runs/."""
    stop: Stop = field(default_factory=Stop)
    """When the run ends."""
    evaluation: PeriodicEvaluation = field(default_factory=PeriodicEvaluation)
    """Evaluation during training."""
    checkpoints: Checkpointing = field(default_factory=Checkpointing)
    """When the run saves, and what it keeps."""
    callbacks: list[str | dict[str, Any]] = field(default_factory=list)
    """Each a plugin's name, MODULE:NAME or FILE.py:NAME, or {callback: NAME, OPTION: VALUE}."""
    loggers: list[str | dict[str, Any]] = field(default_factory=lambda: ["tensorboard"])
    """Any of tensorboard, wandb, mlflow and csv, each also as {logger: NAME, OPTION: VALUE}."""
    resources: Resources = field(default_factory=Resources)
    """The processes, threads and GPUs to use."""
    ray: RayConfig = field(default_factory=RayConfig)
    """The cluster to use."""
    extra: dict[str, Any] = field(default_factory=dict)
    """Your own top-level keys, such as `+my.note=x`. They are kept with the run, and unused."""
    variables: dict[str, str] = field(default_factory=dict)
    """Set by marl: a keyed hash of each environment variable that the results depend on."""

    def __post_init__(self) -> None:
        for key in ("callbacks", "loggers"):
            given = getattr(self, key)
            entries = [one if isinstance(one, str) else options(one, key) for one in given]
            object.__setattr__(self, key, entries)
