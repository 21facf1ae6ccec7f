"""Shows a run's progress: a bar on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import time
from collections.abc import Iterable
from datetime import timedelta

from marl import progress
from marl.rollouts.episodes import reported_teams
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics

TEAM = "return/team/"
AGAINST = "evaluation/against/"
TEAMS_SHOWN = 4
EVALUATED = ("score", "exploitability")


class ProgressCallback(Callback):
    """Shows the steps, the speed, the time left, and how far the scores have come."""

    def on_start(self, run: ActiveRun) -> None:
        self._start, self._open = (time.monotonic(), run.completed), contextlib.ExitStack()
        self._untrained: Metrics = {}
        self._show = self._open.enter_context(progress.display("starting", sys.stdout, stays=True))

    def on_log(self, run: ActiveRun, metrics: Metrics) -> None:
        now, (began, start) = time.monotonic(), self._start
        if not run.iteration:
            self._start, self._untrained = (now, start), dict(metrics)
            return
        left = (1 - run.completed) * (now - began) / max(run.completed - start, 1e-9)
        text = "  ".join(
            [
                f"{run.env_steps:,} steps",
                f"{metrics['steps_per_second']:,.0f} steps/s",
                f"{timedelta(seconds=round(min(left, 1e9)))} left",
                *self._results(run),
            ]
        )
        self._show(run.completed, text, at_once=run.stopping)

    def on_end(self, run: ActiveRun) -> None:
        self._open.close()

    def _results(self, run: ActiveRun) -> list[str]:
        def figures(prefix: str, names: Iterable[str]) -> list[str]:
            shown = []
            for name in names:
                now, first = (one.get(prefix + name) for one in (run.metrics, self._untrained))
                if now is not None:
                    since = "" if first is None else f" (from {first:.3g})"
                    shown.append(f"{name} {now:.3g}{since}")
            return shown[:TEAMS_SHOWN]

        teams, against = reported_teams(run.run_spec.game.spec), run.config.evaluation.against
        # Rivals that learn move each other's returns, and the mean of their scores says little.
        if len(sides := figures(AGAINST, teams)) > 1:
            whom = "a fixed opponent" if against else "random"
            return [f"against {whom}: {', '.join(sides)}", *figures("evaluation/", EVALUATED[1:])]
        return [*figures(TEAM, teams), *figures("evaluation/", EVALUATED)]
