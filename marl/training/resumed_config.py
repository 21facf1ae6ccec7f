"""The config that a run goes on with: its checkpoint's, then config.yaml's edits, then changes."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from marl import files
from marl.checkpoints import finding, run_folder, trust
from marl.checkpoints.checkpoint import Checkpoint
from marl.composition import yaml_files
from marl.config import validation
from marl.config.training import TrainConfig
from marl.errors import UserError, notice

# The sections of its config that a run may change when it goes on.
CHANGEABLE = ("stop", "resources", "ray", "checkpoints", "evaluation", "callbacks", "loggers")
# But for these: earlier scores and later ones are compared.
FIXED = (
    "evaluation.against",
    "evaluation.greedy",
    "evaluation.max_episode_steps",
    "evaluation.tasks",
    "checkpoints.best",
    "checkpoints.mode",
)
# These say how one command was given, and nothing of the run.
OF_THE_COMMAND = ("run_dir", "trust")
ABSENT = "nothing"
# A number to people and to Hydra, but text to PyYAML.
EXPONENT = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)[eE][+-]?\d+")


class ResumedConfig:
    """A checkpoint's config, and the run's config.yaml as it is now.

    That file is written whenever a run goes on. So it differs from the checkpoint if the user has
    edited it, or if the run was killed before it saved under a change.

    Attributes:
        edits: The file's value for each dotted key in which they differ.
    """

    def __init__(self, run: Path, saved: Checkpoint) -> None:
        self._saved, self._file = saved, run / run_folder.CONFIG
        self._edited: dict[str, Any] = saved.config
        if self._file.exists():
            finding.require_no_way_out(run)
            written = finding.read_manifest(saved.path)["config"]
            self._edited = _with_edits(saved.config, written, _read(self._file))
        before, after = validation.flat(saved.config), validation.flat(self._edited)
        self.edits = {
            key: after.get(key, ABSENT)
            for key in after | before
            if after.get(key, ABSENT) != before.get(key, ABSENT)
            and key not in OF_THE_COMMAND
            and not (before.get(key) == {} and key not in after)
        }

    def changed(self, changes: Mapping[str, Any]) -> TrainConfig:
        """The config with the edits that a run can follow, and with `changes` over those."""
        saved, trusted = self._saved, changes.get("trust", False)
        stored, given = validation.flat(saved.config), validation.flat(changes)
        for key, value in given.items():
            if key.startswith(FIXED) and stored.get(key, ABSENT) != files.plain(value):
                raise UserError(
                    f"{key} cannot change, as earlier scores and later ones are compared. "
                    "Start a new run with warm_start."
                )
        if self.edits.get("ray.address") not in (None, ABSENT) and "ray.address" not in given:
            raise UserError(
                f"{self._file} sets ray.address, which only the command can do. "
                "Give it there, or add ray.address=null."
            )
        kept = saved.config | {name: self._edited.get(name, {}) for name in (*CHANGEABLE, "extra")}
        kept |= {name: [] for name in ("callbacks", "loggers") if kept[name] in ({}, None)}
        # Only the checkpoint's tasks are ever played: `check_edits` refuses an edit of them.
        tasks = {"tasks": saved.config.get("evaluation", {}).get("tasks", {})}
        kept["evaluation"] = (
            validation.build(dict[str, Any], kept["evaluation"], "evaluation") | tasks
        )
        if not trusted:
            used = {name: value for name, value in kept.items() if name not in changes}
            used["evaluation"] = tasks
            sealed = set(trust.named_for_resuming(saved.config))
            texts = list(trust.named_for_resuming(used))
            trust.require_harmless(saved.path, [one for one in texts if one in sealed])
            trust.require_plain(self._file, [one for one in texts if one not in sealed])
        # A cluster's address is stale by now, or a stranger's choice.
        stale: dict[str, Any] = {"ray": {"address": None}}
        edits = {} if "resources.auto_runners" in self.edits else self.edits
        if (edits | given).get("resources.runners") == "auto":
            stale["resources"] = {"auto_runners": None}
        merged = validation.merged(validation.merged(kept, stale), changes)
        merged = trust.with_secrets(saved.path, merged, trusted, saved.config)
        try:
            return validation.build(TrainConfig, merged)
        except UserError as error:
            ours = any(key in str(error) for key in self.edits.keys() - given.keys())
            raise UserError(f"{error}\nIt is set in {self._file}.") if ours else error from None

    def check_edits(self, config: TrainConfig, changes: Mapping[str, Any]) -> None:
        """Refuse the edits that `config`, complete with today's defaults, does not follow."""
        used, given = validation.flat(files.plain(asdict(config))), validation.flat(changes)
        stored, followed = validation.flat(self._saved.config), []
        for key, value in self.edits.items():
            if is_changeable(key):
                followed += [f"{key}={used[key]}"] if key in used and key not in given else []
            elif key in stored or used.get(key, ABSENT) != value:
                raise UserError(
                    f"{self._file} has {value} for {key}, and the run has "
                    f"{stored.get(key, used.get(key, ABSENT))}. That cannot change when it goes "
                    "on.\nChange it back, or start a new run with warm_start."
                )
        if followed:
            notice(f"Going on as {self._file} says, with {', '.join(followed)[:500]}.")


def is_changeable(key: str) -> bool:
    return key.partition(".")[0] in (*CHANGEABLE, "extra") and not key.startswith(FIXED)


def _read(path: Path) -> dict[str, Any]:
    """By the library that wrote it, so that what is unedited reads back the same."""
    saved = yaml_files.read(path)
    try:
        data = yaml.safe_load(saved)
    except (yaml.YAMLError, RecursionError, ValueError):
        data = None
    # That raises the error which names the line.
    return data if isinstance(data, dict) else yaml_files.load(path)


def _with_edits(today: Any, written: Any, edited: Any) -> Any:
    """`today`, which is `written` as it was upgraded, with what `edited` changes in `written`."""
    if edited == written:
        return today
    if all(isinstance(one, dict) for one in (today, written, edited)):
        added = {key: value for key, value in today.items() if key not in written}
        both = {
            str(key): _with_edits(today.get(key, ABSENT), written.get(key, ABSENT), value)
            for key, value in edited.items()
        }
        return {key: value for key, value in (added | both).items() if value is not ABSENT}
    if isinstance(edited, list):
        lists = [one if isinstance(one, list) else [] for one in (today, written)]
        items = itertools.zip_longest(*lists, edited, fillvalue=ABSENT)
        return [_with_edits(*three) for three in itertools.islice(items, len(edited))]
    if isinstance(edited, dict):
        return {str(key): _with_edits(ABSENT, ABSENT, value) for key, value in edited.items()}
    return float(edited) if isinstance(edited, str) and EXPONENT.fullmatch(edited) else edited
