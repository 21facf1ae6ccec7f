"""Hydra's command line: its flags, read by its own parser, and the overrides."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from marl import references
from marl.composition.hydra_internals import get_args_parser
from marl.errors import UserError


def parse(words: Sequence[str]) -> Namespace:
    """`overrides`, `config_dir`, `config_name`, `multirun`, `cfg`, `info` and Hydra's others.

    Flags may stand anywhere among the overrides.
    """
    words = [references.exported(word) for word in words]
    parser = get_args_parser()
    parser.error, parser.usage = _refuse, "marl"  # type: ignore[method-assign]
    # The value of --info may be left out, so an override must not be taken for it.
    words = sorted(words, key=lambda word: word in ("-i", "--info") and _has_no_value(word, words))
    line = parser.parse_intermixed_args(words)
    line.config_dir = line.config_dir or line.config_path
    if line.config_name and not line.config_dir:
        file = Path(line.config_name).expanduser().with_suffix(".yaml")
        if file.is_file():
            line.config_dir, line.config_name = str(file.parent), file.stem
    if line.config_dir and not Path(line.config_dir).expanduser().is_dir():
        raise UserError(f"--config-dir {line.config_dir} is not a folder. Check the path.")
    return line


def config_flags(line: Namespace) -> list[str]:
    """The flags that say which files are composed, one word each."""
    given = {"--config-dir": line.config_dir, "--config-name": line.config_name}
    return [f"{flag}={value}" for flag, value in given.items() if value]


def _has_no_value(flag: str, words: Sequence[str]) -> bool:
    return "=" in "".join(words[words.index(flag) + 1 :][:1])


def _refuse(message: str) -> NoReturn:
    raise UserError(f"Cannot read the command ({message}). Write each setting as key=value.")
