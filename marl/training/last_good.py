"""The last whole iteration, held in memory so that it can be saved whatever happens next."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from marl.checkpoints import finding, writing
from marl.checkpoints.format import Contents
from marl.config.resources import memory_limit
from marl.errors import UserError, notice
from marl.models.weights import Arrays
from marl.training.active_run import ActiveRun
from marl.training.callback_state import ARRAY

# A copy that takes more CPU time than this is not made after every iteration, but so seldom that
# it takes this share of the run.
CHEAP_SECONDS = 0.05
SHARE_OF_TIME = 0.02
# Saving a replay buffer holds it three times over, and so does loading it.
SHARE_OF_MEMORY = 0.3


class LastGood:
    """A checkpoint in memory, and the one writer of a run's checkpoints after step 0."""

    def __init__(
        self,
        run: ActiveRun,
        callback_state: Callable[[], np.ndarray],
        lock: AbstractContextManager[Any],
    ) -> None:
        self._run, self._callback_state, self._lock = run, callback_state, lock
        self._without_replay: Path | None = None
        self._unsaved: tuple[Contents, Arrays] | None = None
        self._iteration, self._next_copy = run.iteration, 0.0

    def update(self, required: bool = True) -> None:
        """Copy the run as it is, at the end of an iteration."""
        run, began = self._run, time.thread_time()
        if run.iteration == self._iteration or not (required or time.monotonic() > self._next_copy):
            return
        record = replace(run.record, progress=run.progress)
        training = dict(run.algorithm.training_state(replay=False)["training"])
        training[ARRAY] = self._callback_state()
        self._unsaved = Contents(record, run.algorithm.policies(), run.members), training
        self._iteration, cost = run.iteration, time.thread_time() - began
        self._next_copy = time.monotonic() + cost / SHARE_OF_TIME if cost > CHEAP_SECONDS else 0.0

    def write(self) -> Path | None:
        """Save the run as it is, between iterations. Gives the folder, unless it was saved."""
        self.update()
        return self._write(self._run.config.checkpoints.replay)

    def rescue(self, replay: bool = True) -> Path | None:
        """Save the copy, from any thread. A remote learner is not asked, as it may be the fault."""
        folder = self._write(replay=False)
        if replay and not self._run.config.resources.learners:
            self.add_replay()
        return folder

    def add_replay(self) -> None:
        """Give the last checkpoint the replay buffer, for a run that ends early.

        This comes after the weights are saved, so that no failure and no kill costs more than it.
        """
        if (folder := self._without_replay) is None:
            return
        try:
            buffer = self._run.algorithm.training_state(replay=True).get("replay", {})
            if sum(array.nbytes for array in buffer.values()) > SHARE_OF_MEMORY * memory_limit():
                raise UserError("It is too large to copy in this machine's memory.")
            with self._lock:
                if buffer and self._without_replay:
                    writing.add_state(folder, "replay", buffer)
                self._without_replay = None
        except (UserError, MemoryError) as error:
            notice(f"The replay buffer is not saved. {error}")

    def _write(self, replay: bool) -> Path | None:
        with self._lock:
            if self._unsaved is None:
                return None
            contents, training = self._unsaved
            state = self._run.algorithm.training_state(replay=True) if replay else {}
            name = finding.folder_name(contents.record.progress.env_steps)
            folder = self._run.path / finding.CHECKPOINTS / name
            writing.write(folder, contents, {**state, "training": training})
            self._unsaved, self._without_replay = None, None if replay else folder
            return folder
