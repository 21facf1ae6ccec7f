"""Runs a league in the training loop."""

from dataclasses import replace

from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics
from marl.training.league import League
from marl.training.new_run import untrained
from marl.training.stop_condition import periods

# How many snapshots a run takes, unless `competition.every_env_steps` is set.
SNAPSHOTS_IN_RUN = 20


class LeagueCallback(Callback):
    """Takes snapshots, logs the win rates against them, and seats them as opponents."""

    def on_start(self, run: ActiveRun) -> None:
        self._league = League(run.run_spec, run.record.population, run.members, run.record.frozen)
        if not self._league.snapshots:
            self._league.add(run.algorithm.policies(), 0)
        self._prepare_next_iteration(run)

    def on_iteration(self, run: ActiveRun, metrics: Metrics) -> None:
        metrics.update(self._league.observe(run.episodes))
        if run.due(run.config.competition.every_env_steps, SNAPSHOTS_IN_RUN):
            self._league.add(run.algorithm.policies(), run.env_steps)
        self._prepare_next_iteration(run)

    def _prepare_next_iteration(self, run: ActiveRun) -> None:
        league, settings = self._league, run.config.competition
        run.record = replace(run.record, population=league.population())
        run.members = {one.name: dict(one.policies) for one in league.snapshots}
        run.algorithm.opponents = [league.opponents()]
        if settings.name == "psro":
            run.algorithm.evaluated = league.mixture()
        if settings.restart:
            # Each generation runs through the schedules again.
            every = settings.every_env_steps
            run.schedule = periods(run.config.stop, run.progress, every, SNAPSHOTS_IN_RUN) % 1
            if run.iteration and league.took_one_at(run.env_steps):
                run.next_policies = untrained(run.run_spec, generation=run.iteration)
