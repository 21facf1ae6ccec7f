"""One run that Hydra starts, alone or in a multirun."""

import gc
import os
from typing import TYPE_CHECKING

from marl.config.training import TrainConfig
from marl.errors import notice

if TYPE_CHECKING:
    from marl.training.running import Run


def train(config: TrainConfig, progress: bool = True, again: bool = False) -> "Run":
    """A job that is given `again`, or that Slurm has requeued, goes on with its run."""
    from marl.training import running

    if not gc.get_freeze_count():
        # What the imports made lasts, so the collector need never look at it.
        gc.freeze()
    gc.enable()
    if again or int(os.environ.get("SLURM_RESTART_COUNT") or 0):
        if config.run_dir is None:
            notice("This job was requeued, and starts again: only one with a run_dir goes on.")
        return running.train_or_resume(config, progress=progress)
    return running.train(config, progress=progress)
