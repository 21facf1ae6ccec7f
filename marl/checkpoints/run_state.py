"""Whether a run is running, and if not, how it ended."""

import contextlib
import json
from pathlib import Path
from typing import Literal, get_args

from marl import files, references
from marl.checkpoints.run_folder import LOCK, STATE, read_file
from marl.errors import UserError

State = Literal["running", "finished", "stopped", "failed"]
LONGEST_REASON = 300
KILLED = "Its process ended with no word, as after kill -9 or a crash."


def write(run: Path, state: State, error: BaseException | None = None) -> None:
    """A full disk must not hide the fault that is being noted."""
    lines = [] if error is None else str(error).splitlines() or [type(error).__name__]
    # A game's traceback ends with what went wrong, and then with which game it was.
    reason = references.concealed(" ".join(lines[-2:]))[:LONGEST_REASON] or None
    with contextlib.suppress(UserError):
        files.write_json(run / STATE, {"state": state, "reason": reason})


def read(run: Path) -> tuple[State | None, str | None]:
    """The state, if the run has noted one, and why it failed."""
    # A run notes its end before it frees its lock, so the lock is asked first.
    if _is_locked(run):
        return "running", None
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        noted = json.loads(read_file(run, STATE))
        if noted["state"] == "running":
            return ("running", None) if _is_locked(run) else ("failed", KILLED)
        if noted["state"] in get_args(State):
            return noted["state"], noted["reason"] and str(noted["reason"])
    return None, None


def _is_locked(run: Path) -> bool:
    """Unlike taking the lock, this writes nothing, and works in another user's folder."""
    import fcntl

    if not (run / LOCK).is_file():
        return False
    try:
        with (run / LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
