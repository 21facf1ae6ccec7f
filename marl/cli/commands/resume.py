"""`marl resume`."""

from pathlib import Path
from typing import Any

from marl.cli.commands import sweep
from marl.cli.commands.train import announce
from marl.command import Command
from marl.config.resume import ResumeSettings
from marl.sweeps.state import is_sweep


def run(settings: ResumeSettings) -> dict[str, Any]:
    path = None if settings.run_dir is None else Path(settings.run_dir).expanduser()
    if path is not None and settings.checkpoint is None and is_sweep(path):
        return sweep.resume(path, settings.changes)
    from marl.cli.multirun_record import MultirunRecord

    if path is not None and settings.checkpoint is None and MultirunRecord(path).exists():
        from marl.cli import multirun

        return multirun.resume(MultirunRecord(path), settings.changes)
    from marl.training.running import resume

    return announce(resume(path, settings.changes, checkpoint=settings.checkpoint))


command = Command("Go on from a run's last checkpoint", ResumeSettings, run)
