"""The contract of a `marl.commands` entry point."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from marl import registry
from marl.errors import UserError, unknown


@dataclass(frozen=True)
class Command:
    """A `marl NAME key=value ...` command.

    The entry point is a `Command`, or a dict of them for `marl NAME SUBCOMMAND`. Its module is
    imported for help and completion, so it leaves heavy imports to `run`.

    Attributes:
        summary: One line for `marl --help`.
        settings: A dataclass. The overrides are checked against it, and its docstring is the help.
            If it has a field `overrides`, that gets all the other words as they were typed, for a
            command that trains.
        run: Does the work for those settings, prints for the person, and returns the result that
            `output=FILE` writes as JSON. Raises `UserError` for bad input. A result with
            `"ok": False` makes the exit status 1.
        show: Prints that result, for a `run` that leaves it to this.
    """

    summary: str
    settings: type
    run: Callable[..., Mapping[str, Any]]
    show: Callable[[Any], None] | None = None


def command_named(name: str) -> Command:
    """By the words that follow `marl`, such as "train" or "rps solve"."""
    first, _, second = name.partition(" ")
    command = registry.load("command", first)
    if isinstance(command, dict):
        if second not in command:
            raise unknown(f"command of `marl {first}`", second, command)
        command = command[second]
    elif second:
        raise UserError(f"`marl {first}` has no command '{second}'. Give its keys as overrides.")
    if not isinstance(command, Command):
        raise UserError(f"The command {name} is no marl.Command. Fix its entry point.")
    return command
