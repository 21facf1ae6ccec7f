"""Runs a sweep, or goes on with one."""

import contextlib
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from marl import files
from marl.checkpoints import run_folder, trust
from marl.composition import composing
from marl.config.overrides import key_of, quoted, written
from marl.config.training import TrainConfig
from marl.errors import GameError, Interrupted, UserError
from marl.rllib import node_checks, ray_start
from marl.sweeps import checks, results
from marl.sweeps import state as states
from marl.sweeps.as_begun import Compose, Trials, teams_as_begun
from marl.sweeps.grammar import read_space, with_whole_numbers
from marl.sweeps.job import STOP
from marl.sweeps.scheduler import Scheduler, Watch
from marl.sweeps.settings import SweepOptions, SweepSettings
from marl.sweeps.space import Space
from marl.sweeps.state import SweepState
from marl.training.interruption import stop_requests

NOW = re.compile(r"\$\{now:([^}]*)\}")
# Of the keys that a run may change when it is resumed, those that a sweep may too.
CHANGEABLE = ("resources", "ray")


def sweep(settings: SweepSettings, watch: Watch) -> dict[str, Any]:
    """Run the trials that the sweep's folder does not hold yet."""
    if any(re.match(r"hydra[./](launcher|sweeper)", key_of(word)) for word in settings.overrides):
        raise UserError("A sweep runs on Ray Tune. For Hydra's launchers, use `marl train -m`.")
    # Every trial, also after a resume, sees the time at which the sweep began.
    began = time.localtime()
    words = [NOW.sub(lambda now: time.strftime(now[1], began), word) for word in settings.overrides]
    space = with_whole_numbers(read_space(words), composing.compose)
    given = [] if settings.run_dir is None else [f"run_dir={quoted(settings.run_dir)}"]
    first = composing.composed([*space.words(space.probes()[0]), *given])
    with composing.short_errors(words):
        folder = first.run_dir or composing.folder_of(first.hydra.sweep)
    path = Path(str(folder)).expanduser() if folder else None
    return _run(space, settings.sweep, path, composing.compose, watch, trusted=True)


def resume(folder: Path, changes: Mapping[str, Any], watch: Watch) -> dict[str, Any]:
    """Go on with the sweep in a folder. `changes` are the settings of `marl resume`."""
    for key, value in changes.items():
        if value and key not in (*CHANGEABLE, "run_dir", "trust"):
            raise UserError(
                f"{key} cannot change in a sweep, whose trials are compared. "
                "Start another sweep, or resume one trial's folder."
            )
    folder, state = folder.absolute(), states.read(folder)
    # A cluster's address is stale by now, or a stranger's choice.
    given = {"ray.address": None} | {
        f"{section}.{key}": value
        for section in CHANGEABLE
        for key, value in changes.get(section, {}).items()
    }
    fixed = [word for word in state.space.fixed if key_of(word) not in given]
    fixed += [f"{key}={written(value, key)}" for key, value in given.items()]
    vouched = changes.get("trust", False)
    trusted = vouched or state.own
    # Modules and files are looked for in the working folder, so a stranger may not choose it.
    origin = Path(state.started_in if trusted else ".")

    def compose(words: Sequence[str]) -> TrainConfig:
        config = composing.compose(words, trusted)
        if not trusted:
            named = files.plain(asdict(config))
            texts = [*trust.named_for_playing(named), *trust.named_for_resuming(named)]
            trust.require_plain(folder, [*texts, *trust.named_as_partners(named)])
        if config.ray.address != given["ray.address"]:
            raise UserError(f"The sweep in {folder} sets ray.address. Start it with `marl sweep`.")
        # The sweep's seal does not cover its trials, which have their own.
        return replace(config, trust=True) if vouched else config

    with contextlib.chdir(origin if origin.is_dir() else "."):
        space = replace(state.space, fixed=fixed)
        return _run(space, state.options, folder, compose, watch, trusted)


def _run(
    space: Space,
    options: SweepOptions,
    given: Path | None,
    compose: Compose,
    watch: Watch,
    trusted: bool,
) -> dict[str, Any]:
    checks.check_size(space, options)
    probes = space.probes()
    first = compose(space.words(probes[0]))
    new = SweepState(
        space, options, str(Path.cwd()), probes[0], checks.identity(first), own=trusted
    )
    made = (
        Trials(space, compose) if given is None else _taken_up(given, new, compose, first.trust)[1]
    )
    configs = [made.config(point) for point in probes]
    checks.check_configs(configs, options)
    ray_start.start(address := configs[0].ray.address)
    if address:
        node_checks.require_code(*configs)
    folder, resources = (given or run_folder.new_folder("sweep")).absolute(), configs[0].resources
    with run_folder.locked(folder), stop_requests() as asked_to_stop:
        from marl.rllib import tune

        at_once = tune.runs_at_once(resources, bool(address))
        at_once = options.parallel or at_once
        # Read again under the lock: another process may have been writing it until now.
        state, made = _taken_up(folder, new, compose, first.trust)
        state.write(folder)
        print(_opening(folder, state, at_once), flush=True)
        scheduler = Scheduler(folder, state, made.config, asked_to_stop, watch)
        shutil.rmtree(folder / STOP, ignore_errors=True)
        tune.run_jobs(scheduler, resources, at_once)
        shutil.rmtree(folder / STOP, ignore_errors=True)
        result = results.summary(folder, state, made) | {"parallel": at_once}
        if result["best"]:
            results.write_best(folder, made.config(results.ranked(state)[0].point))
    if asked_to_stop.is_set():
        raise Interrupted(
            f"Stopped and saved. Go on with: marl resume {files.shell_word('run_dir', folder)}",
            asked_to_stop.status,
        )
    if scheduler.fatal or not result["best"]:
        raise _failure(scheduler)
    return result


def _taken_up(
    folder: Path, new: SweepState, compose: Compose, vouched: bool
) -> tuple[SweepState, Trials]:
    """The new state, with the trials that the folder holds. Failed ones get another try."""
    if not states.is_sweep(folder):
        run_folder.require_unused(folder)
        return new, Trials(new.space, compose)
    earlier = states.read(folder)
    made = Trials(new.space, compose, earlier, teams_as_begun(folder, earlier, vouched))
    if sorted(earlier.space.keys) == sorted(new.space.keys):
        if new.own and not (earlier.own or vouched):
            _require_given(folder, earlier, new.space)
        # Teams that were found are no part of the command.
        config = checks.identity(replace(made, teams={}).config(earlier.first))
        new = replace(new, first=earlier.first, config=config)
    checks.check_same(folder, earlier, new)
    trials = [replace(t, error=None) if new.space.holds(t.point) else t for t in earlier.trials]
    return replace(new, trials=trials, begun_in=earlier.begun_in), made


def _require_given(folder: Path, earlier: SweepState, space: Space) -> None:
    """A stranger's points become overrides, so each must be one that the user's command gives."""
    for point in (earlier.first, *(trial.point for trial in earlier.trials)):
        if point.keys() != set(space.keys) or not space.holds(point):
            raise UserError(
                f"{folder} holds a trial that this command does not give: {str(point)[:200]}. "
                + trust.ASK
            )


def _opening(folder: Path, state: SweepState, at_once: int) -> str:
    space, options = state.space, state.options
    count = state.size
    done = sum(trial.score is not None for trial in state.trials)
    return (
        f"{'A search' if space.intervals else 'A grid'} of {count} trial{'s' * (count > 1)}"
        + (f" x {options.seeds} seeds" if options.seeds > 1 else "")
        + (f" ({done} done)" if done else "")
        + f", {at_once} at a time, to {options.mode}imise {options.metric}, in {folder}"
    )


def _failure(scheduler: Scheduler) -> Exception:
    if scheduler.fatal:
        return UserError(f"{scheduler.fatal}\nRepeat the command with it: finished runs are kept.")
    bad_input = all(isinstance(error, UserError) for error in scheduler.errors)
    return (UserError if bad_input else GameError)("No trial finished. The reasons are above.")
