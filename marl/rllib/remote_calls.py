"""Calls on RLlib's remote runners, which may raise, hang or be lost."""

import socket
import traceback
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

from marl.errors import GameError, UserError, notice
from marl.rllib import compat

T = TypeVar("T")

POLL_SECONDS = 0.25
# For the remote runners to close their games, before they are killed.
SECONDS_TO_STOP = 2
RUNNER_LOST = "A remote runner was lost. The work goes on, and Ray restarts it if it can."


class RemoteCall:
    """`work(runner, **kwargs)`, under way on each healthy remote runner of an EnvRunnerGroup."""

    def __init__(self, group: Any, work: Callable[..., Any], **kwargs: Any) -> None:
        self._group, self._tag = group, uuid.uuid4().hex
        self._answers: dict[int, Any] = {}
        self._asked: list[int] = group.healthy_worker_ids()
        if self._asked:
            group.foreach_env_runner_async(
                _answer, self._tag, kwargs={"work": work, **kwargs}, remote_worker_ids=self._asked
            )

    def done(self, seconds: float = 0) -> bool:
        """Whether every runner has answered or been lost, after waiting that long at most."""
        if self._group.num_in_flight_async_reqs(self._tag):
            ready = self._group.fetch_ready_async_reqs(tags=self._tag, timeout_seconds=seconds)
            self._answers.update(ready)
        return not self._group.num_in_flight_async_reqs(self._tag)

    def answers(self, timeout: float) -> dict[int, Any]:
        """What each runner returned, by its index. Those that are silent for `timeout` restart."""
        # Counting polls leaves out any time for which the whole job was suspended.
        waited = 0.0
        while waited < timeout and not self.done(POLL_SECONDS):
            waited += POLL_SECONDS
        if waited >= timeout:
            healthy = self._group.healthy_worker_ids()
            for index in set(self._asked).intersection(healthy).difference(self._answers):
                compat.restart_runner(self._group, index)
            notice(
                f"A remote runner gave no answer in {timeout:g} s, and is being replaced. "
                "If the game is just slow, raise resources.runner_timeout_seconds."
            )
        elif len(self._answers) < self._group.num_remote_env_runners():
            notice(RUNNER_LOST)
        for answer in self._answers.values():
            if isinstance(answer, Exception):
                raise answer
        return dict(sorted(self._answers.items()))


def stop_runners(group: Any) -> None:
    RemoteCall(group, lambda runner: runner.stop()).done(SECONDS_TO_STOP)
    compat.kill_runners(group)


def _answer(runner: Any, work: Callable[..., Any], **kwargs: Any) -> Any:
    return reporting_errors(lambda: work(runner, **kwargs))


def reporting_errors(work: Callable[[], T]) -> T | Exception:
    """Do remote work, and return its error: RLlib would answer one by restarting for ever."""
    try:
        return work()
    except GameError as error:
        return error
    except UserError as error:
        import ray

        node = f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"
        return UserError(f"On the node {node}: {error}")
    except SystemExit:
        return GameError(f"A remote runner was told to exit:\n{traceback.format_exc()}")
    except Exception:
        return RuntimeError(f"A remote runner failed:\n{traceback.format_exc()}")
