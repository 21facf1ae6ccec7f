"""`marl train` as a Hydra application: one run, a multirun, `--cfg` or `--info`."""

import gc
import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from marl import files
from marl.composition import command_line, composing
from marl.composition.hydra_internals import Hydra, get_args_parser
from marl.composition.loader import Loader
from marl.config import validation
from marl.config.training import TrainConfig
from marl.errors import notice, unknown

if TYPE_CHECKING:
    from marl.training.running import Run


def run(words: Sequence[str]) -> "Run | dict[str, Any]":
    """Do what a command line asks. The result is the run, if there was just one."""
    line = command_line.parse(words)
    with composing.short_errors(words):
        loader = Loader(line)
        hydra = Hydra("marl", loader)
        if line.hydra_help:
            hydra.hydra_help(loader.config_name, get_args_parser(), line)
            return {}
        mode = RunMode.RUN if line.cfg or line.info else RunMode.MULTIRUN
        config = loader.load_configuration(loader.config_name, line.overrides, mode)
        if line.info:
            hydra.show_info(line.info, loader.config_name, line.overrides)
            return {}
        if line.cfg:
            return _show(config, line)
        if line.multirun or config.hydra.mode == RunMode.MULTIRUN:
            from marl.cli.multirun import multirun

            gc.enable()
            return multirun(hydra, line, config)
        return _one_run(hydra, line, config)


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


def _one_run(hydra: Hydra, line: Namespace, outline: DictConfig) -> "Run":
    """The run's folder is `run_dir`, or else `hydra.run.dir`, or else a new one under runs/."""

    def job(config: DictConfig) -> "Run | Exception":
        own: Any = HydraConfig.get()
        folder = composing.folder_of(own.run) and own.runtime.output_dir
        try:
            return train(composing.typed(config, own, folder))
        except Exception as error:
            # Hydra would print a line of its own above the message.
            return error

    logs = outline.hydra.runtime.choices["hydra/job_logging"] != "none"
    result = hydra.run(outline.hydra.job.config_name, job, line.overrides, logs).return_value
    if isinstance(result, Exception):
        raise result
    return result


def _show(config: DictConfig, line: Namespace) -> dict[str, Any]:
    """The config as a run would store it: checked, and with its interpolations resolved."""
    shown: dict[str, Any] = {}
    if line.cfg != "job":
        shown["hydra"] = OmegaConf.to_container(config.hydra, enum_to_str=True)
    if line.cfg != "hydra":
        folder = composing.folder_of(config.hydra.run)
        shown |= files.plain(asdict(composing.typed(config, config.hydra, folder)))
    part: Any = shown
    for name in line.package.split(".") if line.package not in (None, "_global_") else ():
        if not isinstance(part, dict) or name not in part:
            raise unknown("--package", line.package, validation.flat(shown))
        part = part[name]
    print(yaml.safe_dump(part, sort_keys=False, allow_unicode=True).removesuffix("...\n"), end="")
    return shown
