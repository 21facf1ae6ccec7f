"""Decides when a run saves, and which checkpoints it keeps."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

from marl.checkpoints import finding, writing
from marl.config.directions import mode_of, sign
from marl.errors import notice, unknown
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics


class CheckpointCallback(Callback):
    """Saves periodically and at each new best score, and keeps the latest few and the best."""

    def on_start(self, run: ActiveRun) -> None:
        self._settings, self._saved = run.config.checkpoints, run.progress
        best = finding.best_of(run.path)
        merit = None if best is None else finding.merit(best)
        self._best = -math.inf if merit is None else merit
        for leftover in (run.path / finding.CHECKPOINTS).glob(f".*{writing.PARTIAL}"):
            shutil.rmtree(leftover, ignore_errors=True)

    def on_log(self, run: ActiveRun, metrics: Metrics) -> None:
        name = self._settings.best or ""
        score = metrics[name] if math.isfinite(metrics.get(name, math.nan)) else None
        step = run.env_steps
        if name.startswith("evaluation/"):
            step = int(metrics.get("evaluation/env_steps", step))
        folder = run.path / finding.CHECKPOINTS / finding.folder_name(step)
        run.record = replace(run.record, score=None)
        # Untrained weights are nobody's best.
        if score is not None and (step or run.config.warm_start):
            merit = score * sign(mode_of(name, self._settings.mode, "checkpoints.mode"))
            if folder.exists():
                writing.set_score(folder, score)
            elif step == run.env_steps:
                run.record = replace(run.record, score=score)
                if merit > self._best:
                    run.save()
            self._best = max(self._best, merit)
        if run.background_evaluation == run.env_steps or self._period_ended(run):
            run.save()

    def on_checkpoint(self, run: ActiveRun, path: Path) -> None:
        self._saved = run.progress
        best, awaited = finding.best_of(run.path), run.background_evaluation
        for folder in finding.checkpoints_of(run.path)[: -self._settings.keep]:
            if folder != best and not (awaited and folder.name == finding.folder_name(awaited)):
                writing.remove(folder)

    def on_end(self, run: ActiveRun) -> None:
        name, logged = self._settings.best, run.metrics
        ended_well = run.error is None and not run.interrupted.is_set()
        if ended_well and name and name not in logged and "evaluation/score" in logged:
            notice(f"No best checkpoint was kept. {unknown('metric', name, logged)}")

    def _period_ended(self, run: ActiveRun) -> bool:
        steps, minutes = self._settings.every_env_steps, self._settings.every_minutes
        now, saved = run.progress, self._saved
        return (steps is not None and now.env_steps // steps > saved.env_steps // steps) or (
            minutes is not None and now.elapsed - saved.elapsed >= 60 * minutes
        )
