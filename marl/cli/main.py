"""The `marl` command."""

import os
import sys
from collections.abc import Sequence

from marl import registry
from marl.cli import help, terminal
from marl.command import command_named
from marl.errors import GameError, Interrupted, UserError

HELP = ("-h", "--help")


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 2 for bad input, 1 for a game that raised or a check that failed.

    Work that a signal has stopped ends with 128 and the signal's number.
    """
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        with terminal.showing_notices():
            return _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except GameError as error:
        print(error, file=sys.stderr)
        return 1
    except Interrupted as stop:
        print(stop)
        return stop.status
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has gone, and Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _dispatch(words: list[str]) -> int:
    if {"-sc", "--shell-completion"} & set(words[:2]):
        from marl.cli.completion import complete

        complete(words[-1])
        return 0
    if not words or words[0] in (*HELP, "help"):
        print(help.overview())
        return 0
    if words[0] == "--version":
        print(help.version())
        return 0
    if "=" in words[0] or words[0].startswith("-"):
        raise UserError(f"Start with a command, as in: marl train {words[0]}")
    name = words.pop(0)
    if isinstance(entry := registry.load("command", name), dict):
        if not words or words[0] in HELP:
            print(help.subcommands(name, entry))
            return 0
        name += f" {words.pop(0)}"
    command = command_named(name)
    if set(HELP) & set(words):
        print(help.usage(name, command))
        return 0
    from marl.cli.execution import execute

    return 1 if execute(command, words, show=True).get("ok") is False else 0
