"""Writing files so that a failure leaves what was there."""

import contextlib
import json
import math
import os
import re
import shlex
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from marl import overwriting, references
from marl.errors import UserError
from marl.markers import Arguments, marked

# An absolute path: a whole text, one in quotes, or a word, which has no spaces.
ABSOLUTE = re.compile(
    r"\A~?/(?:(?!\. ).)+\Z"
    r"""|(?<=["'])~?/[^"'\n]+(?=["'])"""
    r"""|(?:(?<![^\s=,(\[{])|(?<=://))(?:~|//?[^\s"',/]+)/[^\s"',)\]}]+"""
)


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
    """Gives a temporary file, which becomes `path` if the block succeeds.

    A file that was there keeps its permissions. A stream, such as /dev/stdout, is added to.
    """
    with writing(path):
        if is_stream(path):
            with tempfile.TemporaryDirectory() as folder:
                yield (draft := Path(folder, path.name))
                _append(path, draft.read_bytes())
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{os.getpid()}.{path.name}")
        try:
            draft.unlink(missing_ok=True)
            old = path.stat() if path.exists() else None
            draft.touch(0o666 if old is None else 0o600, exist_ok=False)
            yield draft
            if old is not None:
                with contextlib.suppress(PermissionError):
                    os.chown(draft, -1, old.st_gid)
                draft.chmod(stat.S_IMODE(old.st_mode))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """A device, a pipe, or a file that the shell has opened for this process."""
    by_number = re.match(r"/(dev|proc/\w+)/fd/", os.path.abspath(path))
    return path.exists() and (not path.is_file() or bool(by_number) or _printed_to(path) > 0)


def _printed_to(path: Path) -> int:
    """The descriptor of standard output or error, if it is this file. Otherwise 0."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
    return 0


def _append(path: Path, content: bytes) -> None:
    """Through the same descriptor as what is printed, so that neither overwrites the other."""
    sys.stdout.flush()
    descriptor = _printed_to(path)
    with open(descriptor or path, "ab", closefd=not descriptor) as stream:
        stream.write(content)


def output_path(text: str, key: str, mark: bytes | None = None) -> Path:
    """Where the result for `key` will go. Call it before the work, for it refuses a place that
    cannot be written, an input, another output of the command, and a run's own file.

    A name that the user did not choose needs a `mark`: a file there is replaced only if it holds
    that, as those do that the command wrote.
    """
    path = Path(text).expanduser()
    with writing(path):
        parent = next(folder for folder in path.absolute().parents if folder.exists())
        if path.is_dir():
            raise UserError(f"{key}={text} is a folder. Give a file's name.")
        if not (parent.is_dir() and os.access(path if path.exists() else parent, os.W_OK)):
            raise UserError(f"{key}={text} cannot be written, as {parent} does not allow it.")
        if not is_stream(path) or path.is_file():
            overwriting.require_no_loss(path, key, mark)
    return path


def split_output(
    output: str | None, kind: str, given: str | None, default: str, mark: bytes | None = None
) -> tuple[Path, Path | None]:
    """Where the command's own file goes, and where its JSON result does, if anywhere.

    `kind` is that file's key and its suffix, and `given` is the key's value. People expect
    `output=page.html` to be the page, so an `output` with that suffix stands for the key.
    `mark` is that of `output_path`, for the `default`.
    """
    if output is not None and output.lower().endswith(f".{kind}"):
        if given is not None:
            raise UserError(f"output= and {kind}= both name a .{kind} file. Give only one.")
        return output_path(output, "output"), None
    result = None if output is None else output_path(output, "output")
    return output_path(default, kind, mark) if given is None else output_path(given, kind), result


def without_folders(text: str) -> str:
    """Text for other people, with only the last name of each absolute path in it."""
    return ABSOLUTE.sub(lambda path: path[0].rstrip("/").rpartition("/")[2], text)


def printable(text: object) -> str:
    """Control characters in a name are not obeyed."""
    return "".join(c if c.isprintable() else "?" for c in str(text))


def spreadsheet_text(name: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and some also split at a semicolon."""
    return re.sub(r"""(^|;)(?=[\s"]*[=+\-@])""", r"\1'", printable(name))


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

    A game's `Arguments` lose nothing, and a secret becomes its reference.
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
    if isinstance(value, str):
        return references.stored(value)
    return str(value) if isinstance(value, Path) else value


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(plain(value), indent=1) + "\n", "utf-8")
