"""Ends a run whose remote learner is lost. It holds the only copy of its optimiser's state.

Ray never notices a frozen process, and a learner waits half an hour for a silent one's gradients.
"""

import contextlib
import itertools
import math
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import ray
from ray.experimental import internal_kv

from marl.errors import UserError

BEAT_SECONDS = 1


class LearnerWatch:
    """Kills all the learners once one has been silent for `seconds`, so that calls on them fail.

    Each gives signs of life from a thread of its own, so a long update is no silence.
    """

    def __init__(self, actors: Sequence[Any], seconds: float) -> None:
        self._actors, self._patience = actors, math.ceil(seconds / BEAT_SECONDS)
        self._keys = [f"marl-learner-{uuid.uuid4().hex}" for _ in actors]
        self._done = threading.Event()
        for actor, key in zip(actors, self._keys, strict=True):
            actor.apply.remote(_start_beating, key)
        self._thread = threading.Thread(target=self._watch, name="marl-learners", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Kills them too: RLlib's own way of ending them waits for a lost one."""
        self._done.set()
        self._thread.join()
        if ray.is_initialized():
            self._kill()
            for key in self._keys:
                internal_kv._internal_kv_del(key)

    def _watch(self) -> None:
        # Counting polls leaves out any time for which the whole job was suspended.
        heard: dict[str, tuple[bytes | None, int]] = dict.fromkeys(self._keys, (None, 0))
        for poll in itertools.count():
            if self._done.wait(BEAT_SECONDS) or not ray.is_initialized():
                return
            for key, (before, since) in heard.items():
                if (beat := internal_kv._internal_kv_get(key)) != before:
                    heard[key] = beat, poll
                elif poll - since >= self._patience:
                    return self._kill()

    def _kill(self) -> None:
        for actor in self._actors:
            ray.kill(actor)


def _start_beating(learner: Any, key: str) -> None:
    def beat() -> None:
        for count in itertools.count():
            internal_kv._internal_kv_put(key, str(count))
            time.sleep(BEAT_SECONDS / 2)

    threading.Thread(target=beat, daemon=True).start()


@contextlib.contextmanager
def learners_alive() -> Iterator[None]:
    """Turns the failure of a call on a lost learner into a short error."""
    lost = UserError(
        "A remote learner was lost: it died, or was silent for resources.learner_timeout_seconds. "
        "Go on from the last checkpoint with marl resume."
    )
    try:
        yield
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise error.cause from None
        # All that a learner sees of another's end is a closed connection.
        if "by peer" in str(error.cause):
            raise lost from None
        raise
    except ray.exceptions.RayActorError:
        raise lost from None
