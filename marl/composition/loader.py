"""Hydra's config loader, taught marl's overrides and defaults.

Hydra composes only what the user wrote. The defaults are then laid under that, so that a game's
own defaults never beat a user's file, and every config that Hydra goes on to use is complete.
"""

import difflib
import os
import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from marl import registry
from marl.composition import defaults, experiments, hydra_internals
from marl.composition.sources import (
    BASE_CONFIG,
    GROUPS,
    PLUGIN_GROUPS,
    FolderSource,
    PluginSource,
)
from marl.config import overrides, validation, variables
from marl.config.training import TrainConfig
from marl.errors import UserError, notice, unknown

SECTIONS = tuple(TrainConfig.__dataclass_fields__)
TEXTS = overrides.text_keys(TrainConfig) | {"teacher"}
# conf/train.yaml's value for hydra.run.dir and hydra.sweep.dir: marl chooses the folder.
NO_FOLDER = "."
# How often submitit puts a job back in the queue at its time limit. Its own default is never.
REQUEUES = 1000
UNTRUSTED = "The stored overrides may run code, through {}. If you trust them, add trust=true."


class Loader(hydra_internals.ConfigLoader):
    """Composes the configs of one command line."""

    def __init__(self, line: Namespace, trusted: bool = True) -> None:
        path = hydra_internals.search_path("pkg://marl_conf", PluginSource, FolderSource)
        if line.config_dir:
            # A train.yaml there replaces marl's only if --config-name asks for it.
            add = path.prepend if line.config_name else path.append
            folder = Path(line.config_dir).expanduser().absolute()
            add("command-line", f"folder://{folder}", SearchPathQuery("main"))
        path.prepend("marl", "marl://plugins", SearchPathQuery("schema"))
        super().__init__(path)
        self.config_name: str = line.config_name or BASE_CONFIG
        self._trusted = trusted
        self.written = []

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        one_job = run_mode == RunMode.RUN
        words = [read_override(word, sweeping=not one_job) for word in overrides]
        self.written = list(overrides)
        searches = self.config_name != BASE_CONFIG or any(one.is_hydra_override() for one in words)
        if searches and not self._trusted:
            raise UserError(UNTRUSTED.format("Hydra's own settings"))
        lines = self._for_hydra(words, one_job)
        config = super().load_configuration(config_name, lines, run_mode, from_shell)
        _record(config.hydra, words)
        if not self._trusted:
            _require_no_code(_unresolved(config))
        with open_dict(config):
            self._check_own_keys(config, words)
            _fill_in(config, with_game=one_job)
        timeouts = "max_num_timeout"
        if timeouts in config.hydra.launcher and timeouts not in "".join(self.written):
            config.hydra.launcher[timeouts] = REQUEUES
        return config

    def compute_defaults_list(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode
    ) -> Any:
        lines = self._for_hydra([read_override(word) for word in overrides], one_job=True)
        return super().compute_defaults_list(config_name, lines, run_mode)

    def options(self, group: str, words: Sequence[str] = ()) -> list[str]:
        """Everything that `GROUP=` can be, given the search path that the overrides set."""
        lines = [word for word in words if overrides.key_of(word) == "hydra.searchpath"]
        if not lines and self.config_name == BASE_CONFIG:
            return self.repository.get_group_options(group)
        return self.get_group_options(group, config_name=self.config_name, overrides=lines)

    def _for_hydra(self, words: Sequence[Override], one_job: bool) -> list[str]:
        """Overrides that need no `+` for a key of marl's, and take a path for an option."""
        chosen, lines = {}, []
        for one in words:
            word, key = str(one.input_line), one.key_or_group
            group = key.removesuffix(".name")
            if one.is_sweep_override() and not (one_job or key.startswith("hydra")):
                continue
            value = overrides.single(one).value()
            if one.is_delete() or one.package is not None:
                lines.append(word)
            elif group in GROUPS and not isinstance(value, dict):
                chosen[group] = value
            elif re.fullmatch(r"evaluation\.tasks\.[^.]+\.env", key) and isinstance(value, str):
                # Hydra would drop the name for any env.* key that follows.
                lines.append(f"++{key}.name={word.partition('=')[2]}")
            else:
                lines.append(f"++{word.lstrip('+')}" if key.split(".")[0] in SECTIONS else word)
        path = [line for line in lines if overrides.key_of(line) == "hydra.searchpath"]
        listed: Any = GROUPS
        if self.config_name != BASE_CONFIG:
            found = super().compute_defaults_list(self.config_name, path, RunMode.MULTIRUN)
            listed = found.overrides.known_choices
        choices = []
        for group, name in chosen.items():
            option, *settings = self._choice(group, name, self.options(group, path))
            if option is not None and (group in listed or option != "null"):
                choices.append(f"{'+' * (group not in listed)}{group}={option}")
            choices += settings
        return [*choices, *lines]

    def _choice(self, group: str, name: Any, known: Sequence[str]) -> list[Any]:
        """The option of a group, and the overrides that make its name beat any file's."""
        if group == "experiment":
            shipped = name not in known or name in experiments.available()
            return [
                "null" if name is None else experiments.option_for(str(name)) if shipped else name
            ]
        if group == "env" and name in (None, "custom"):
            return ["custom", "++env.name=null"]
        if group in PLUGIN_GROUPS and registry.is_path(str(name)):
            path = overrides.quoted(name)
            if group == "env":
                return ["custom", "++env.name=null", f"++env.factory={path}"]
            return [None, f"++{group}.name={path}"]
        if name not in known:
            raise unknown(group, name, known)
        installed = group in PLUGIN_GROUPS and name in registry.names(PLUGIN_GROUPS[group])
        return [name, f"++{group}.name={name}"] if installed else [name]

    def _check_own_keys(self, config: DictConfig, words: Sequence[Override]) -> None:
        """A top-level key that is not marl's is the user's own, unless it looks like a mistake."""
        added = {
            one.key_or_group.split(".")[0] for one in words if one.is_add() or one.is_force_add()
        }
        data = _unresolved(config)
        for key in (str(key) for key in data if key not in SECTIONS):
            if re.search(rf"\$\{{[^}}]*\b{re.escape(key)}\b", "".join(self.written)):
                continue
            # A lone value in an experiment is more likely a setting in the wrong place.
            stray = self.config_name == BASE_CONFIG and not isinstance(data[key], dict)
            if difflib.get_close_matches(key, SECTIONS, cutoff=0.8) or (stray and key not in added):
                raise unknown_key(next(iter(validation.flat({key: data[key]}))))
            if key not in added:
                notice(f"{key} is not a setting of marl's. It is only kept, as extra.{key}.")


def read_override(word: str, sweeping: bool = False) -> Override:
    """One word. In a sweep a comma parts two paths, unless there is a file of the whole name."""
    key, _, value = word.partition("=")
    if sweeping and "," in value and key != "run_dir" and not os.path.exists(value):
        several = overrides.parse(word)
        if several.key_or_group not in TEXTS or not several.is_choice_sweep():
            return several
        # Hydra would hand them to the jobs with backslashes, which a path keeps.
        texts = (getattr(one, "text", one) for one in several.sweep_iterator())
        return overrides.parse(f"{key}={','.join(overrides.written(one, key) for one in texts)}")
    return overrides.parse(word, TEXTS - {"teacher"} if value.startswith("{") else TEXTS)


def unknown_key(key: str) -> UserError:
    known = validation.flat(
        defaults.of_settings(defaults.DEFAULT_ALGORITHM, defaults.DEFAULT_MODEL)
    )
    inside = [one for one in known if one.endswith(f".{key}")]
    error = unknown("key", key, known)
    fix = f"Unknown key '{key}'. Did you mean '{inside[0]}'?" if inside else str(error)
    return UserError(f"{fix} A key of your own is added as +{key}=VALUE.")


def resolved(config: DictConfig) -> dict[str, Any]:
    """A config as plain data, with its interpolations resolved and without Hydra's section."""
    running, own = HydraConfig.instance().cfg, [key for key in config if key != "hydra"]
    try:
        if "hydra" in config and "${hydra:" in str(_unresolved(config)):
            # No job has begun, so these are the values of a first one.
            job = {"job": {"num": 0, "id": "0"}, "runtime": {"output_dir": str(Path.cwd())}}
            ahead: Any = OmegaConf.merge(config, {"hydra": job})
            HydraConfig.instance().set_config(ahead)
        return variables.marked({str(key): _plain(config[key]) for key in own}, config, SECTIONS)
    finally:
        HydraConfig.instance().cfg = running


def _unresolved(config: DictConfig) -> dict[str, Any]:
    data: Any = OmegaConf.to_container(config)
    del data["hydra"]
    return data


def _plain(value: Any) -> Any:
    if not OmegaConf.is_config(value):
        return value
    return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)


def _require_no_code(written: dict[str, Any]) -> None:
    """Every name of code has a colon. An interpolation can carry one from any key to another."""
    literal = "${" not in str(written)
    for key, value in validation.flat(written).items():
        harmless = key == "ray.address" or (
            key.startswith(("players.", "warm_start", "evaluation.against"))
            and re.fullmatch(r"trained:\w+", str(value))
        )
        if (key in ("trust", "env.factory", "env.id") and value) or (
            ":" in str(value) and not (harmless and literal)
        ):
            raise UserError(UNTRUSTED.format(key))


def _record(hydra: DictConfig, words: Sequence[Override]) -> None:
    """Hydra's sweeper and its folder names get the overrides as they were typed."""
    task = [one for one in words if not one.is_hydra_override()]
    hydra.overrides.task = [one.input_line for one in task]
    style = hydra.job.config.override_dirname
    named = sorted(
        str(one.input_line) for one in task if one.key_or_group not in style.exclude_keys
    )
    hydra.job.override_dirname = style.item_sep.join(named).replace("=", style.kv_sep)


def _fill_in(config: DictConfig, with_game: bool) -> None:
    """Lay the defaults under a config. A multirun's own has no game yet: its jobs have."""
    written = _unresolved(config)
    names = {"algorithm": defaults.DEFAULT_ALGORITHM, "model": defaults.DEFAULT_MODEL}
    for section in ("env", "stop", *names):
        validation.build(dict[str, Any], written.setdefault(section, {}), section)
    for group, usual in names.items():
        name = str(OmegaConf.select(config, f"{group}.name") or usual)
        written[group]["name"] = names[group] = registry.absolute(name)
    under = defaults.of_settings(**names)
    if with_game:
        so_far = validation.merged(under, written)
        if "${" in str(written):
            config.update(so_far)
            so_far = resolved(config)
        game = defaults.of_game(so_far, written["algorithm"])
        # The game's limit is for a run that has none.
        if so_far["stop"]["env_steps"] is so_far["stop"]["minutes"] is None:
            written["stop"] = {k: v for k, v in written["stop"].items() if v is not None}
        else:
            del game["stop"]
        under = validation.merged(under, game)
    config.update(validation.merged(under, written))
