"""MLflow."""

import os
import re
import time
import uuid
from collections import deque
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from marl import registry
from marl.config.validation import flat
from marl.errors import UserError, notice
from marl.references import Secret, concealed
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics

SQLITE, TAG = "sqlite:///", "marl_run"
# Lines go in batches, so that a slow store catches up with a fast run.
SECONDS_BETWEEN_BATCHES = 1.0
# MLflow's limit for one request, and how many values wait for a server that is away.
BATCH, MOST_UNSENT = 1000, 500_000


class MLflowLogger(Callback):
    """Logs metrics by env step, and the config as parameters.

    With no `tracking_uri`, MLflow chooses: by `MLFLOW_TRACKING_URI`, or a store in this folder.
    A resumed run keeps its store, unless it is given another.
    """

    def __init__(
        self,
        tracking_uri: str | None = None,
        experiment: str | None = None,
        name: str | None = None,
    ) -> None:
        registry.require_extra("mlflow", "mlflow", needed_by="loggers=[mlflow]")
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow

        self._asked = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        self._uri, self._name = _absolute(str(self._asked or mlflow.get_tracking_uri())), name
        self._experiment = str(experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME", "marl"))
        self._id: str | None = None
        # A checkpoint may come before a slow store has given an id. This finds the run then.
        self._tag = uuid.uuid4().int
        self._client: Any = None
        self._unsent: deque[Any] = deque(maxlen=MOST_UNSENT)
        self._next_batch = 0.0

    def on_start(self, run: ActiveRun) -> None:
        from mlflow import MlflowException

        try:
            self._open(run)
        except (MlflowException, OSError) as error:
            if self._uri.startswith("http"):
                raise ConnectionError(_reason(error)) from None
            raise UserError(
                f"MLflow did not start: {_reason(error)}\n"
                "Name a store, as in 'loggers=[{logger:mlflow,tracking_uri:\"sqlite:///ml.db\"}]'."
            ) from None

    def on_log(self, run: ActiveRun, metrics: Metrics) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self._unsent += [Metric(_key(key), one, now, run.env_steps) for key, one in metrics.items()]
        if time.monotonic() >= self._next_batch or run.save_requested:
            self._send(run)

    def on_end(self, run: ActiveRun) -> None:
        self._send(run)
        status = "KILLED" if run.interrupted.is_set() else "FAILED" if run.error else "FINISHED"
        self._client.set_terminated(self._id, status=status)

    def state_dict(self) -> dict[str, Any]:
        state = {"id": self._id, "tag": self._tag}
        if _has_secrets(self._uri) or isinstance(self._asked, Secret):
            return state
        return state | {"asked": self._asked and str(self._asked), "store": self._uri}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._id, self._tag = state["id"], int(state.get("tag", self._tag))
        if "store" in state and self._asked in (None, state["asked"]):
            self._asked, self._uri = state["asked"], state["store"]

    def _open(self, run: ActiveRun) -> None:
        from mlflow import MlflowClient

        client = MlflowClient(self._uri)
        if not self._reopened(client):
            self._create(client, run)
        self._client = client

    def _reopened(self, client: Any) -> bool:
        """Whether this is a resumed run that the store knows."""
        from mlflow import MlflowException

        try:
            if self._id is not None:
                client.update_run(self._id, status="RUNNING")
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            self._id = None
            notice("MLflow's store does not hold this run, so the rest goes to a new one there.")
        return self._id is not None

    def _create(self, client: Any, run: ActiveRun) -> None:
        from mlflow import MlflowException
        from mlflow.entities import Param

        try:
            client.create_experiment(self._experiment)
        except MlflowException as error:
            # Asking first would not do: a sweep's trials start together.
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        experiment = client.get_experiment_by_name(self._experiment).experiment_id
        if begun := client.search_runs([experiment], f"tags.{TAG} = '{self._tag}'"):
            self._id = begun[0].info.run_id
            client.update_run(self._id, status="RUNNING")
            return
        name, tags = str(self._name or run.name), {TAG: str(self._tag)}
        created = client.create_run(experiment, run_name=name, tags=tags)
        self._id = created.info.run_id
        params = [Param(_key(key), str(value)) for key, value in flat(run.record.config).items()]
        client.log_batch(self._id, params=params)

    def _send(self, run: ActiveRun) -> None:
        """What a server that is away did not get is sent once it is back."""
        from mlflow import MlflowException

        try:
            if self._client is None:
                self._open(run)
            while self._unsent:
                batch = [self._unsent.popleft() for _ in range(min(BATCH, len(self._unsent)))]
                try:
                    self._client.log_batch(self._id, metrics=batch)
                except MlflowException as error:
                    if error.error_code != "INVALID_PARAMETER_VALUE":
                        self._unsent.extendleft(reversed(batch))
                    raise
        except MlflowException as error:
            raise ConnectionError(_reason(error)) from None
        finally:
            self._next_batch = time.monotonic() + SECONDS_BETWEEN_BATCHES


def _absolute(uri: str) -> str:
    """A local store as any working folder finds it."""
    scheme = next((one for one in (SQLITE, "file:") if uri.startswith(one)), "")
    path = uri.removeprefix(scheme)
    remote = not scheme and (":" in path or path == "databricks")
    return uri if remote or path.startswith("/") else f"{scheme}{Path(path).absolute()}"


def _has_secrets(uri: str) -> bool:
    parts = urlsplit(uri)
    return "@" in parts.netloc or bool(parts.query)


def _reason(error: Exception) -> str:
    return concealed(" ".join(str(error).split()))[:300]


def _key(name: str) -> str:
    """MLflow allows few characters in a name."""
    return re.sub(r"[^\w./ -]", "_", name)
