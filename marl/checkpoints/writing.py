"""Writes a checkpoint whole or not at all."""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from marl import files, markers, references, registry
from marl.checkpoints import ownership
from marl.checkpoints.finding import MANIFEST, checkpoints_of, read_manifest, steps_of
from marl.checkpoints.format import (
    AssignmentEntry,
    Contents,
    Manifest,
    PlayerEntry,
    Policies,
    run_info,
)
from marl.checkpoints.migrations import FORMAT_VERSION
from marl.checkpoints.run_folder import PARTIAL as PARTIAL
from marl.checkpoints.trust import CODE_FOLDERS, code_in
from marl.models.spec import PolicySpec
from marl.models.weights import Arrays
from marl.players.seating import PlayerSpec, Scripted, Seating
from marl.players.trained import Trained

PACKAGES = (registry.DISTRIBUTION, "ray", "torch", "numpy", "pettingzoo", "gymnasium")
SUPERSEDED = "superseded"


def write(
    folder: Path,
    contents: Contents,
    state: Mapping[str, Arrays],
    for_others: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
) -> None:
    """Make `folder`. `state` has the arrays that only resuming needs, by their file's stem.

    `for_others` edits the manifest of a copy that will be given away, which gets no seal.
    """
    tensors = {"policies": _flat(contents.policies), **state}
    members: dict[str, Policies] = {}
    frozen = _entries(contents.record.frozen, "player", members)
    rivals = _entries(contents.record.rivals, "rival", members)
    teacher = _entries(contents.record.teacher, "teacher", members)
    named = contents.record.tasks
    tasks = {name: _entries(named[name], f"task_{name}", members) for name in named}
    members |= contents.members
    if members:
        tensors["members"] = {
            f"{index}/{name}": array
            for index, policies in enumerate(members.values())
            for name, array in _flat(policies).items()
        }
    draft = folder.with_name(f".{folder.name}{PARTIAL}")
    with files.writing(folder):
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            digests = {stem: _save(draft, stem, arrays) for stem, arrays in tensors.items()}
            manifest = Manifest(
                **run_info(contents.record),
                format_version=FORMAT_VERSION,
                frozen=frozen,
                rivals=rivals,
                teacher=teacher,
                tasks=tasks,
                policies=_specs(contents.policies),
                members={member: _specs(policies) for member, policies in members.items()},
                packages=_packages(contents.record.config["env"]["name"]),
                files=digests,
            )
            data = {"format_version": FORMAT_VERSION} | asdict(manifest)
            data = references.each_text(data, references.stored)
            own = data | {CODE_FOLDERS: registry.folders_of(code_in(manifest))}
            data = for_others(data) if for_others else ownership.sealed(own, folder, draft)
            text = json.dumps(data, indent=1)
            _write_through(draft / MANIFEST, text.encode())
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def set_score(folder: Path, score: float) -> None:
    """For an evaluation that ends after its checkpoint was written."""
    text = json.dumps(read_manifest(folder) | {"score": score}, indent=1)
    with files.replacing(folder / MANIFEST) as draft:
        _write_through(draft, text.encode())


def add_state(folder: Path, stem: str, arrays: Arrays) -> None:
    """Add a file to a checkpoint, which is whole at every moment: its manifest names it last."""
    written = read_manifest(folder)
    try:
        with files.writing(folder):
            digest = _save(folder, stem, arrays)
    except BaseException:
        (folder / f"{stem}.safetensors").unlink(missing_ok=True)
        raise
    data = ownership.unsealed(written) | {"files": written["files"] | {stem: digest}}
    data = ownership.sealed(data, folder) if ownership.is_own(written, folder) else data
    with files.replacing(folder / MANIFEST) as draft:
        _write_through(draft, json.dumps(data, indent=1).encode())


def remove(folder: Path) -> None:
    """Take the name away first, so that half a checkpoint is never seen."""
    shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}{PARTIAL}")))


def set_aside_after(run: Path, env_steps: int) -> list[Path]:
    """Before a run goes on from an earlier step: move the later checkpoints out of its way.

    Nothing is deleted. Gives their new places, from which `checkpoint=` still opens them.
    """
    places = (run / SUPERSEDED / str(count) for count in itertools.count(1))
    place = next(one for one in places if not one.exists())
    moved = []
    for folder in checkpoints_of(run):
        if steps_of(folder) > env_steps:
            with files.writing(folder):
                place.mkdir(parents=True, exist_ok=True)
                moved.append(folder.rename(place / folder.name))
    return moved


def _flat(policies: Policies) -> Arrays:
    return {
        f"{policy}/{name}": array
        for policy, weights in policies.items()
        for name, array in weights.arrays.items()
    }


def _entries(
    seating: Seating, prefix: str, members: dict[str, Policies]
) -> list[list[AssignmentEntry]]:
    """A seating as the manifest has it. Its trained players join `members`, named by `prefix`."""
    names: dict[str, str] = {}

    def entry(player: PlayerSpec) -> PlayerEntry:
        if isinstance(player, Scripted):
            return PlayerEntry(
                opponent=player.name, options=markers.marked(player.options, "players")
            )
        assert isinstance(player, Trained)
        member = names.setdefault(player.name, f"{prefix}_{len(names)}")
        members[member] = dict(player.policies)
        return PlayerEntry(member=member, greedy=player.greedy, options=dict(player.planner))

    return [
        [AssignmentEntry({a: entry(p) for a, p in one.seats.items()}, one.weight) for one in pool]
        for pool in seating
    ]


def _specs(policies: Policies) -> dict[str, PolicySpec]:
    return {name: weights.policy_spec for name, weights in policies.items()}


def _packages(env: str) -> dict[str, str]:
    return {name: metadata.version(name) for name in (*PACKAGES, *registry.packages("env", env))}


def _save(folder: Path, stem: str, arrays: Arrays) -> str:
    # safetensors writes an array's memory as it lies, whatever its strides.
    data = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    _write_through(folder / f"{stem}.safetensors", data)
    return hashlib.sha256(data).hexdigest()


def _write_through(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
