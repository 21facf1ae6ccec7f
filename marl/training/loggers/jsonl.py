"""metrics.jsonl, which every run has and marl's other commands read."""

from marl.checkpoints import run_folder
from marl.config.directions import DIVERGED
from marl.rllib.results import Diverged
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics


class JSONLinesLogger(Callback):
    """Appends each line. One that a checkpoint follows reaches the disk first."""

    def on_log(self, run: ActiveRun, metrics: Metrics) -> None:
        run_folder.append_metrics(run.path, metrics, durable=run.save_requested or run.stopping)

    def on_end(self, run: ActiveRun) -> None:
        """The line is at the step that failed, so resuming from an earlier one takes it back."""
        if isinstance(run.error, Diverged):
            line = {"env_steps": run.algorithm.env_steps, DIVERGED: 1}
            run_folder.append_metrics(run.path, line, durable=True)
