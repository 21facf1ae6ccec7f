"""A run's TensorBoard events."""

import json
import socket
import time
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2
from tensorboard.summary.writer.record_writer import RecordWriter

from marl import files
from marl.config.validation import flat
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics


class TensorBoardLogger(Callback):
    """Logs scalars, clips and the config as hyperparameters."""

    def on_start(self, run: ActiveRun) -> None:
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        name = f"events.out.tfevents.{seconds}.{nanoseconds:09d}.{socket.gethostname()}"
        self._path = run.path / name
        shown = {
            key: json.dumps(value) if isinstance(value, list) else value
            for key, value in flat(run.record.config).items()
            if value not in (None, {})
        }
        hparams = summary_v2.hparams_pb(shown, str(run.path.resolve()))
        first_new_step = run.env_steps + (0 if run.line else 1)
        # The second event tells TensorBoard to forget what a killed run logged from that step on.
        self._write(
            Event(file_version="brain.Event:2"),
            Event(step=first_new_step, session_log=SessionLog(status=SessionLog.START)),
            Event(summary=hparams),
        )

    def on_log(self, run: ActiveRun, metrics: Metrics) -> None:
        values = [Summary.Value(tag=name, simple_value=value) for name, value in metrics.items()]
        if run.clip is not None:
            from marl.evaluation import video

            width, height = run.clip.size
            gif = video.gif(run.clip)
            image = Summary.Image(width=width, height=height, encoded_image_string=gif)
            values.append(Summary.Value(tag="evaluation/clip", image=image))
        self._write(Event(step=run.env_steps, summary=Summary(value=values)))

    def state_dict(self) -> dict[str, Any]:
        return {}

    def _write(self, *events: Any) -> None:
        with files.writing(self._path), self._path.open("ab") as file:
            for event in events:
                event.wall_time = time.time()
                RecordWriter(file).write(event.SerializeToString())
