"""The one way from a command's words to its result, for the command line and for Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from marl import files, host, overwriting
from marl.command import Command
from marl.config import validation
from marl.config.overrides import key_of, settings_from


@dataclass(frozen=True)
class Output:
    output: str | None = None


@host.restored()
def execute(command: Command, words: Sequence[str], show: bool = False, **options: Any) -> Any:
    """`options` are what `command.run` takes beside its settings."""
    # A command that writes a file of its own kind takes `output` itself.
    shared = "output" not in validation.keys(command.settings)
    ours = [word for word in words if shared and key_of(word) == "output"]
    with overwriting.command(words):
        output = settings_from(Output, ours).output
        path = None if output is None else files.output_path(output, "output")
        theirs = [word for word in words if word not in ours]
        settings: Any = settings_from(command.settings, theirs)
        result = command.run(settings, **options)
    try:
        if show and command.show is not None:
            command.show(result)
    finally:
        if path is not None:
            files.write_json(path, result)
    return result
