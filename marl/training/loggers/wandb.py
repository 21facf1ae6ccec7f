"""Weights & Biases."""

import io
import os
import sys
import uuid
from typing import Any

from marl import references, registry
from marl.config.arguments import check_arguments
from marl.errors import UserError
from marl.evaluation import video
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics


class WandbLogger(Callback):
    """Logs metrics against `env_steps`, clips and the config. `options` are `wandb.init`'s."""

    def __init__(self, **options: Any) -> None:
        registry.require_extra("wandb", "wandb", needed_by="loggers=[wandb]")
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        # It keeps and uploads the command line, in which a URL may have a password.
        sys.argv[1:] = map(references.stored, sys.argv[1:])
        import wandb

        self._options = check_arguments(options, wandb.init, owner="the logger wandb")
        # Chosen here, as a checkpoint may come before a slow server has answered.
        self._id = str(options.get("id") or os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12])
        self._resumed = False

    def on_start(self, run: ActiveRun) -> None:
        import wandb

        ours: dict[str, Any] = {
            "project": os.environ.get("WANDB_PROJECT", "marl"),
            "name": os.environ.get("WANDB_NAME", run.name),
            "id": self._id,
            "dir": os.environ.get("WANDB_DIR") or run.path,
            "config": run.record.config,
            "reinit": "create_new",
            # Capturing the console would fight the progress bar for it.
            "settings": {"console": "off", "quiet": True},
        }
        resumed = {"resume": "allow"} if self._resumed else {}
        try:
            self._run: Any = wandb.init(**ours | resumed | self._options)
        except (wandb.errors.UsageError, wandb.errors.AuthenticationError, ValueError) as error:
            raise UserError(
                f"Weights & Biases did not start: {' '.join(str(error).split())[:300]}\n"
                "Run `wandb login`, or log offline: 'loggers=[{logger:wandb,mode:offline}]'."
            ) from None
        self._id = self._run.id
        # Its own step cannot go back, as a resumed run's must.
        self._run.define_metric("*", step_metric="env_steps")

    def on_log(self, run: ActiveRun, metrics: Metrics) -> None:
        import wandb

        line: dict[str, Any] = dict(metrics)
        if run.clip is not None:
            line["evaluation/clip"] = wandb.Video(io.BytesIO(video.gif(run.clip)), format="gif")
        self._run.log(line)

    def on_end(self, run: ActiveRun) -> None:
        self._run.finish(exit_code=int(isinstance(run.error, Exception)))

    def state_dict(self) -> dict[str, Any]:
        return {"id": self._id}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._id, self._resumed = state["id"] or self._id, True
