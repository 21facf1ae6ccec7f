"""The keys of `marl sweep`."""

from dataclasses import dataclass, field
from typing import Annotated

from marl.config.directions import Mode, direction, mode_of
from marl.config.validation import Range

MAX_TRIALS = 1000


@dataclass(frozen=True)
class SweepOptions:
    """How a sweep searches and scores."""

    trials: Annotated[int, Range(1, MAX_TRIALS)] = 20
    """How many settings a search of intervals tries. A grid tries all of its own."""
    seeds: Annotated[int, Range(1, 100)] = 1
    """The runs of each setting, with `seed`, `seed` + 1 and so on. Its score is their mean."""
    metric: str = "evaluation/score"
    """Any key of metrics.jsonl. A run's score is its last value."""
    mode: Mode | None = None
    """Whether the highest score is the best, or the lowest. null: as a built-in metric has it."""
    asha: bool = False
    """Stop the worse trials early."""
    parallel: Annotated[int, Range(1, 1024)] | None = None
    """The runs at once. null: as the cores allow."""

    def __post_init__(self) -> None:
        # An unknown one is refused later, so that a misspelt metric is reported as that.
        object.__setattr__(self, "mode", self.mode or direction(self.metric))

    def require_mode(self) -> Mode:
        return mode_of(self.metric, self.mode, "sweep.mode")


@dataclass(frozen=True)
class SweepSettings:
    """Search hyperparameters. Every key of `marl train` may be given, or swept.

      marl sweep env=simple_adversary algorithm.lr=1e-3,3e-3 'algorithm.epochs=range(2,5)'
      marl sweep env=simple_spread 'algorithm.lr=tag(log,interval(1e-4,1e-2))' sweep.asha=true

    Lists alone give a grid, and intervals a search of sweep.trials trials. Each trial is scored by
    the last value of sweep.metric, averaged over sweep.seeds runs. After an interruption,
    repeat the command with the same run_dir, or use `marl resume`.
    """

    run_dir: str | None = None
    """The sweep's folder. null: a new one under runs/."""
    sweep: SweepOptions = field(default_factory=SweepOptions)
    overrides: tuple[str, ...] = ()
