"""Warns of a run that cannot be learning."""

import re

from marl.algorithms.plugin import plugin_of
from marl.envs.learnability import TrainingMonitor
from marl.errors import notice
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics
from marl.training.instability import InstabilityMonitor


class LearningCheckCallback(Callback):
    """Passes on a game's advice, feeds the monitors, and notes a run that made no update."""

    def on_start(self, run: ActiveRun) -> None:
        spec = run.run_spec
        self._monitor = TrainingMonitor(spec.game, spec.learners, spec.shares_rewards)
        self._instability, self._first_step = InstabilityMonitor(spec), run.env_steps
        if not run.env_steps and (advice := spec.game.plugin.advice(run.config)):
            notice(advice)

    def on_iteration(self, run: ActiveRun, metrics: Metrics) -> None:
        if plugin_of(run.run_spec).playback:
            return
        steps_per_copy = (run.env_steps - self._first_step) // run.run_spec.sampling.num_envs
        self._monitor.update(
            len(run.episodes), run.episodes.paid, steps_per_copy, last=run.stopping
        )
        self._instability.update(metrics, run.env_steps)

    def on_end(self, run: ActiveRun) -> None:
        learned = any(re.match("learner/.*(loss|grad)", name) for name in run.metrics)
        if run.iteration and run.stopping and run.error is None and not learned:
            notice(
                f"No loss was logged in {run.env_steps:,} env steps, so the policies may be "
                "untrained. Train for longer, or shorten the algorithm's warm-up."
            )
