"""A run's folder: its config, its metrics, and the lock that lets one process write it."""

import contextlib
import itertools
import json
import mmap
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import yaml

from marl import files
from marl.errors import UserError, notice

CONFIG = "config.yaml"
METRICS = "metrics.jsonl"
CHECKPOINTS = "checkpoints"
LOCK = ".lock"
STATE = "state.json"
# `marl runs` holds a lock for an instant, to see whether it is free.
LOCK_SECONDS = 0.2
# The suffix of a checkpoint that is being written or removed.
PARTIAL = ".partial"
RUNS = Path("runs")
# What Hydra puts in a job's folder before the job starts.
HYDRAS = (".hydra", "*.log", ".submitit", "multirun.yaml")


def new_folder(stem: str) -> Path:
    """Make a folder under runs/ that nothing else has."""
    name = f"{stem}_{time.strftime('%Y%m%d_%H%M%S')}"
    with files.writing(RUNS):
        RUNS.mkdir(exist_ok=True)
        for count in itertools.count(1):
            path = RUNS / (name if count == 1 else f"{name}_{count}")
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
    return path


def require_unused(path: Path) -> None:
    """What a run left that was killed while it wrote its step 0 does not count."""
    if (path / CONFIG).exists() or any(path.glob(f"{CHECKPOINTS}/step_*")):
        raise UserError(
            f"{path} already holds a run, which is never overwritten. "
            f"Choose another run_dir, or use: marl resume {files.shell_word('run_dir', path)}"
        )
    leftovers = {path / LOCK, path / CHECKPOINTS, *path.glob(f"{CHECKPOINTS}/.*{PARTIAL}")}
    leftovers |= {one for pattern in HYDRAS for one in path.glob(pattern)}
    held = itertools.chain(path.glob("*"), path.glob(f"{CHECKPOINTS}/*"))
    if path.exists() and not (path.is_dir() and leftovers.issuperset(held)):
        raise UserError(f"{path} is not an empty folder. Choose another run_dir.")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be a folder's only writer. The system frees the lock if this process is killed."""
    files.require_no_way_out(path, [path / LOCK])
    lock = filelock.FileLock(path / LOCK)
    with files.writing(path):
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=LOCK_SECONDS)
        except filelock.Timeout:
            raise UserError(
                f"Another process is writing {path}. Wait for it, or choose another run_dir."
            ) from None
    try:
        yield
    finally:
        lock.release()


def discard(path: Path) -> None:
    """Remove what a run that never got going wrote, so that its name can be used again."""
    for folder in (CHECKPOINTS, "wandb", "clips"):
        shutil.rmtree(path / folder, ignore_errors=True)
    for pattern in (CONFIG, METRICS, "metrics.csv", LOCK, STATE, "events.out.tfevents.*"):
        for file in path.glob(pattern):
            file.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        path.rmdir()


def write_config(path: Path, config: Mapping[str, Any]) -> None:
    with files.replacing(path / CONFIG) as draft:
        draft.write_text(yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True), "utf-8")


def read_file(path: Path, name: str) -> bytes:
    """One of a run's files, or nothing. A stranger's link could lead to any file of the user's."""
    if files.leads_out(path / name, path):
        notice(f"{path / name} is a link that leads out of its run, and is not read.")
        return b""
    return (path / name).read_bytes() if (path / name).is_file() else b""


def read_metrics(path: Path) -> list[dict[str, Any]]:
    """A run's lines, without one that a kill cut short."""
    rows = []
    for line in read_file(path, METRICS).splitlines():
        with contextlib.suppress(ValueError):
            row = json.loads(line)
            if isinstance(row, dict) and "env_steps" in row:
                rows.append(row)
    return rows


def last_line(path: Path, key: str) -> dict[str, Any]:
    """The last whole line with a number for `key`. Only the end of a long log is read."""
    name, log = json.dumps(key).encode(), path / METRICS
    if (log.is_symlink() and files.leads_out(log, path)) or not log.is_file():
        return {}
    with (
        contextlib.suppress(OSError, ValueError),
        log.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        end = len(text)
        while (found := text.rfind(name, 0, end)) >= 0:
            text.seek(end := text.rfind(b"\n", 0, found) + 1)
            with contextlib.suppress(ValueError, RecursionError):
                row = json.loads(text.readline())
                if isinstance(row, dict) and "env_steps" in row and row.get(key) is not None:
                    return row
    return {}


def rewind_metrics(path: Path, env_steps: int) -> None:
    """Drop the lines after a checkpoint, whose steps are about to be taken again."""
    rows = [row for row in read_metrics(path) if row["env_steps"] <= env_steps]
    with files.replacing(path / METRICS) as draft:
        draft.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")


def append_metrics(path: Path, row: Mapping[str, float], durable: bool) -> None:
    with files.writing(path / METRICS), (path / METRICS).open("a", encoding="utf-8") as file:
        file.write(json.dumps(files.plain(row)) + "\n")
        if durable:
            file.flush()
            os.fsync(file.fileno())
