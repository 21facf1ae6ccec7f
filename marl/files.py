"""Writing files so that a failure leaves what was there."""

import contextlib
import json
import math
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from marl.config.markers import Arguments, marked
from marl.errors import UserError


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write `path` as a short error."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Could not write {path}: {error.strerror or error}. Free some space, or choose "
            "another place. What was saved before is whole."
        ) from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary file, which becomes `path` if the block succeeds."""
    with writing(path):
        if path.exists() and not path.is_file():
            yield path  # Such as /dev/stdout, which must not be replaced.
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{os.getpid()}.{path.name}")
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def output_path(text: str, key: str) -> Path:
    """Where a result will go, refused before the work if it plainly cannot be written."""
    path = Path(text).expanduser()
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if path.is_dir():
        raise UserError(f"{key}={text} is a folder. Give a file's name.")
    if not (parent.is_dir() and os.access(path if path.exists() else parent, os.W_OK)):
        raise UserError(f"{key}={text} cannot be written, as {parent} does not allow it.")
    return path


def split_output(
    output: str | None, kind: str, given: str | None, default: str
) -> tuple[Path, Path | None]:
    """Where the command's own file goes, and where its JSON result does, if anywhere.

    `kind` is that file's key and its suffix, and `given` is the key's value. People expect
    `output=page.html` to be the page, so an `output` with that suffix stands for the key.
    """
    if output is not None and output.lower().endswith(f".{kind}"):
        if given is not None:
            raise UserError(f"output= and {kind}= both name a .{kind} file. Give only one.")
        return output_path(output, "output"), None
    result = None if output is None else output_path(output, "output")
    return output_path(default if given is None else given, kind), result


def leads_out(path: Path, folder: Path) -> bool:
    """Whether a path that seems to be in a folder goes elsewhere, through a link."""
    return not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def require_no_way_out(folder: Path, paths: Iterable[Path]) -> None:
    """Before writing in a folder that may be a stranger's: a link would send that elsewhere."""
    for path in paths:
        if leads_out(path, folder):
            raise UserError(
                f"{path} is a link that leads out of {folder}, and is not followed. "
                "Remove it, or put a copy in its place."
            )


def shell_word(key: str, path: Path | str) -> str:
    """`key=path` as it must be typed in a command that is shown to the user."""
    return f"{key}={shlex.quote(str(path))}"


def plain(value: Any) -> Any:
    """The same data in JSON's own types. NaN and infinity, which it lacks, become None.

    A game's `Arguments` lose nothing.
    """
    if isinstance(value, Arguments):
        value = marked(value, "env")
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(plain(value), indent=1) + "\n", "utf-8")
