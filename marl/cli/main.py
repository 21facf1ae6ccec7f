"""The `marl` command."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from marl import files, overwriting, registry
from marl.cli import help, terminal
from marl.command import Command
from marl.config import validation
from marl.errors import GameError, Interrupted, UserError, unknown

HELP = ("-h", "--help")


@dataclass(frozen=True)
class Output:
    output: str | None = None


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
    name, command = words[0], registry.load("command", words.pop(0))
    if isinstance(command, dict):
        if not words or words[0] in HELP:
            print(help.subcommands(name, command))
            return 0
        if words[0] not in command:
            raise unknown(f"command of `marl {name}`", words[0], command)
        name, command = f"{name} {words[0]}", command[words.pop(0)]
    if not isinstance(command, Command):
        raise UserError(f"The command {name} is no marl.Command. Fix its entry point.")
    if set(HELP) & set(words):
        print(help.usage(name, command))
        return 0
    with overwriting.command(words):
        return _run(command, words)


def _run(command: Command, words: list[str]) -> int:
    from marl.config.overrides import key_of, settings_from

    # A command that writes a file of its own kind takes `output` itself.
    shared = "output" not in validation.keys(command.settings)
    ours = [word for word in words if shared and key_of(word) == "output"]
    output = settings_from(Output, ours).output
    path = None if output is None else files.output_path(output, "output")
    result = command.run(settings_from(command.settings, [w for w in words if w not in ours]))
    if path is not None:
        files.write_json(path, result)
    return 1 if result.get("ok") is False else 0
