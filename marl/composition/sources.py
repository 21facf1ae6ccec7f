"""Where Hydra finds the options that conf/ has no file for: plugins, experiments, a user's folder.

A plugin's option holds only its name. `defaults.py` fills in the rest.
"""

import builtins
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf

from marl import registry
from marl.composition import experiments, hydra_internals, yaml_files
from marl.config import validation
from marl.config.training import TrainConfig

BASE_CONFIG = "train"
PLUGIN_GROUPS: dict[str, registry.Kind] = {"env": "env", "algorithm": "algorithm", "model": "model"}
SECTION_GROUPS = (*PLUGIN_GROUPS, "competition")
GROUPS = (*SECTION_GROUPS, "experiment")
HOLD_KEYS = {
    *SECTION_GROUPS,
    *(key for key, value in validation.defaults(TrainConfig).items() if isinstance(value, dict)),
}


class PluginSource(ConfigSource):
    """The installed games, algorithms and models, and the experiments."""

    @staticmethod
    def scheme() -> str:
        return "marl"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return config_path in ("", "experiment", *PLUGIN_GROUPS)

    def is_config(self, config_path: str) -> bool:
        group, _, name = config_path.removesuffix(".yaml").partition("/")
        if group == "experiment":
            return experiments.path_of(name) is not None
        return name in self.list(group, ObjectType.CONFIG)

    def list(self, config_path: str, results_filter: ObjectType | None) -> builtins.list[str]:
        if results_filter == ObjectType.GROUP:
            return []
        if config_path == "experiment":
            return sorted(experiments.available())
        return registry.names(PLUGIN_GROUPS[config_path]) if config_path in PLUGIN_GROUPS else []

    def load_config(self, config_path: str) -> ConfigResult:
        group, _, name = config_path.removesuffix(".yaml").partition("/")
        path = experiments.path_of(name) if group == "experiment" else None
        content, package = (_experiment(path), "_global_") if path else ({"name": name}, None)
        config = OmegaConf.create(content)
        return ConfigResult(self.provider, self.full_path(), config, {"package": package})


class FolderSource(hydra_internals.FileSource):
    """The folder that `--config-dir` names. Its files may be written as experiments are."""

    @staticmethod
    def scheme() -> str:
        return "folder"

    def load_config(self, config_path: str) -> ConfigResult:
        path, header = self.file_and_header(config_path)
        if config_path.startswith("experiment/"):
            content, header = _experiment(path), {"package": "_global_"}
        else:
            content = yaml_files.load(path)
            if "/" not in config_path:
                content = _with_choices(content, BASE_CONFIG in (content.get("defaults") or []))
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(content), header)


def _experiment(path: Path) -> dict[str, Any]:
    content = yaml_files.load(path)
    if (path.parent / "checkpoints").is_dir():
        # A run's own config.yaml repeats that run, somewhere else.
        content.pop("run_dir", None)
    content["defaults"] = [_beside(path, entry) for entry in content.get("defaults") or []]
    return _with_choices(content, overriding=True)


def _beside(path: Path, entry: Any) -> Any:
    """`defaults: [base]` means the file base.yaml beside this one, if there is one."""
    for suffix in ("", *experiments.SUFFIXES) if isinstance(entry, str) else ():
        if (sibling := path.parent / f"{entry}{suffix}").is_file() and not sibling.samefile(path):
            return f"/experiment/{experiments.option_for(str(sibling.absolute()))}@_global_"
    return entry


def _with_choices(content: dict[str, Any], overriding: bool) -> dict[str, Any]:
    """A file in which `env: NAME` and `env: {name: NAME}` choose that option.

    It is `overriding` if it lies over conf/train.yaml, which has chosen one of each group.
    """
    defaults = content.pop("defaults", None) or []
    # A section whose lines are all commented out is null.
    content = {k: v for k, v in content.items() if v is not None or k not in HOLD_KEYS}
    for group in SECTION_GROUPS:
        if isinstance(content.get(group), str):
            content[group] = {"name": content[group]}
        section = content.get(group)
        name = section.get("name") if isinstance(section, dict) else None
        if name is None or registry.is_path(str(name)):
            continue
        if overriding or group not in PLUGIN_GROUPS:
            defaults.append(
                {f"{'override /' * overriding}{group}": str(content[group].pop("name"))}
            )
    ordinary = [entry for entry in defaults if not _is_override(entry)]
    if "_self_" not in ordinary:
        ordinary.append("_self_")
    return {"defaults": [*ordinary, *filter(_is_override, defaults)]} | content


def _is_override(entry: Any) -> bool:
    return isinstance(entry, Mapping) and any(str(key).startswith("override ") for key in entry)
