"""The commands as Python functions, with the same keys.

Each takes its overrides as a list of `key=value` words, as a nested or dotted dict, or as a Hydra
`DictConfig`, and more keys as keyword arguments. Bad input raises `UserError`. Ctrl-C raises
`KeyboardInterrupt`, after training has saved.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig

from marl import overwriting, references, registry
from marl.composition import compose, composing
from marl.composition.loader import SECTIONS, resolved
from marl.composition.sources import GROUPS
from marl.config.overrides import dotted, settings_from, written
from marl.config.resume import ResumeSettings
from marl.errors import UserError, notice

if TYPE_CHECKING:
    from marl.envs.plugin import EnvPlugin
    from marl.training.callback import Callback
    from marl.training.running import Run

    Env = Callable[..., Any] | EnvPlugin | str

Overrides = Sequence[str] | Mapping[str, Any] | DictConfig
# A run, or the path of a run or a checkpoint.
Place = str | os.PathLike[str]


def train(
    overrides: Overrides = (),
    *,
    env: "Env | None" = None,
    callbacks: "Sequence[Callback | str]" = (),
    progress: bool = True,
    **keys: Any,
) -> "Run":
    """`marl train`. The result has the run's `path`, its `env_steps` and its last `metrics`.

    `env` is a function or a class that makes the game, or an `EnvPlugin`.
    """
    objects, named = _split_callbacks(callbacks)
    config = compose(_training_words(overrides, env, keys | named))
    from marl.training import running

    return running.train(config, objects, progress=progress)


def resume(
    run: "Place | Overrides" = (),
    overrides: Overrides = (),
    *,
    callbacks: "Sequence[Callback | str]" = (),
    progress: bool = True,
    **keys: Any,
) -> "Run | dict[str, Any]":
    """`marl resume`. Give again the callbacks that were objects: they get their state back.

    For a sweep's folder, the result is that of `sweep`.
    """
    from marl.sweeps.state import is_sweep

    objects, named = _split_callbacks(callbacks)
    settings = settings_from(ResumeSettings, _words(_at("run_dir", run), overrides, keys | named))
    changes, checkpoint = settings.changes, settings.checkpoint
    path = None if settings.run_dir is None else Path(settings.run_dir).expanduser()
    if path is not None and checkpoint is None and is_sweep(path):
        from marl.sweeps.running import resume as resume_sweep

        return resume_sweep(path, changes, lambda done, total: None)
    from marl.training.running import resume as resume_run

    return resume_run(path, changes, objects, checkpoint=checkpoint, progress=progress)


def evaluate(
    overrides: "Place | Overrides" = (), more: Overrides = (), **keys: Any
) -> dict[str, Any]:
    """`marl evaluate`, of a run if that comes first. It returns what `output=` would write."""
    from marl.evaluation.evaluate import evaluate as play
    from marl.evaluation.settings import EvaluateSettings

    with overwriting.command(words := _words(_at("checkpoint", overrides), more, keys)):
        return play(settings_from(EvaluateSettings, words))


def tournament(
    players: "Sequence[Any] | Place | Overrides" = (), overrides: Overrides = (), **keys: Any
) -> dict[str, Any]:
    """`marl tournament`, among the players that come first: runs, paths and opponents' names."""
    from marl.evaluation.settings import TournamentSettings
    from marl.evaluation.tournament.tournament import tournament as play

    return play(settings_from(TournamentSettings, _words(_at("players", players), overrides, keys)))


def report(
    runs: "Sequence[Place] | Place | Overrides" = (), overrides: Overrides = (), **keys: Any
) -> dict[str, Any]:
    """`marl report`, on the runs that come first. The result's `files` are what it wrote."""
    from marl.reports.build import report as write
    from marl.reports.settings import ReportSettings

    with overwriting.command(words := _words(_at("runs", runs), overrides, keys)):
        return write(settings_from(ReportSettings, words))


def sweep(overrides: Overrides = (), *, env: "Env | None" = None, **keys: Any) -> dict[str, Any]:
    """`marl sweep`. The result has the `best` trial, and all the `trials` in their order.

    In a dict, a list holds the values to try, and text is read as on the command line.
    """
    from marl.sweeps.grammar import written_as_sweep
    from marl.sweeps.running import sweep as search
    from marl.sweeps.settings import SweepSettings

    words = _training_words(overrides, env, keys, written_as_sweep)
    return search(settings_from(SweepSettings, words), lambda done, total: None)


def rllib_config(overrides: Overrides = (), *, env: "Env | None" = None, **keys: Any) -> Any:
    """The `AlgorithmConfig` that `train` would build, for RLlib's own calls or a `tune.Tuner`."""
    config = compose(_training_words(overrides, env, keys))
    from marl.training.rllib_config import rllib_config as build

    return build(config)


def _words(*parts: Any, write: Callable[[Any, str], str] = written) -> list[str]:
    words: list[str] = []
    for part in parts:
        if isinstance(part, DictConfig):
            part = _from_hydra(part)
        if isinstance(part, Mapping):
            words += [f"{key}={write(value, key)}" for key, value in dotted(part)]
        elif isinstance(part, str):
            raise UserError(f"Give the overrides as a list: {part.split()!r}.")
        elif isinstance(part, Sequence) and all(isinstance(word, str) for word in part):
            words += part
        else:
            raise UserError(f"Give the overrides as a list of key=value or a dict, not {part!r}.")
    return words


def _training_words(
    overrides: Any, env: Any, keys: Mapping[str, Any], write: Callable[[Any, str], str] = written
) -> list[str]:
    if registry.importing:
        raise UserError(
            f"{registry.importing[-1].rpartition(':')[0]} starts training when it is imported. "
            'Put that under `if __name__ == "__main__":`.'
        )
    if isinstance(overrides, DictConfig):
        # The user's own application has keys of its own.
        data, ours = _from_hydra(overrides), (*SECTIONS, *GROUPS, "sweep")
        own = [key for key in data if key.split(".")[0] not in ours]
        if own:
            notice(f"Not settings of marl's, so only kept under `extra`: {', '.join(own)}.")
        overrides = {f"++{key}" if key in own else key: value for key, value in data.items()}
    if not (env is None or isinstance(env, str | Mapping)):
        # It replaces the game that the overrides chose, and keeps their env.kwargs.
        env = {"name": None, "id": None, "factory": registry.register(env)}
    return _words(overrides, keys, write=write) + _words({} if env is None else {"env": env})


def _from_hydra(config: DictConfig) -> dict[str, Any]:
    with composing.short_errors([]):
        data: dict[str, Any] = references.each_text(resolved(config), references.as_given)
    return data


def _at(key: str, first: Any) -> Any:
    """A first argument as overrides: it is the value of `key`, unless it holds overrides itself."""
    items = first if isinstance(first, list | tuple) else [first]
    are_words = all(isinstance(one, str) and re.match(r"[+~]*[\w.]+=", one) for one in items)
    return first if are_words or isinstance(first, Mapping) else {key: first}


def _split_callbacks(callbacks: Any) -> tuple[list[Any], dict[str, Any]]:
    """The objects, and the key for those that are named as on the command line."""
    given = callbacks if isinstance(callbacks, list | tuple) else [callbacks]
    named = [one for one in given if isinstance(one, str | Mapping)]
    objects = [one for one in given if not isinstance(one, str | Mapping)]
    return objects, {"callbacks": named} if named else {}
