"""`marl resume`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from marl.cli.commands import sweep, train
from marl.command import Command
from marl.config.resume import ResumeSettings
from marl.progress import counting
from marl.sweeps.state import is_sweep


def run(
    settings: ResumeSettings, callbacks: Sequence[Any] = (), progress: bool = True
) -> dict[str, Any]:
    path = None if settings.run_dir is None else Path(settings.run_dir).expanduser()
    if path is not None and settings.checkpoint is None and is_sweep(path):
        from marl.sweeps import running

        with counting(progress, "Runs", logged=False) as watch:
            return running.resume(path, settings.changes, watch)
    from marl.cli.multirun_record import MultirunRecord

    if path is not None and settings.checkpoint is None and MultirunRecord(path).exists():
        from marl.cli import hydra_app

        return hydra_app.resume_multirun(MultirunRecord(path), settings.changes)
    from marl.training.running import resume

    changes, checkpoint = settings.changes, settings.checkpoint
    return vars(resume(path, changes, callbacks, checkpoint=checkpoint, progress=progress))


def show(result: dict[str, Any]) -> None:
    (sweep if "trials" in result else train).show(result)


command = Command("Continue a run from its last checkpoint", ResumeSettings, run, show)
