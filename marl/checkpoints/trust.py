"""The rule of trust: what a stranger's checkpoint may not name without `trust=true`.

Only installed plugins are loaded, and they are given only plain words and numbers. What this user
made is no stranger's: `ownership.py` knows it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from marl import registry
from marl.checkpoints import finding, ownership
from marl.checkpoints.format import Manifest
from marl.config import variables
from marl.errors import UserError

# Plain words and numbers cannot name a place, unless their key makes them a file's bare name. The
# words may have brackets, as in a task's name such as kuhn_poker(players=3).
WORDS = re.compile(r"([\w +,=()-]|(?<=\d)\.(?=\d))*|[+-]?\d*\.\d+([eE][+-]?\d+)?")
NAMES_A_PLACE = re.compile(r"(path|(?<!pro)file(name)?|folder|dir(ectory)?|root|ur[il])s?(?![a-z])")
# These sections of a config hold no plugin's name or arguments, or are not used again: the players
# and the weights that they named are in the checkpoint, and resuming forgets `ray`. Every
# other section is checked, so a new one is distrusted until it is listed here. `evaluation.tasks`
# is checked when a run goes on.
INERT = (
    "players",
    "warm_start",
    "teacher",
    "run_dir",
    "sharing",
    "stop",
    "evaluation",
    "checkpoints",
    "resources",
    "ray",
    "extra",
)
# Nor are these: the partners that they named are in the checkpoint.
INERT_KEYS = ("competition.runs", "competition.held_out_runs")
FOR_RESUMING = ("callbacks", "loggers")
TASK = r"evaluation\.tasks\.[^.]+\."
# The run's own game, or a task's.
ENV = rf"({TASK})?env"
# Names of agents and of teams, which a game may spell in any way.
LABELS = re.compile(rf"{ENV}\.teams\..*")
# Any value here is imported.
ALWAYS_CODE = re.compile(rf"{ENV}\.(factory|id)")
# A plugin's name stands here, which may be MODULE:NAME or FILE:NAME.
PLUGIN = re.compile(
    rf"({ENV}|model|algorithm(\.groups\..+)?)\.name|opponent"
    rf"|({ENV}\.wrappers|callbacks|loggers)(\.(wrapper|callback|logger|name))?"
)
# A bare word here is a folder, unless it is an opponent's name.
PLAYER = re.compile(rf"{TASK}players\..+|competition\.(held_out_)?runs")

# Only in a sealed manifest: where its files and modules were found. See `registry.look_in`.
CODE_FOLDERS = "code_folders"
ASK = "It was made elsewhere, copied or changed. If you trust it, add trust=true."

Setting = tuple[str, str]


def is_own(checkpoint: Path) -> bool:
    """Whether this user made a checkpoint, or a run's latest, as it is now."""
    folder = finding.find(checkpoint)
    return ownership.is_own(finding.read_manifest(folder), folder)


def require_harmless(checkpoint: Path, settings: Iterable[Setting]) -> None:
    """For texts from a checkpoint's own files, which its seal covers."""
    if not is_own(checkpoint):
        require_plain(checkpoint, settings)


def require_plain(folder: Path, settings: Iterable[Setting]) -> None:
    """Refuse a text that names code, or that could name a file or a host."""
    # The user's own program made these objects, in this process.
    settings = [(key, text) for key, text in settings if text not in registry.objects]
    for key, text in settings:
        if variables.is_reference(text):
            raise UserError(
                f"{folder} gets its {key[:100]} from {text[:200]!r}, which reads your "
                f"environment. {ASK}"
            )
        is_code = PLUGIN.fullmatch(key) and registry.is_path(text)
        if is_code or (ALWAYS_CODE.fullmatch(key) and text):
            raise UserError(
                f"{folder} gets its {key[:100]} from {text[:200]!r}, and importing that runs "
                f"code. {ASK}"
            )
    for key, text in settings:
        if not (PLUGIN.fullmatch(key) or LABELS.fullmatch(key)) and _may_be_a_place(key, text):
            raise UserError(
                f"{folder} sets {key[:100]!r} to {text[:200]!r}, which may be a path out of its "
                f"folder. {ASK}"
            )


def named_in(manifest: Manifest) -> Iterator[Setting]:
    """Every text that a plugin or the registry may be given when a checkpoint plays."""
    yield from named_for_playing(manifest.config)
    for entry in manifest.player_entries():
        yield from _leaves("opponent", entry.opponent)
        yield from _leaves(f"players.{entry.opponent}", entry.options)
    for policies in [manifest.policies, *manifest.members.values()]:
        for policy_spec in policies.values():
            yield from _leaves("model.name", policy_spec.model.name)
            yield from _leaves("model.settings", policy_spec.model.settings)


def code_in(manifest: Manifest) -> Iterator[str]:
    """The names that playing or resuming may import."""
    for key, text in (*named_in(manifest), *named_for_resuming(manifest.config)):
        if ALWAYS_CODE.fullmatch(key) or PLUGIN.fullmatch(key):
            yield text


def named_for_playing(config: Mapping[str, Any]) -> Iterator[Setting]:
    for section, value in config.items():
        if section not in (*INERT, *FOR_RESUMING):
            yield from (one for one in _leaves(section, value) if one[0] not in INERT_KEYS)


def named_for_resuming(config: Mapping[str, Any]) -> Iterator[Setting]:
    """The texts that are only used when its run goes on."""
    for section in FOR_RESUMING:
        yield from _leaves(section, config.get(section))
    evaluation = _leaves("evaluation", config.get("evaluation"))
    yield from (one for one in evaluation if one[0].startswith("evaluation.tasks"))


def named_as_partners(config: Mapping[str, Any]) -> Iterator[Setting]:
    """The patterns that a new run searches, as each trial of a sweep does."""
    texts = _leaves("competition", config.get("competition"))
    return (one for one in texts if one[0] in INERT_KEYS)


def with_secrets(
    checkpoint: Path, config: Mapping[str, Any], trusted: bool, sealed: Mapping[str, Any]
) -> dict[str, Any]:
    """The config with which a run goes on, with its references read again.

    Without trust, each must stand just so in `sealed`, the config of this user's own checkpoint.
    What the user types has been read by then.
    """
    if not trusted:
        own = _references(sealed) if is_own(checkpoint) else []
        require_plain(checkpoint, [one for one in _references(config) if one not in own])
    return variables.read_config(config)


def _references(config: Mapping[str, Any]) -> list[Setting]:
    texts = (one for section, value in config.items() for one in _leaves(section, value))
    return [one for one in texts if variables.is_reference(one[1])]


def _may_be_a_place(key: str, text: str) -> bool:
    if PLAYER.fullmatch(key) and text not in registry.names("opponent"):
        return True
    # A task's name may hold arguments of its own, as efg_game(filename=secrets) does.
    keys = " ".join([key, *(part.rpartition(",")[2] for part in text.split("=")[:-1])])
    return bool(NAMES_A_PLACE.search(keys.lower())) or not WORDS.fullmatch(text)


def _leaves(key: str, value: Any) -> Iterator[Setting]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            if key == "competition.anchors":
                yield "opponent", name
            yield from _leaves(f"{key}.{name}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(key, item)
    elif isinstance(value, str):
        yield key, value
