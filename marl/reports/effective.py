"""Spells out the defaults of a game, so that giving one and leaving it out are the same task."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from marl import registry
from marl.checkpoints.checkpoint import load
from marl.config.arguments import REQUIRED, defaults_of
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.errors import GameError, UserError
from marl.reports.runs import CAP, Run, flat
from marl.reports.study import GAME_KEYS, differing_keys, grouped

ARGUMENTS = "env.kwargs."


def with_defaults(runs: Sequence[Run], trust: bool) -> tuple[list[Run], list[str]]:
    """The runs, with the game's default for each argument or cap that only others give."""
    filled: dict[Run, Run] = {}
    notes: dict[str, None] = {}
    for alike in grouped(runs, lambda run: tuple(run.config.get(key) for key in GAME_KEYS)):
        keys = [key for key in differing_keys(alike) if key.startswith((ARGUMENTS, CAP))]
        for run in alike:
            missing = [key for key in keys if _left_out(run, key)]
            defaults = _defaults(run, trust) if missing else {}
            if defaults is None:
                why = "Its default is read from the game, which needs a checkpoint and trust."
                notes[f"Runs that leave out {missing[0]} are ranked apart. {why}"] = None
            else:
                known = {key: defaults[key] for key in missing if key in defaults}
                filled[run] = replace(run, config=run.config | known)
    return [filled.get(run, run) for run in runs], list(notes)


def _left_out(run: Run, key: str) -> bool:
    """An argument that is given as null is None to the game, whatever its default."""
    if key == CAP:
        return run.config.get(key, "null") == "null"
    argument = ".".join(key.split(".")[:3])
    return not any(f"{given}.".startswith(f"{argument}.") for given in run.config)


def _defaults(run: Run, trust: bool) -> dict[str, str] | None:
    name = run.config.get("env.name", "")
    with contextlib.suppress(UserError, GameError):
        return _of_game(load(run.path, trust).game)
    # Curves have no checkpoint. A suite, whose plugin depends on its arguments, is refused here.
    with contextlib.suppress(UserError, GameError):
        return _of_game(Game(EnvConfig(name))) if name in registry.names("env") else None
    return None


def _of_game(game: Game) -> dict[str, str]:
    plugin = game.plugin
    declared = plugin.arguments() if plugin.arguments else None
    found = dict(defaults_of(plugin.make or plugin.batched)[0])
    found |= declared if isinstance(declared, Mapping) else {}
    given = {key: value for key, value in found.items() if value is not REQUIRED}
    return dict(flat(given, ARGUMENTS)) | {CAP: str(plugin.max_episode_steps)}
