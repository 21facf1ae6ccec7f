"""Tab completion, through Hydra's shell scripts: `marl -sc install=bash`."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from hydra.core.plugins import Plugins
from hydra.plugins.completion_plugin import CompletionPlugin

from marl import registry
from marl.checkpoints import finding
from marl.composition import command_line, composing
from marl.composition.loader import Loader, resolved
from marl.composition.sources import GROUPS
from marl.config import validation
from marl.errors import UserError

PATH_KEYS = ("checkpoint", "run_dir", "warm_start", "output", "video", "players")


def complete(request: str) -> None:
    action, _, shell = request.partition("=")
    loader = Loader(command_line.parse([]))
    plugins: list[Any] = Plugins.instance().discover(CompletionPlugin)
    shells = {plugin.provides(): plugin for plugin in plugins}
    if shell not in shells or action not in ("install", "uninstall", "query"):
        raise UserError(f"Write -sc install=SHELL, with one of: {', '.join(sorted(shells))}.")
    if action != "query":
        getattr(shells[shell](loader), action)()
        return
    line = os.environ.get("COMP_LINE", "")
    line = line[: int(os.environ.get("COMP_POINT") or len(line))]
    print(("\n" if shell == "fish" else " ").join(suggestions(line)))


def suggestions(line: str) -> list[str]:
    """What the last word of a command line could become."""
    *words, word = (line + "\0").split()[1:] or ["\0"]
    word = word.removesuffix("\0")
    found: set[str] = set()
    with contextlib.suppress(UserError):
        found.update(_values(word, words) if "=" in word else _keys(words))
    if "=" not in word:
        # One level at a time, as for folders.
        found = {key[: key.find(".", len(word)) + 1 or None] for key in found}
    return sorted(candidate for candidate in found if candidate.startswith(word))


def _values(word: str, words: list[str]) -> Iterator[str]:
    key, _, value = word.partition("=")
    if key in GROUPS:
        yield from (
            f"{key}={name}" for name in Loader(command_line.parse(words)).options(key, words)
        )
    if key.startswith("players."):
        yield from (f"{key}={name}" for name in registry.names("opponent"))
    if key.partition(".")[0] in PATH_KEYS:
        yield from (f"{key}={finding.SHIPPED}{name}" for name in finding.shipped())
        folder, slash, _ = value.rpartition("/")
        with contextlib.suppress(OSError):
            for entry in os.scandir(folder + slash or "."):
                yield f"{key}={folder}{slash}{entry.name}{'/' if entry.is_dir() else ''}"


def _keys(words: list[str]) -> Iterator[str]:
    if not words:
        yield from registry.names("command")
        return
    command = registry.load("command", words[0])
    if isinstance(command, dict):
        if len(words) < 2 or words[1] not in command:
            yield from command
            return
        command = command[words[1]]
    keys = validation.keys(command.settings)
    yield "output="
    for key in keys.keys() - {"overrides"}:
        yield f"{key}." if key == "players" else f"{key}="
    if "overrides" in keys:
        yield from (f"{group}=" for group in GROUPS)
        chosen = [w for w in words if w.partition("=")[0] in GROUPS and "," not in w]
        for key, value in validation.flat(resolved(composing.composed(chosen))).items():
            yield f"{key}." if value == {} else f"{key}="
