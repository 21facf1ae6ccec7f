"""`marl train` as a Hydra application: one run, a multirun, `--cfg` or `--info`."""

import contextlib
import gc
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from marl import files
from marl.cli.training_job import train
from marl.composition import command_line, composing
from marl.composition.hydra_internals import Hydra, get_args_parser
from marl.composition.loader import Loader
from marl.config import overrides, validation
from marl.errors import UserError, unknown

if TYPE_CHECKING:
    from marl.cli.multirun_record import MultirunRecord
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


def resume_multirun(record: "MultirunRecord", changes: Mapping[str, Any]) -> dict[str, Any]:
    """Give its command again: finished jobs are kept, and the others go on or begin."""
    for key, value in changes.items():
        if value and key not in ("run_dir", "trust"):
            raise UserError(f"{key} cannot change in a multirun. Resume one job's folder for that.")
    trusted = changes.get("trust", False)
    command = record.command(trusted)
    words = [*command.words, f"run_dir={overrides.quoted(str(record.folder.absolute()))}", "-m"]
    with contextlib.chdir(command.started_in if Path(command.started_in).is_dir() else "."):
        return cast(dict[str, Any], run([*words, *["trust=true"] * trusted]))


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
