"""One run of a sweep, inside a Tune actor."""

import contextlib
import math
import os
import socket
import traceback
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marl import registry
from marl.checkpoints import finding, run_folder
from marl.config.resources import Resources
from marl.config.training import TrainConfig
from marl.errors import GameError, Notice, UserError, unknown
from marl.sweeps.state import is_sweep
from marl.training.callback import Callback, Metrics

if TYPE_CHECKING:
    from marl.training.active_run import ActiveRun

# Tune ends a trial by killing it. A file in here asks a run to save first, and then to end.
STOP = ".stop"
EVERY_RUN = "all"


@dataclass(frozen=True)
class Outcome:
    """With neither a score nor an error, the run was ended early."""

    score: float | None = None
    error: Exception | None = None
    notices: tuple[str, ...] = ()


class NoMetric(UserError):
    """A run reached its end, and never logged the metric."""


@dataclass(frozen=True)
class Job:
    """A run for a worker process to make. Calling it does the work.

    Attributes:
        config: Its `run_dir` is in the sweep's folder.
        judged: ASHA sees its metric as it goes.
        objects: The game, if it was given as a Python object.
    """

    config: TrainConfig
    metric: str
    judged: bool
    started_in: Path
    objects: dict[str, Any]

    @property
    def path(self) -> Path:
        return Path(str(self.config.run_dir))

    @property
    def asked_to_stop(self) -> bool:
        return any((self.path.parent / STOP / one).exists() for one in (self.path.name, EVERY_RUN))

    def __call__(self) -> Outcome:
        """A failure is returned, as Tune discards an actor that raises."""
        score, error = None, None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", Notice)
            warnings.filterwarnings("ignore", "The run has reached its limit", Notice)
            try:
                score = self._score()
            except (UserError, GameError) as known:
                error = known
            except (Exception, SystemExit):
                error = GameError(traceback.format_exc().rstrip())
        notices = dict.fromkeys(str(one.message) for one in caught if one.category is Notice)
        return Outcome(score, error, tuple(notices))

    def _score(self) -> float | None:
        from marl.training.running import train_or_resume

        if not is_sweep(self.path.parent):
            raise UserError(
                f"The node {socket.gethostname()} cannot see {self.path.parent}. "
                "Put run_dir on a file system that every node shares."
            )
        if self.asked_to_stop:
            return None
        with contextlib.suppress(OSError):
            os.chdir(self.started_in)
        registry.objects.update(self.objects)
        if not finding.checkpoints_of(self.path):
            # A kill may have left the beginnings of a run.
            run_folder.discard(self.path)
        reporter = _Reporter(self)
        metrics = train_or_resume(self.config, [reporter], progress=False).metrics
        if reporter.cut_short:
            return None
        if self.metric not in metrics:
            raise NoMetric(str(unknown("sweep.metric", self.metric, metrics)))
        if metrics[self.metric] is None:
            raise UserError(f"The last value of {self.metric} is not a number.")
        return float(metrics[self.metric])


def sharing_the_machine(resources: Resources) -> Resources:
    """The resources of a run that has others beside it: one core, unless it asks for more."""
    return replace(
        resources, threads=resources.threads or 1, auto_runners=resources.auto_runners or 0
    )


class _Reporter(Callback):
    """Tells the sweep of each tenth of the run, and ends the run when the sweep asks."""

    def __init__(self, job: Job) -> None:
        self.job, self.tenths, self.cut_short = job, 0, False

    def on_log(self, run: "ActiveRun", metrics: Metrics) -> None:
        from marl.rllib import tune

        now = int(10 * run.completed + 1e-6)
        value = metrics.get(self.job.metric, math.nan) if self.job.judged else None
        if self.tenths < now < 10 and math.isfinite(value or 0):
            self.tenths = now
            tune.report(percent=10 * now, value=value)
        if not run.stopping and run.completed < 1 and self.job.asked_to_stop:
            self.cut_short = True
            run.abandoned = (self.job.path.parent / STOP / self.job.path.name).exists()
            run.stop()

    def state_dict(self) -> dict[str, Any]:
        return {}
