"""What a multirun keeps in its folder: its command, and how far each job has come."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock
import psutil

from marl import files
from marl.checkpoints import ownership, trust
from marl.config import validation
from marl.config.overrides import key_of
from marl.errors import Interrupted, UserError

FOLDER, COMMAND, STOP = ".multirun", "command.json", "stop"
FINISHED = "finished"
# These may differ when the command is given again.
NOT_COMPARED = ("run_dir", "hydra.sweep.dir", "trust")
SECONDS_TO_SAVE = 60


@dataclass(frozen=True)
class Command:
    words: list[str]
    started_in: str


class MultirunRecord:
    """Job N has the file `N` once it has begun, with its process's id and then with `FINISHED`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._own = folder, folder / FOLDER

    def exists(self) -> bool:
        return (self._own / COMMAND).is_file()

    def command(self, trusted: bool) -> Command:
        """Its overrides may name any code, so only the user's own is given without trust."""
        data = self._read()
        if not (trusted or ownership.is_own(data, self._own)):
            raise UserError(f"Going on with {self.folder} runs its stored command. {trust.ASK}")
        return validation.build(Command, ownership.unsealed(data), COMMAND)

    def is_of(self, words: Sequence[str]) -> bool:
        return self.exists() and self._read().get("words") == _compared(words)

    def begin(self, words: Sequence[str], anew: bool) -> None:
        files.require_no_way_out(self.folder, [*self.folder.glob("*"), *self._own.glob("*")])
        with files.writing(self._own):
            if anew:
                shutil.rmtree(self._own, ignore_errors=True)
            self._own.mkdir(parents=True, exist_ok=True)
            (self._own / STOP).unlink(missing_ok=True)
        data = vars(Command(_compared(words), str(Path.cwd())))
        files.write_json(self._own / COMMAND, ownership.sealed(data, self._own))

    @contextlib.contextmanager
    def running(self, job: int) -> Iterator[None]:
        if (self._own / STOP).exists():
            raise Interrupted("The multirun was stopped before this job began.")
        with files.writing(self._own):
            lock = self._lock(job).acquire(timeout=0)
        with lock:
            self._mark(job, str(os.getpid()))
            yield
            self._mark(job, FINISHED)

    def state(self, job: int) -> str | None:
        path = self._own / str(job)
        return path.read_text() if path.is_file() else None

    def stop_jobs(self) -> None:
        """Have the jobs in this process's children save, and keep others from starting."""
        (self._own / STOP).touch()
        children = {str(one.pid): one for one in psutil.Process().children(recursive=True)}
        jobs = [int(path.name) for path in self._own.iterdir() if path.name.isdecimal()]
        workers = {job: children[pid] for job in jobs if (pid := self.state(job)) in children}
        for worker in workers.values():
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.terminate()
        for job in workers:
            with contextlib.suppress(filelock.Timeout), self._lock(job).acquire(SECONDS_TO_SAVE):
                pass

    def _mark(self, job: int, state: str) -> None:
        with files.replacing(self._own / str(job)) as draft:
            draft.write_text(state)

    def _lock(self, job: int) -> filelock.BaseFileLock:
        return filelock.FileLock(self._own / f"{job}.lock")

    def _read(self) -> dict[str, object]:
        path = self._own / COMMAND
        files.require_no_way_out(self.folder, [path])
        with contextlib.suppress(OSError, ValueError, RecursionError):
            if isinstance(data := json.loads(path.read_bytes()), dict):
                return data
        raise UserError(f"{path} is damaged. Go on with each job's folder by itself.")


def _compared(words: Sequence[str]) -> list[str]:
    return [word for word in words if key_of(word) not in NOT_COMPARED]
