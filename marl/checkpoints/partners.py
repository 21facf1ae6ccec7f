"""Partners from runs: as each began, half-way to its last return, and as it ended."""

import glob
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from marl.checkpoints import finding, run_folder
from marl.checkpoints.checkpoint import Checkpoint, load
from marl.checkpoints.format import Contents, Policies
from marl.errors import UserError, notice
from marl.players.seating import players_of
from marl.players.trained import Trained

TO_TRAIN_WITH = ("early", "middle", "late")
# An untrained partner says little about a policy.
TO_HOLD_OUT = ("middle", "late")
MOST_RUNS = 256
# A run's training returns are averaged over this many stretches.
STRETCHES = 20
# Runs that agree in these sections are one course of learning, wherever and however long they ran.
COURSE = (
    *("seed", "env", "algorithm", "model", "sharing", "imitation", "variables"),
    *("players", "warm_start", "teacher", "competition", "callbacks"),
)


def snapshots(
    places: str | Sequence[str], stages: Sequence[str], trust: bool, taken: Collection[str] = ()
) -> dict[str, Checkpoint]:
    """Those stages of each run that the `places` name, and each checkpoint that they name.

    Their names are fit for a metric, and none is among those `taken`.
    """
    listed = [places] if isinstance(places, str) else places
    paths = list(dict.fromkeys(path for place in listed for path in _matching(place)))
    if len(paths) > MOST_RUNS:
        raise UserError(f"{listed[0]} gives {len(paths):,} runs as partners. Name {MOST_RUNS}.")
    found: dict[str, Checkpoint] = {}
    for path in paths:
        for name, saved in _stages(path, stages, trust):
            name = re.sub(r"\W+", "_", name).strip("_")
            while name in found or name in taken:
                name += "_again"
            found[name] = saved
    return found


def held_out(contents: Contents, greedy: bool) -> list[Trained]:
    """The partners that a run is scored with."""
    names = contents.record.population.held_out
    return [Trained(name, contents.members[name], greedy) for name in names]


def was_trained_with(contents: Contents, policies: Policies) -> bool:
    """Whether these very weights are among a run's partners, frozen players or teachers."""
    record = contents.record
    met = [contents.members[name] for name in record.population.partners]
    others = players_of([*record.frozen, *record.teacher])
    met += [dict(who.policies) for _, who in others if isinstance(who, Trained)]
    return any(_digests(policies) == _digests(one) for one in met)


def of_one_run(one: Checkpoint, other: Checkpoint) -> bool:
    """Such checkpoints share their habits, so neither is a stranger to whoever knows the other."""
    return all(one.config.get(key) == other.config.get(key) for key in COURSE)


def _digests(policies: Policies) -> set[str]:
    return {weights.digest for weights in policies.values()}


def _matching(place: str) -> list[Path]:
    """Runs and checkpoints."""
    found = []
    for path in finding.matching(place):
        if (path / finding.MANIFEST).is_file():
            found.append(path)
        else:
            found += [run for run in finding.runs_at(path) if finding.checkpoints_of(run)]
    if not found and glob.has_magic(place):
        raise UserError(f"{place} matches no run or checkpoint. Check the pattern.")
    return found or [finding.find(place)]


def _stages(path: Path, stages: Sequence[str], trust: bool) -> Iterator[tuple[str, Checkpoint]]:
    parts = [part for part in path.resolve().parts if part != finding.CHECKPOINTS]
    name, last = "_".join(parts[-2:]), load(path, trust)
    if not (kept := finding.checkpoints_of(path)):
        yield name, last
        return
    if first := finding.steps_of(kept[0]):
        notice(
            f"{path} has kept no checkpoint from before {first:,} env steps, so even its earlier "
            "partners are practised. To keep more, train with checkpoints.every_env_steps and "
            "checkpoints.keep."
        )
    folders = {"early": kept[0], "middle": _half_way(path, kept, last), "late": kept[-1]}
    # A checkpoint that would serve twice is its later stage.
    for folder, stage in {folders[stage]: stage for stage in stages}.items():
        yield f"{name}_{stage}", last if folder == kept[-1] else load(folder, trust)


def _half_way(run: Path, kept: Sequence[Path], last: Checkpoint) -> Path:
    """The trained checkpoint whose training return is nearest the mean of the first and last."""
    between = [folder for folder in kept[:-1] if finding.steps_of(folder)] or kept[-1:]
    keys = [f"return/agent/{a}" for team in last.contents.record.teams.values() for a in team]
    lines = ([row.get(key) for key in ("env_steps", *keys)] for row in run_folder.read_metrics(run))
    rows: list[Any] = [line for line in lines if all(map(_is_finite, line))]
    if not rows:
        return between[len(between) // 2]
    curve = np.array([(line[0], np.mean(line[1:])) for line in rows])
    parts = np.array_split(curve, min(STRETCHES, len(curve)))
    steps, returns = np.transpose([part.mean(axis=0) for part in parts])
    reached = np.interp(list(map(finding.steps_of, between)), steps, returns)
    return between[abs(reached - (curve[0, 1] + returns[-1]) / 2).argmin()]


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e300
