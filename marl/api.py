"""The commands as Python functions, with the same keys.

Each takes its overrides as a list of `key=value` words, as a nested or dotted dict, or as a Hydra
`DictConfig`, and more keys as keyword arguments. Bad input raises `UserError`. Ctrl-C raises
`KeyboardInterrupt`, after training has saved.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig

from marl.cli.execution import execute
from marl.command import command_named
from marl.composition import compose
from marl.composition.from_python import at, game_words, split_callbacks, training_words, words_of
from marl.errors import notice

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
    objects, named = split_callbacks(callbacks)
    config = compose(training_words(overrides, env, keys | named))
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

    For a sweep's folder, the result is that of `sweep`. For a multirun's, it has its `runs`.
    """
    from marl.training.running import Run

    objects, named = split_callbacks(callbacks)
    words = words_of(at("run_dir", run), overrides, keys | named)
    result = _call("resume", words, callbacks=objects, progress=progress)
    return Run(**result) if "metrics" in result else result


def evaluate(
    overrides: "Place | Overrides" = (), more: Overrides = (), **keys: Any
) -> dict[str, Any]:
    """`marl evaluate`, of a run if that comes first. It returns what `output=` would write."""
    result = _call("evaluate", words_of(at("checkpoint", overrides), more, keys), progress=False)
    for reason in result.get("lost_files", ()):
        notice(reason)
    return result


def tournament(
    players: "Sequence[Any] | Place | Overrides" = (), overrides: Overrides = (), **keys: Any
) -> dict[str, Any]:
    """`marl tournament`, among the players that come first: runs, paths and opponents' names."""
    return _call("tournament", words_of(at("players", players), overrides, keys), progress=False)


def report(
    runs: "Sequence[Place] | Place | Overrides" = (), overrides: Overrides = (), **keys: Any
) -> dict[str, Any]:
    """`marl report`, on the runs that come first. The result's `files` are what it wrote."""
    return _call("report", words_of(at("runs", runs), overrides, keys), progress=False)


def runs(
    runs: "Sequence[Place] | Place | Overrides" = (), overrides: Overrides = (), **keys: Any
) -> dict[str, Any]:
    """`marl runs`, under the folders that come first. The result's `runs` are the table's rows."""
    return _call("runs", words_of(at("runs", runs), overrides, keys))


def sweep(overrides: Overrides = (), *, env: "Env | None" = None, **keys: Any) -> dict[str, Any]:
    """`marl sweep`. The result has the `best` trial, and all the `trials` in their order.

    In a dict, a list holds the values to try, and text is read as on the command line.
    """
    from marl.sweeps.grammar import written_as_sweep

    return _call("sweep", training_words(overrides, env, keys, written_as_sweep), progress=False)


def exploit(
    run: "Place | Overrides" = (), overrides: Overrides = (), **keys: Any
) -> dict[str, Any]:
    """`marl exploit`, of a run if that comes first. The result has its `exploitability`."""
    return _call("exploit", words_of(at("checkpoint", run), overrides, keys))


def export(run: "Place | Overrides" = (), overrides: Overrides = (), **keys: Any) -> dict[str, Any]:
    """`marl export`, of the run that comes first. The result's `models` are what it wrote."""
    return _call("export", words_of(at("checkpoint", run), overrides, keys))


def play(run: "Place | Overrides" = (), overrides: Overrides = (), **keys: Any) -> dict[str, Any]:
    """`marl play`, against a run if that comes first. The result has each agent's `returns`."""
    return _call("play", words_of(at("checkpoint", run), overrides, keys))


def check(overrides: Overrides = (), *, env: "Env | None" = None, **keys: Any) -> dict[str, Any]:
    """`marl check`. The result says whether the game is `ok`, and has the `findings`."""
    return _call("check", words_of(overrides, keys) + game_words(env))


def list(overrides: Overrides = (), **keys: Any) -> dict[str, Any]:
    """`marl list`: the names of what is installed, by kind."""
    return _call("list", words_of(overrides, keys))


def call(command: str, overrides: Overrides = (), **keys: Any) -> dict[str, Any]:
    """A plugin's command, by the words that follow `marl`, as in `call("rps solve", a=2)`."""
    return _call(command, words_of(overrides, keys))


def rllib_config(overrides: Overrides = (), *, env: "Env | None" = None, **keys: Any) -> Any:
    """The `AlgorithmConfig` that `train` would build, for RLlib's own calls or a `tune.Tuner`."""
    config = compose(training_words(overrides, env, keys))
    from marl.training.rllib_config import rllib_config as build

    return build(config)


def _call(name: str, words: Sequence[str], **options: Any) -> dict[str, Any]:
    return execute(command_named(name), words, **options)
