"""Keeps a logger from ever stopping or stalling training."""

import copy
import queue
import threading
import time
import traceback
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from marl.errors import UserError, notice
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics

# How long the loop waits for a logger: to start, to finish, and in all for the calls in between,
# beyond their share of the run's time.
START_SECONDS = 10.0
END_SECONDS = 15.0
SPARE_SECONDS = 2.0
SHARE_OF_TIME = 0.05
# The calls that may wait for a logger that is behind. Later ones are left out.
MOST_WAITING = 10_000
WHOLE = "metrics.jsonl has every line."


class Guard(Callback):
    """Calls a logger's hooks in their order on a thread of its own, and reports what they raise.

    The loop waits for a logger that keeps up, so that one sees the run just as a callback does.
    One that falls behind is given each line with the run's counters as they were then.
    """

    def __init__(self, logger: Callback) -> None:
        self._logger, self._name = logger, type(logger).__name__
        self._calls: queue.SimpleQueue[tuple[Future[None], Any, Any] | None] = queue.SimpleQueue()
        self._last: Future[None] | None = None
        self._failure: str | None = None
        self._reported = False

    def on_start(self, run: ActiveRun) -> None:
        threading.Thread(target=self._work, name=f"marl-{self._name}", daemon=True).start()
        call = self._submit("on_start", run)
        wait([call], START_SECONDS)
        # A run that has learned nothing loses nothing by a refusal, and its user is still there.
        if call.done() and isinstance(error := call.exception(), UserError) and not run.env_steps:
            self._calls.put(None)
            raise error
        self._began, self._waited = time.monotonic(), 0.0
        if not call.done():
            notice(f"{self._name} has not started yet. Training goes on, and {WHOLE}")
        self._report()

    def on_iteration(self, run: ActiveRun, metrics: Metrics) -> None:
        self._call("on_iteration", run, metrics)

    def on_evaluation(self, run: ActiveRun, metrics: Metrics) -> None:
        self._call("on_evaluation", run, metrics)

    def on_log(self, run: ActiveRun, metrics: Metrics) -> None:
        self._call("on_log", run, metrics)

    def on_checkpoint(self, run: ActiveRun, path: Path) -> None:
        self._call("on_checkpoint", run, path)

    def on_end(self, run: ActiveRun) -> None:
        """The run is saved by now, so a logger is waited for as long as it gets ahead."""
        call, left = self._submit("on_end", run), None
        self._calls.put(None)
        while not call.done() and left != (left := self._calls.qsize()):
            wait([call], END_SECONDS)
        self._report()
        if not call.done():
            notice(f"{self._name} does not answer, so it lacks the end of the log. {WHOLE}")

    def _call(self, hook: str, run: ActiveRun, argument: Any) -> None:
        if getattr(type(self._logger), hook) is getattr(Callback, hook):
            return
        if self._calls.qsize() >= MOST_WAITING:
            notice(f"{self._name} is {MOST_WAITING:,} lines behind, and misses some. {WHOLE}")
            return
        keeps_up, own = self._last is None or self._last.done(), copy.copy(argument)
        call, now = self._submit(hook, run, own), time.monotonic()
        if keeps_up:
            wait([call], max(0, SPARE_SECONDS + SHARE_OF_TIME * (now - self._began) - self._waited))
            self._waited += time.monotonic() - now
        if call.done() and isinstance(argument, dict):
            argument.update(own)
        self._report()

    def _submit(self, hook: str, run: ActiveRun, *arguments: Any) -> Future[None]:
        then = copy.copy(run)
        then.metrics, then.line = dict(run.metrics), dict(run.line)
        # What a logger asks of the run must reach the run itself.
        vars(then).update(stop=run.stop, save=run.save)
        self._last = Future()
        self._calls.put((self._last, getattr(self._logger, hook), (then, *arguments)))
        return self._last

    def _work(self) -> None:
        while (item := self._calls.get()) is not None:
            call, hook, arguments = item
            try:
                hook(*arguments)
            except BaseException as error:
                self._failure = self._failure or _described(error)
                call.set_exception(error)
            else:
                call.set_result(None)

    def _report(self) -> None:
        """On the loop's thread, as a game may have the process's output redirected meanwhile."""
        if self._failure and not self._reported:
            self._reported = True
            notice(f"{self._name} failed: {self._failure}\nThe run goes on, and {WHOLE}")


def _described(error: BaseException) -> str:
    text = " ".join(str(error).split())[:400]
    if isinstance(error, UserError):
        return text
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {text} ({Path(frame.filename).name}, line {frame.lineno})"
