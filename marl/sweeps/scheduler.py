"""Chooses the runs that are still to do, and keeps the sweep's state as they end."""

import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from marl import files, registry
from marl.config.resources import RayConfig
from marl.config.training import TrainConfig
from marl.errors import GameError, UserError, notice
from marl.sweeps.job import EVERY_RUN, STOP, Job, NoMetric, Outcome, sharing_the_machine
from marl.sweeps.search import asha, next_point
from marl.sweeps.space import Point, typed
from marl.sweeps.state import SweepState, Trial

# Without ASHA only the last one counts, and ten would take a quarter of a short trial.
EVALUATIONS_IN_TRIAL = 3
# Is told how many of how many runs are done, with those under way as fractions.
Watch = Callable[[float, int], None]


class Scheduler:
    """The queue of a sweep's runs. Each seed is a job of its own, so seeds too run side by side.

    Attributes:
        errors: Those of this attempt's failed runs.
        fatal: An error that every trial would meet, for which the sweep was ended.
    """

    def __init__(
        self,
        folder: Path,
        state: SweepState,
        config_of: Callable[[Point], TrainConfig],
        asked_to_stop: threading.Event,
        watch: Watch,
    ) -> None:
        self.errors: list[Exception] = []
        self.fatal: Exception | None = None
        self._folder, self._state, self._config_of = folder, state, config_of
        self._asked_to_stop, self._ending = asked_to_stop, False
        self._asha = asha(state)
        self._waiting: deque[tuple[Trial, int]] = deque()
        self._running: dict[str, tuple[Trial, int]] = {}
        self._watch = watch
        self._fractions: dict[str, float] = {}
        for trial in state.trials:
            if trial.state == "unfinished" and state.space.holds(trial.point):
                self._enqueue(trial)

    @property
    def busy(self) -> bool:
        """A first seed that is still running may yet earn its other seeds."""
        return bool(self._running)

    def next_job(self, job_id: str) -> Job | None:
        while not self._ending and (self._waiting or self._begin_trial()):
            trial, repeat = self._waiting.popleft()
            if trial.state != "unfinished":
                continue
            try:
                job = self._job(trial, repeat)
            except (UserError, GameError) as error:
                self._record(trial, repeat, Outcome(error=error))
                continue
            self._running[job_id] = trial, repeat
            print(f"{trial.run_name(repeat)} starts", *typed(trial.point), flush=True)
            return job
        return None

    def on_report(self, job_id: str, values: dict[str, Any]) -> None:
        (trial, repeat), percent, value = self._running[job_id], values["percent"], values["value"]
        self._fractions[job_id] = percent / 100
        if value is not None and not trial.stopped:
            trial.curve[str(percent)] = value
            if not self._asha.keeps(trial.number, percent, value):
                trial.stopped = True
                self._ask_to_stop(trial.run_name(repeat))

    def on_end(self, job_id: str, outcome: Outcome | None) -> None:
        lost = GameError("Its process died: it crashed, ran out of memory, or lost its node.")
        self._fractions.pop(job_id, None)
        self._record(*self._running.pop(job_id), outcome or Outcome(error=lost))

    def on_step(self) -> None:
        self._watch(self._state.runs_done + sum(self._fractions.values()), self._state.runs)
        if self._asked_to_stop.is_set() and not self._ending:
            self._end()

    def _begin_trial(self) -> bool:
        state = self._state
        if (point := next_point(state, state.config["seed"])) is not None:
            state.trials.append(Trial(len(state.trials), point, [None] * state.options.seeds))
            state.write(self._folder)
            self._enqueue(state.trials[-1])
        return point is not None

    def _enqueue(self, trial: Trial) -> None:
        """Under ASHA the first seed decides whether the others are run."""
        repeats = [repeat for repeat, score in enumerate(trial.scores) if score is None]
        on_trial = self._state.options.asha and 0 in repeats
        self._waiting.extend((trial, repeat) for repeat in (repeats[:1] if on_trial else repeats))

    def _job(self, trial: Trial, repeat: int) -> Job:
        options = self._state.options
        config = self._config_of(trial.point)
        times = config.evaluation.times or (None if options.asha else EVALUATIONS_IN_TRIAL)
        config = replace(
            config,
            seed=config.seed + repeat,
            evaluation=replace(config.evaluation, times=times),
            run_dir=str(self._folder / trial.run_name(repeat)),
            resources=sharing_the_machine(config.resources),
            ray=RayConfig(),
        )
        objects = {
            name: one for name, one in registry.objects.items() if name == config.env.factory
        }
        return Job(config, options.metric, options.asha and repeat == 0, Path.cwd(), objects)

    def _record(self, trial: Trial, repeat: int, outcome: Outcome) -> None:
        state, name = self._state, trial.run_name(repeat)
        for message in outcome.notices:
            notice(message)
        if outcome.error is not None:
            self._fail(trial, name, outcome.error)
        elif outcome.score is not None:
            trial.scores[repeat], trial.stopped = outcome.score, False
            print(
                f"{name} scores {outcome.score:.5g} ({state.runs_done} of {state.runs} runs done)",
                flush=True,
            )
            if state.options.asha and repeat == 0:
                self._enqueue(trial)
        elif trial.stopped:
            print(f"{name} is stopped early, at {trial.score:.5g}", flush=True)
        state.write(self._folder)

    def _fail(self, trial: Trial, name: str, error: Exception) -> None:
        state = self._state
        # Another game or algorithm may log what this one does not.
        alike = not {"env", "algorithm", "competition", "experiment"} & set(state.space.keys)
        scored = any(score is not None for one in state.trials for score in one.scores)
        if isinstance(error, NoMetric) and alike and not scored:
            self.fatal = error
            self._end()
            return
        trial.error = str(error)
        repeated = "\n" in trial.error and trial.error in map(str, self.errors)
        reason = "with the same error as before." if repeated else trial.error
        print(f"{name} failed: {reason}", file=sys.stderr, flush=True)
        self.errors.append(error)

    def _end(self) -> None:
        self._ending = True
        self._ask_to_stop(EVERY_RUN)

    def _ask_to_stop(self, name: str) -> None:
        with files.writing(self._folder):
            (self._folder / STOP).mkdir(exist_ok=True)
            (self._folder / STOP / name).touch()
