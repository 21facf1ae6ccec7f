"""The seal by which the runs and sweeps that this user made open without `trust=true`.

A seal is a keyed hash of a file's data and of the folder that it was written in. The key never
leaves the user's state folder, so a stranger can neither make a seal nor change what one covers.
"""

import contextlib
import hmac
import json
import os
import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

SEAL = "seal"
# A checkpoint's score may come after it was written, and names nothing.
UNSEALED = (SEAL, "score")
KEY_BYTES = 32
# With no home to keep a key in, a process still knows what it made itself.
KEY_OF_THIS_PROCESS = secrets.token_bytes(KEY_BYTES)


def sealed(data: Mapping[str, Any], folder: Path, draft: Path | None = None) -> dict[str, Any]:
    """JSON data with its seal, for a file in `folder`, or in a `draft` that will get that name."""
    return {**data, SEAL: _seals(json.loads(json.dumps(data)), folder, draft or folder)}


def is_own(data: Mapping[str, Any], folder: Path) -> bool:
    """Whether this user wrote just this data in this folder. It may have been renamed since."""
    given = data.get(SEAL)
    return isinstance(given, list) and any(one in given for one in _seals(data, folder, folder))


def unsealed(data: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key != SEAL}


def fingerprint(variable: str) -> str:
    """A hash of an environment variable. Without the key, no guess can be tried against it."""
    return "x" + _digest([variable, os.environ.get(variable)])[:8]


def _digest(data: Any) -> str:
    return hmac.new(_key(), json.dumps(data, sort_keys=True).encode(), "sha256").hexdigest()


def _seals(data: Mapping[str, Any], folder: Path, on_disk: Path) -> list[str]:
    """The inode outlasts a renaming, and the path a file system that has no lasting inodes."""
    covered = _digest({key: value for key, value in data.items() if key not in UNSEALED})
    return [_digest([covered, one]) for one in (os.path.realpath(folder), on_disk.stat().st_ino)]


def _key() -> bytes:
    state = os.environ.get("XDG_STATE_HOME", "")
    path = Path(state if os.path.isabs(state) else os.path.expanduser("~/.local/state"), "marl/key")
    with contextlib.suppress(OSError):
        if not path.exists():
            _make_key(path)
        if len(key := path.read_bytes()) == KEY_BYTES:
            return key
    return KEY_OF_THIS_PROCESS


def _make_key(path: Path) -> None:
    """Only its owner can read it. Of the jobs that start together, the first one's stays."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(secrets.token_bytes(KEY_BYTES))
        draft.flush()
        os.fsync(draft.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)
