"""The training loop. All but learning and writing a checkpoint is done by callbacks."""

import contextlib
import time
import traceback
from collections.abc import Callable
from typing import Any

from marl.checkpoints.format import Progress
from marl.errors import GameError, UserError
from marl.rllib.results import Diverged
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics
from marl.training.last_good import LastGood
from marl.training.watchdog import Watchdog


class Loop:
    """Trains until a limit, a callback, a signal or an error ends the run, and then saves."""

    def __init__(self, run: ActiveRun, last_good: LastGood, watchdog: Watchdog) -> None:
        self._run, self._last_good, self._watchdog = run, last_good, watchdog
        self._started: list[Callback] = []

    def train(self, unevaluated: Metrics | None) -> None:
        """`unevaluated` is the line of the step that the run is at, if it awaits its evaluation."""
        run = self._run
        self._watchdog.guard(self._last_good.rescue)
        try:
            self._start(unevaluated)
            began = time.perf_counter() - run.progress.elapsed
            while not (run.stopping or run.interrupted.is_set()):
                self._learn(began)
                self._each("on_iteration", run.line)
                if run.stopping:
                    run.evaluate()
                self._log_and_save()
            self._watchdog.closing = True
            self._save(self._last_good.write)
            if run.paused:
                self._last_good.add_replay()
        except BaseException as error:
            self._watchdog.closing, run.error = True, error
            # What is raised is the first fault, such as a full disk, and not its echo.
            with contextlib.suppress(Exception):
                self._save(
                    lambda: self._last_good.rescue(replay=not isinstance(run.error, Diverged))
                )
                # After a signal, a remote learner is not at fault, and the watchdog is counting.
                if run.interrupted.is_set():
                    self._last_good.add_replay()
            if isinstance(error, SystemExit):
                raise GameError(
                    f"{traceback.format_exc()}The code above called sys.exit({error.code!r}), "
                    f"at {run.env_steps:,} env steps. The run is unfinished."
                ) from None
            raise
        finally:
            with contextlib.ExitStack() as endings:
                for callback in reversed(self._started):
                    endings.callback(callback.on_end, run)

    def _start(self, unevaluated: Metrics | None) -> None:
        run = self._run
        run.line = dict(unevaluated or {})
        run.stopping = run.completed >= 1
        for callback in run.callbacks:
            callback.on_start(run)
            self._started.append(callback)
        if unevaluated is not None:
            run.evaluate()
            self._log_and_save()

    def _learn(self, began: float) -> None:
        run, started = self._run, time.perf_counter()
        if run.next_policies is not None:
            run.algorithm.load_policies({k: v.arrays for k, v in run.next_policies.items()})
            run.next_policies = None
        run.algorithm.set_progress(run.completed if run.schedule is None else run.schedule)
        result = run.algorithm.train()
        steps, now = int(result["env_runners"]["num_env_steps_sampled"]), time.perf_counter()
        before = run.previous = run.progress
        run.progress = Progress(
            before.env_steps + steps,
            before.iteration + 1,
            before.seconds + now - started,
            now - began,
        )
        run.episodes, run.clip, run.stopping = result["episodes"], None, run.completed >= 1
        run.line = first_columns(run.progress, steps / (now - started), len(run.episodes))
        run.line.update(result["marl"])

    def _log_and_save(self) -> None:
        run = self._run
        run.line = {str(name): _number(name, value) for name, value in run.line.items()}
        run.metrics.update(run.line)
        self._each("on_log", run.line)
        saving = run.save_requested or run.stopping or run.interrupted.is_set()
        self._last_good.update(required=saving)
        if run.error is not None:
            raise run.error
        if saving:
            self._watchdog.closing = run.stopping or run.interrupted.is_set()
            self._save(self._last_good.write)
        run.save_requested = False

    def _save(self, write: Callable[[], Any]) -> None:
        if path := write():
            self._each("on_checkpoint", path)

    def _each(self, hook: str, argument: Any) -> None:
        for callback in self._started:
            getattr(callback, hook)(self._run, argument)


def first_columns(progress: Progress, steps_per_second: float = 0.0, episodes: int = 0) -> Metrics:
    """What every line of the log has."""
    return {
        "env_steps": progress.env_steps,
        "seconds": progress.seconds,
        "iteration": progress.iteration,
        "steps_per_second": steps_per_second,
        "episodes": episodes,
    }


def _number(name: str, value: Any) -> float:
    if type(value) is int:
        return value
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        if not isinstance(value, str | bytes):
            return float(value)
    raise UserError(
        f"A callback set metrics[{name!r}] to a {type(value).__name__}. Give one number."
    )
