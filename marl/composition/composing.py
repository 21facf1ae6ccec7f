"""The boundary: Hydra composes the overrides, and the result becomes a `TrainConfig`."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from marl import registry
from marl.checkpoints import ownership
from marl.composition import command_line, experiments, yaml_files
from marl.composition.loader import NO_FOLDER, SECTIONS, Loader, resolved, unknown_key
from marl.composition.sources import GROUPS
from marl.config import overrides, validation, variables
from marl.config.training import TrainConfig
from marl.errors import UserError, unknown

LAUNCHERS = {"joblib": "joblib", "submitit_local": "submitit", "submitit_slurm": "submitit"}
CHECKPOINT_KEYS = re.compile(r"warm_start|(teacher|players\.[^.]+|evaluation\.against)(\.who)?")
PATTERN_KEYS = ("competition.runs", "competition.held_out_runs")
CODE_KEYS = re.compile(
    r"env\.factory|env\.wrappers(\.wrapper)?|callbacks(\.callback)?|loggers(\.logger)?"
    rf"|algorithm\.groups\..+\.name|{CHECKPOINT_KEYS.pattern}"
)


def compose(words: Sequence[str], trusted: bool = True) -> TrainConfig:
    """The training config that some overrides give. Only `trusted` ones may name code."""
    config = composed(words, trusted)
    with short_errors(words):
        return typed(config, config.hydra, folder_of(config.hydra.run))


def composed(words: Sequence[str], trusted: bool = True) -> DictConfig:
    """Hydra's result, complete but unchecked."""
    line = command_line.parse(words)
    if line.multirun or line.cfg or line.info:
        raise UserError("-m, --cfg and --info are for `marl train` itself. Leave them out here.")
    with short_errors(words):
        loader = Loader(line, trusted)
        return loader.load_configuration(loader.config_name, line.overrides, RunMode.RUN)


def folder_of(section: DictConfig) -> str | None:
    """The `dir` of `hydra.run` or `hydra.sweep`, if the user chose one."""
    return None if section.dir == NO_FOLDER else str(section.dir)


def typed(config: DictConfig, hydra: Any, folder: str | None = None) -> TrainConfig:
    """Check a composed config. `folder` is where the run goes if it has no `run_dir`."""
    from marl.algorithms.plugin import split_algorithm
    from marl.models.spec import ModelConfig

    data = resolved(config)
    own = {key: data.pop(key) for key in list(data) if key not in SECTIONS}
    data = validation.merged(data, {"extra": own} if own else {})
    data["run_dir"] = data["run_dir"] if data["run_dir"] is not None else folder
    # hydra.job.chdir may have left the folder against which the paths were typed.
    moved = Path.cwd() != Path(hydra.runtime.cwd)
    with contextlib.chdir(hydra.runtime.cwd):
        result = validation.build(TrainConfig, _with_absolute_paths(data, moved))
    # Their numbers may still be text, or 1e3 for a count.
    sampling, settings = split_algorithm(result.algorithm)
    ModelConfig.split(result.model).load()
    result = replace(result, algorithm=vars(sampling) | vars(settings))
    # They tell apart the runs whose stored configs are alike, but whose variables were not.
    used = variables.decisive(asdict(result))
    return replace(result, variables={name: ownership.fingerprint(name) for name in used})


@contextlib.contextmanager
def short_errors(words: Sequence[str]) -> Iterator[None]:
    """Turn Hydra's and OmegaConf's complaints into a line, and name the file that is at fault."""
    try:
        try:
            yield
        except (HydraException, OmegaConfBaseException) as error:
            raise _shortened(error, words) from None
    except UserError as error:
        key = re.match(r"(?:Unknown key '|Unknown )?([\w.-]+)", str(error))
        if key and "\n" not in str(error) and key[1] not in map(overrides.key_of, words):
            for path in _files(words):
                if place := yaml_files.locate(path, key[1]):
                    raise UserError(f"{error}\nIt is set in {place}.") from None
        raise


def _shortened(error: BaseException, words: Sequence[str]) -> UserError:
    if isinstance(error.__cause__, UserError):
        return error.__cause__
    if isinstance(error, MissingConfigException):
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if group == "hydra/launcher" and name in LAUNCHERS:
            plugin = f"hydra_plugins.hydra_{LAUNCHERS[name]}_launcher"
            registry.require_extra("launchers", plugin, needed_by=f"{group}={name}")
        if group == "hydra/sweeper":
            return UserError(
                f"Hydra's {name} sweeper is not installed, and its Optuna sweeper needs an older "
                "Optuna than marl's. Use `marl sweep`, which searches with Optuna."
            )
        if group in GROUPS or group.startswith("hydra/"):
            return unknown(group, name, Loader(command_line.parse(words)).options(group, words))
        return UserError(f"{str(error).splitlines()[0]} Check the name, and --config-dir.")
    if key := re.match(r"Could not override '(?!hydra)([^']*)'\.\nTo append", str(error)):
        return unknown_key(key[1])
    reasons = [str(one).splitlines()[0] for one in (error, error.__cause__) if str(one or "")]
    return UserError(f"The config cannot be composed: {': '.join(reasons)}")


def _files(words: Sequence[str]) -> Iterator[Path]:
    """The user's files that a command line names, those whose values win first."""
    line = command_line.parse(words)
    chosen = {
        overrides.key_of(word): word.partition("=")[2].strip("'\"") for word in line.overrides
    }
    with contextlib.suppress(KeyError, UserError):
        yield from filter(None, [experiments.path_of(experiments.option_for(chosen["experiment"]))])
    if line.config_dir:
        stems = [f"experiment/{chosen.get('experiment')}", line.config_name]
        paths = [Path(line.config_dir, f"{stem}.yaml") for stem in stems]
        yield from filter(Path.is_file, paths)


def _with_absolute_paths(data: dict[str, Any], moved: bool) -> dict[str, Any]:
    """`file.py:NAME` is stored absolute, so that a run finds its code from any folder.

    Folders are too, if the job has `moved` to another working folder.
    """

    def absolute(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: absolute(item, f"{key}.{name}") for name, item in value.items()}
        if isinstance(value, list):
            return [absolute(item, key) for item in value]
        if not isinstance(value, str):
            return value
        is_path = key == "run_dir" or (key in PATTERN_KEYS and not value.startswith("trained:"))
        if moved and (is_path or (CHECKPOINT_KEYS.fullmatch(key) and Path(value).exists())):
            return str(Path(value).expanduser().absolute())
        return registry.absolute(value) if CODE_KEYS.fullmatch(key) else value

    return {name: absolute(value, name) for name, value in data.items()}
