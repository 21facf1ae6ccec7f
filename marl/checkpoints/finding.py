"""Finds runs and checkpoints on disk, from whatever `checkpoint=` and `runs=` accept."""

import contextlib
import glob
import json
import math
import os
import re
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from marl import files
from marl.checkpoints import migrations
from marl.checkpoints.run_folder import CHECKPOINTS as CHECKPOINTS
from marl.checkpoints.run_folder import CONFIG, METRICS, read_file
from marl.config.directions import mode_of, sign
from marl.errors import UserError, unknown

MANIFEST = "manifest.json"
SHIPPED = "trained:"
MAX_MANIFEST_BYTES = 32 * 2**20


def folder_name(env_steps: int) -> str:
    return f"step_{env_steps:012d}"


def checkpoints_of(run: Path) -> list[Path]:
    """A run's complete checkpoints, oldest first."""
    found = (run / CHECKPOINTS).glob("step_*")
    return sorted(path for path in found if re.fullmatch(r"step_\d{12}", path.name))


def steps_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("step_"))


def matching(place: str | Path) -> list[Path]:
    """A path that exists, or else whatever matches it as a pattern."""
    path = os.path.expanduser(place)
    paths = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    return [Path(path) for path in paths]


def runs_at(path: Path) -> list[Path]:
    """The run whose folder, config or metrics this is, or the runs at any depth under it."""
    if path.name in (METRICS, CONFIG) and os.path.isfile(path):
        return [path.parent]
    if _is_run(path):
        return [path]
    try:
        inner = [one for one in path.iterdir() if one.is_dir() and not one.name.startswith(".")]
    except OSError:
        return []
    # A link may be a run, but is not searched, as it could lead back here.
    inner = [one for one in inner if not one.is_symlink() or _is_run(one)]
    inner.sort(key=lambda one: (int(one.name) if one.name.isdecimal() else -1, one.name))
    runs = [run for folder in inner for run in runs_at(folder)]
    return runs or ([path] if _has_a_config(path) else [])


def _is_run(path: Path) -> bool:
    return os.path.isfile(path / METRICS) or (
        os.path.isdir(path / CHECKPOINTS) and bool(checkpoints_of(path))
    )


def _has_a_config(path: Path) -> bool:
    """As a run has that has logged nothing yet. Other programs write a config.yaml too."""
    with contextlib.suppress(OSError):
        return b"\nalgorithm:" in b"\n" + read_file(path, CONFIG)
    return False


def best_of(run: Path) -> Path | None:
    """The checkpoint with the best score, and the latest among equals."""
    inner = [folder for folder in checkpoints_of(run) if not files.leads_out(folder, run)]
    scored = [(value, folder) for folder in inner if (value := merit(folder)) is not None]
    return max(scored)[1] if scored else None


def merit(folder: Path) -> float | None:
    """A checkpoint's score, negated if lower is better. None if it has none, or is damaged."""
    try:
        manifest = read_manifest(folder)
        config = migrations.config(manifest["config"], manifest["format_version"])
        score, settings = manifest["score"], config["checkpoints"]
        mode = mode_of(settings["best"], settings.get("mode"), "checkpoints.mode")
        return sign(mode) * score if math.isfinite(score) else None
    except (UserError, OverflowError, *migrations.MALFORMED):
        return None


def shipped() -> dict[str, Path]:
    trained = Path(str(resources.files("marl_experiments"))) / "trained"
    return {manifest.parent.name: manifest.parent for manifest in trained.glob(f"*/{MANIFEST}")}


def find(reference: str | Path) -> Path:
    """A run (its latest), `RUN/best`, a checkpoint's folder, a file in one, or `trained:NAME`."""
    text = str(reference)
    if text.startswith(SHIPPED):
        name = text.removeprefix(SHIPPED)
        if name not in shipped():
            raise unknown("trained policy", name, shipped())
        return shipped()[name]
    with readable(text):
        folder = _locate(text)
        if folder.match(f"{CHECKPOINTS}/step_*") and files.leads_out(folder, folder.parent.parent):
            raise damaged(folder, "it is a link that leads out of its run")
    return folder


def _locate(text: str) -> Path:
    path = Path(os.path.expanduser(text))
    if path.name == "best" and not path.exists() and checkpoints_of(path.parent):
        if (best := best_of(path.parent)) is None:
            raise UserError(f"{path.parent} has no scored checkpoint. Leave out /best.")
        return best
    if not (text and path.exists()):
        raise UserError(f"There is no checkpoint at {text}. Give a run's folder, or trained:NAME.")
    if path.is_file():
        path = path.parent
    if os.path.lexists(path / MANIFEST):
        return path
    for run in (path, path.parent) if path.name == CHECKPOINTS else (path,):
        if saved := checkpoints_of(run):
            return saved[-1]
    if runs := [run for run in runs_at(path) if checkpoints_of(run)]:
        raise UserError(f"{text} is a folder of runs. Choose one, such as {runs[0]}.")
    raise UserError(f"{text} holds no checkpoint: no {MANIFEST} is there. Give a run's folder.")


def require_no_way_out(run: Path) -> None:
    """Before writing in a run that may be a stranger's."""
    with readable(run):
        files.require_no_way_out(run, [*run.glob("*"), *run.glob(f"{CHECKPOINTS}/*")])


@contextlib.contextmanager
def readable(path: Path | str) -> Iterator[None]:
    """Report a failure to read `path` as a short error."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Could not read {str(path)[:300]}: {error.strerror or error}. Check the path and its "
            "permissions."
        ) from None


class DamagedCheckpoint(UserError):
    """A checkpoint's own files are at fault, so an earlier checkpoint of the run may open."""


def damaged(folder: Path, reason: object) -> DamagedCheckpoint:
    reason = " ".join(str(reason).split())[:300].rstrip(".")
    return DamagedCheckpoint(
        f"The checkpoint {folder} is damaged: {reason}.\n"
        "Copy it again, or name an earlier one with checkpoint=RUN/checkpoints/step_N."
    )


def inside(folder: Path, name: str) -> Path:
    """A checkpoint's file. A link that leads elsewhere is not followed."""
    path = folder / name
    if files.leads_out(path, folder):
        raise damaged(folder, f"{name} is a link that leads out of its folder")
    if not path.is_file():
        raise damaged(folder, f"{name} is missing")
    return path


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest as it is written, unchecked."""
    path = inside(folder, MANIFEST)
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise damaged(folder, f"{MANIFEST} is absurdly large")
    try:
        with readable(path):
            manifest = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        manifest = None
    if not isinstance(manifest, dict):
        raise damaged(folder, f"{MANIFEST} is cut short, or is not JSON")
    return manifest
