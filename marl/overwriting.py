"""What an output may not overwrite: an input, another output, a run's own file, or a stranger."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from marl.errors import UserError

# A folder with one of these is a run, a sweep, a multirun or a checkpoint.
SIGNS = (
    "metrics.jsonl",
    "checkpoints/step_*",
    "sweep.json",
    "multirun.yaml",
    "policies.safetensors",
)
# What marl keeps in such a folder.
KEPT = re.compile(
    r"(\d+/|trial_[\d_]+/)?(config\.yaml|metrics\.(jsonl|csv)|events\.out\.tfevents\..*|\.lock"
    r"|state\.json"
    r"|(checkpoints|superseded|\.hydra)(/.*)?|sweep\.json|(best|multirun)\.yaml)"
    r"|manifest\.json|[^/]*\.safetensors"
)
# A command reads these without naming them, as when one file imports or includes another.
SOURCES = (".py", ".yaml", ".yml")
# What stands between the paths in a value such as [{who:runs/a},game.py:make].
BETWEEN_PATHS = re.compile(r"""[\[\]{},:='"]""")


@dataclass
class _Command:
    """The places that each of a command's keys names, and the outputs that it has chosen."""

    named: list[tuple[str, Path]]
    outputs: dict[Path, str] = field(default_factory=dict)


_current: ContextVar[_Command | None] = ContextVar("command", default=None)


@contextlib.contextmanager
def command(words: Sequence[str]) -> Iterator[None]:
    """While a command runs, its outputs are held against its words and against each other."""
    named = []
    for word in words:
        key, _, value = word.partition("=")
        texts = {value or key, value.strip("'\""), *BETWEEN_PATHS.split(value)}
        named += [
            (key.lstrip("+"), _real(text.strip())) for text in texts if _is_a_place(key, text)
        ]
    token = _current.set(_Command(named))
    try:
        yield
    finally:
        _current.reset(token)


def require_no_loss(path: Path, key: str, mark: bytes | None) -> None:
    """See `files.output_path`."""
    current, real = _current.get() or _Command([]), _real(path)
    fix = f"Give {key}= another file."
    if (other := current.outputs.setdefault(real, key)) != key:
        raise UserError(f"{other}= and {key}= are one file, {path}. {fix}")
    for other, place in current.named:
        if place == real and other != key and (real.exists() or other == "run_dir"):
            raise UserError(f"{key}={path} would overwrite what {other} names. {fix}")
    becoming_runs = [place for other, place in current.named if other == "run_dir"]
    for folder in real.parents:
        if KEPT.fullmatch(real.relative_to(folder).as_posix()) and (
            folder in becoming_runs or any(any(folder.glob(sign)) for sign in SIGNS)
        ):
            raise UserError(f"{key}={path} would overwrite a file of the run {folder}. {fix}")
    if not (real.is_file() and real.stat().st_size):
        return
    if real.suffix in SOURCES and not _starts_as_json(real):
        raise UserError(f"{key}={path} would overwrite a config or a program. {fix}")
    if mark is not None and mark not in real.read_bytes():
        raise UserError(f"{path} is there already, and marl did not write it. {fix}")


def _is_a_place(key: str, text: str) -> bool:
    """A bare word, as in env=rps, is a name."""
    return "\0" not in text and ("." in text or "/" in text or (key == "run_dir" and bool(text)))


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _starts_as_json(path: Path) -> bool:
    """As an earlier result does."""
    with path.open("rb") as file:
        return file.read(4) == b'{\n "'
