"""Shows a run's progress: a bar on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import time
from datetime import timedelta

from marl import progress
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics

TEAM = "return/team/"
TEAMS_SHOWN = 4
EVALUATED = ("score", "exploitability")


class ProgressCallback(Callback):
    """Shows the steps, the speed, the time left, each team's return and the last score."""

    def on_start(self, run: ActiveRun) -> None:
        self._start, self._open = (time.monotonic(), run.completed), contextlib.ExitStack()
        self._show = self._open.enter_context(progress.display("starting", sys.stdout, stays=True))

    def on_log(self, run: ActiveRun, metrics: Metrics) -> None:
        now, (began, start) = time.monotonic(), self._start
        if not run.iteration:
            self._start = now, start
            return
        left = (1 - run.completed) * (now - began) / max(run.completed - start, 1e-9)
        teams = {k.removeprefix(TEAM): v for k, v in run.metrics.items() if k.startswith(TEAM)}
        shown: list[tuple[str, float | None]] = [*teams.items()]
        del shown[TEAMS_SHOWN:]
        shown += [(name, run.metrics.get(f"evaluation/{name}")) for name in EVALUATED]
        text = "  ".join(
            [
                f"{run.env_steps:,} steps",
                f"{metrics['steps_per_second']:,.0f} steps/s",
                f"{timedelta(seconds=round(min(left, 1e9)))} left",
                *(f"{name} {value:.3g}" for name, value in shown if value is not None),
            ]
        )
        self._show(run.completed, text, at_once=run.stopping)

    def on_end(self, run: ActiveRun) -> None:
        self._open.close()
