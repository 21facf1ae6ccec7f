"""Runs jobs on Ray Tune, and asks Tune's ASHA for verdicts. Start Ray before importing this."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from marl.config.resources import Resources, cores
from marl.errors import UserError
from marl.rllib import compat, ray_start

SETTINGS = {
    # The newer output has a banner that cannot be turned off.
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # Its snapshots are never read, and each one goes through every trial.
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",
}
# ASHA keeps the better half at this percentage of a run, and again at twice that.
FIRST_RUNG = 20


class JobQueue(Protocol):
    """What `run_jobs` asks for jobs, and tells how they fare. Tune names each with an id."""

    @property
    def busy(self) -> bool:
        """Whether a job is running, whose end may bring more."""

    def next_job(self, job_id: str) -> Callable[[], Any] | None:
        """A function for a worker process to call, or None if there is none for now."""

    def on_report(self, job_id: str, values: dict[str, Any]) -> None:
        """With what a job passed to `report`."""

    def on_end(self, job_id: str, outcome: Any) -> None:
        """With what the job returned, or None if its process died."""

    def on_step(self) -> None:
        """Several times a second."""


def runs_at_once(resources: Resources, on_a_cluster: bool) -> int:
    """As many as the cores and the GPUs allow."""
    cpus, present = sum(bundle["CPU"] for bundle in _bundles(resources)), ray.cluster_resources()
    ray_start.require_room(int(cpus), resources.gpus)
    # The learner is one process, which the cluster's sums do not help.
    threads, gpus = resources.threads or 1, resources.gpus
    sizes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if not any(size.get("CPU", 0) >= threads and size.get("GPU", 0) >= gpus for size in sizes):
        raise UserError(
            f"A run needs {threads:g} CPUs and {gpus:g} GPUs on one node, and no node of the Ray "
            "cluster has both. Lower resources.threads or resources.gpus."
        )
    room = (present["CPU"] if on_a_cluster else cores()) // cpus
    return max(1, int(min(room, present["GPU"] // gpus if gpus else room)))


def run_jobs(queue: JobQueue, resources: Resources, at_once: int) -> None:
    """Run a queue's jobs until it has no more. The worker processes are reused."""
    # Tune's pickles go where Ray's own files do, and are removed with them even after a kill.
    with (
        tempfile.TemporaryDirectory(prefix="tune-", dir=compat.session_folder()) as storage,
        compat.environment(SETTINGS),
    ):
        tune.run(
            _work,
            name=Path(storage).name,
            storage_path=storage,
            search_alg=_QueueSearcher(queue),
            num_samples=-1,
            max_concurrent_trials=at_once,
            resources_per_trial=tune.PlacementGroupFactory(_bundles(resources)),
            reuse_actors=True,
            callbacks=[_Steps(queue)],
            trial_dirname_creator=lambda trial: trial.trial_id,
            raise_on_failed_trial=False,
            verbose=0,
        )


def report(**values: Any) -> None:
    """From inside a job, to its queue's `on_report`."""
    tune.report({"reported": [values]})


class Asha:
    """Tune's ASHA, asked for its verdicts, which a run then obeys by saving and ending."""

    def __init__(self, mode: str) -> None:
        self._known: set[int] = set()
        self._scheduler = ASHAScheduler(
            time_attr="percent",
            metric="value",
            mode=mode,
            grace_period=FIRST_RUNG,
            reduction_factor=2,
            max_t=3 * FIRST_RUNG,
            stop_last_trials=False,
        )

    def keeps(self, number: int, percent: int, value: float) -> bool:
        trial = SimpleNamespace(trial_id=number)
        if number not in self._known:
            self._known.add(number)
            self._scheduler.on_trial_add(None, trial)
        verdict = self._scheduler.on_trial_result(None, trial, {"percent": percent, "value": value})
        return verdict == ASHAScheduler.CONTINUE


def _bundles(resources: Resources) -> list[dict[str, float]]:
    others = resources.remote_runners + resources.evaluation_runners
    return [{"CPU": resources.threads or 1, "GPU": resources.gpus}, *[{"CPU": 1.0}] * others]


def _work(config: dict[str, Any]) -> dict[str, Any]:
    return {"outcome": config["job"]()}


class _QueueSearcher(Searcher):
    def __init__(self, queue: JobQueue) -> None:
        super().__init__()
        self._queue = queue

    def suggest(self, trial_id: str) -> Any:
        if job := self._queue.next_job(trial_id):
            return {"job": job}
        return None if self._queue.busy else Searcher.FINISHED

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        # Tune flattens a dict in a result, and leaves a list as it is.
        for values in result.get("reported", ()):
            self._queue.on_report(trial_id, values)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._queue.on_end(trial_id, None if error else result["outcome"])

    def get_state(self) -> dict[str, Any]:
        """Tune would pickle this, and nothing reads it."""
        return {}


class _Steps(tune.Callback):
    def __init__(self, queue: JobQueue) -> None:
        self._queue = queue

    def on_step_begin(self, **info: Any) -> None:
        self._queue.on_step()
