"""Reads a checkpoint that may come from a stranger: no code is run, and no size is believed."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import safetensors.numpy

from marl import markers, registry
from marl.checkpoints import migrations, ownership, plausibility
from marl.checkpoints.finding import damaged, inside, read_manifest, readable
from marl.checkpoints.format import Contents, Manifest, PlayerEntry, Policies, Record, run_info
from marl.checkpoints.trust import CODE_FOLDERS, named_in, require_plain
from marl.config import validation, variables
from marl.config.env import EnvConfig
from marl.errors import UserError
from marl.models.spec import PolicySpec
from marl.models.weights import Arrays, Weights
from marl.players.seating import Assignment, PlayerSpec, Scripted, Seating
from marl.players.trained import Trained


def read(folder: Path, trust: bool, name: str = "this run") -> Contents:
    """All but the state that only resuming needs. Its frozen players are called after `name`."""
    written = read_manifest(folder)
    manifest = _manifest(folder, written)
    if not trust and ownership.is_own(written, folder):
        registry.look_in(written.get(CODE_FOLDERS, {}))
    elif not trust:
        require_plain(folder, named_in(manifest))
    arrays = _arrays(folder, manifest, "members") if manifest.members else {}
    policies = _policies(folder, manifest.policies, _arrays(folder, manifest, "policies"))
    members = {
        member: _policies(folder, policy_specs, _under(arrays, str(index)))
        for index, (member, policy_specs) in enumerate(manifest.members.items())
    }

    def player(entry: PlayerEntry) -> PlayerSpec:
        if entry.opponent:
            options = variables.read(entry.options, entry.opponent)
            return Scripted(entry.opponent, markers.options(options, entry.opponent))
        policies = members[str(entry.member)]
        return Trained(f"{entry.member} of {name}", policies, entry.greedy, entry.options)

    frozen, rivals, teacher, *named = (
        [
            [Assignment({a: player(e) for a, e in one.seats.items()}, one.weight) for one in pool]
            for pool in pools
        ]
        for pools in (manifest.frozen, manifest.rivals, manifest.teacher, *manifest.tasks.values())
    )
    snapshots = {snapshot: members[snapshot] for snapshot in manifest.population.names}
    tasks: dict[str, Seating] = dict(zip(manifest.tasks, named, strict=True))
    record = Record(
        **run_info(manifest), frozen=frozen, rivals=rivals, teacher=teacher, tasks=tasks
    )
    return Contents(record, policies, snapshots)


def read_state(folder: Path) -> dict[str, Arrays]:
    """The optimisers and the like, as "training", and the buffer, as "replay", where saved."""
    manifest = _manifest(folder, read_manifest(folder))
    stems = [stem for stem in ("training", "replay") if stem in manifest.files]
    return {stem: _arrays(folder, manifest, stem) for stem in stems}


def require_plugin(folder: Path, kind: registry.Kind, name: str) -> None:
    """A name that says where its code is has passed the rule of trust, and needs no package."""
    if not registry.is_path(name) and name not in registry.names(kind):
        raise UserError(
            f"The checkpoint {folder} needs the {kind} plugin {name!r}, which is not installed. "
            "Install the package that provides it."
        )


def _manifest(folder: Path, written: dict[str, Any]) -> Manifest:
    migrations.require_not_newer(written, f"The checkpoint {folder}")
    if reason := plausibility.flaw_in_text(written):
        raise damaged(folder, reason)
    try:
        written = migrations.manifest(ownership.unsealed(written))
    except migrations.MALFORMED:
        version = written.get("format_version")
        raise damaged(folder, f"its manifest is not of format version {version!r}") from None
    written.pop(CODE_FOLDERS, None)
    try:
        manifest = validation.build(Manifest, written, "manifest")
        validation.build(EnvConfig, manifest.config.get("env"), "manifest.config.env")
    except UserError as error:
        raise damaged(folder, str(error).partition(". ")[0]) from None
    if reason := plausibility.flaw(manifest):
        raise damaged(folder, reason)
    return manifest


def _arrays(folder: Path, manifest: Manifest, stem: str) -> Arrays:
    name = f"{stem}.safetensors"
    path = inside(folder, name)
    # Loading holds the file's bytes and its arrays at once.
    if (size := path.stat().st_size) > psutil.virtual_memory().total / 2:
        raise UserError(
            f"{path} is {size / 2**30:,.0f} GB, too large for this machine's memory. "
            "If that is its true size, open it on a larger machine."
        )
    with readable(path), path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != manifest.files.get(stem):
            raise damaged(folder, f"{name} is truncated or changed, as its checksum differs")
        file.seek(0)
        data = file.read()
    try:
        arrays = safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError):
        raise damaged(folder, f"{name} is not a safetensors file") from None
    if any(array.dtype.kind not in "fiub" for array in arrays.values()):
        raise damaged(folder, f"{name} holds numbers that are not real")
    return migrations.arrays(arrays, stem, manifest)


def _under(arrays: Arrays, prefix: str) -> Arrays:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def _policies(folder: Path, policy_specs: dict[str, PolicySpec], arrays: Arrays) -> Policies:
    policies = {}
    for name, policy_spec in policy_specs.items():
        require_plugin(folder, "model", policy_spec.model.name)
        own = {key: array for key, array in _under(arrays, name).items() if "/" not in key}
        model = replace(
            policy_spec.model, settings=variables.read(policy_spec.model.settings, "model")
        )
        policies[name] = Weights(replace(policy_spec, model=model), own)
        try:
            policies[name].check()
        except UserError as error:
            raise damaged(folder, str(error).partition(". ")[0]) from None
    return policies
