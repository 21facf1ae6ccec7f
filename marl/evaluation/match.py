"""Decides which game is played, and who sits where."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from marl.checkpoints.checkpoint import Checkpoint
from marl.checkpoints.player_loader import PlayerLoader
from marl.config import validation
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.envs.spec import GameSpec
from marl.envs.teams import Teams
from marl.errors import UserError, notice
from marl.players.seating import Seating, check_players, seated, without


@dataclass(frozen=True)
class Match:
    """A game, and who sits in it."""

    game: Game
    seating: Seating


def choose_game(saved: Checkpoint | None, changes: Mapping[str, Any]) -> Game:
    """A checkpoint's game with the user's `env.*` keys laid over it, or another that they name."""
    given = validation.build(EnvConfig, changes, "env")
    if saved is None:
        return Game(given)
    if not (given.factory or given.id) and given.name in (None, saved.env.name):
        if not changes:
            return saved.game
        merged = validation.merged(asdict(saved.game.config), changes)
        if "teams" in changes:
            merged["teams"] = given.teams
        config = validation.build(EnvConfig, merged, "env")
        # With other arguments it may be another game, of which the run's teams say nothing.
        same = (config.kwargs, config.wrappers) == (saved.env.kwargs, saved.env.wrappers)
        record = saved.contents.record
        return Game(config, record.game_teams if same else Teams(), record.tolerant)
    game = Game(given)
    if given.controller is None and saved.env.name in game.plugin.controllers:
        return Game(replace(given, controller=saved.env.name))
    if not (given.factory or given.id):
        own = saved.env.name or saved.env.factory or saved.env.id
        notice(f"{saved.name} was trained on {own}, not {game.name}.")
    return game


def arrange(
    loader: PlayerLoader, checkpoint: str | None, env: Mapping[str, Any], players: Mapping[str, Any]
) -> Match:
    """Seat `players`, and fill the rest as the checkpoint had them, or else with `random`."""
    players = {seat: who for seat, who in players.items() if who is not None}
    saved = None if checkpoint is None else loader.open(checkpoint)
    others = [other for who in players.values() for other in loader.checkpoints(who)]
    if not (saved or others or env):
        raise UserError("There is nothing to play. Give checkpoint=PATH, or env=NAME.")
    game = choose_game(saved or next(iter(others), None), env)
    spec = game.spec
    seating = loader.seating(spec, players)
    if saved is not None:
        absent = seated(saved.frozen) - set(spec.agents)
        taken = seated(seating) | absent
        seating += without(saved.frozen, taken | _seats_to_move_to(saved, spec, taken))
    rest = [agent for agent in spec.agents if agent not in seated(seating)]
    seating += loader.pools(spec, "random" if saved is None else saved, rest)
    check_players(spec, seating)
    return Match(game, seating)


def _seats_to_move_to(saved: Checkpoint, spec: GameSpec, taken: set[str]) -> set[str]:
    """Where `players` took every seat that a run learned: the frozen seats of the same groups.

    Otherwise its frozen players would be measured under its name.
    """
    frozen = seated(saved.frozen)
    learned, free = set(spec.agents) - frozen, frozen - taken
    if not free or learned - taken:
        return set()
    groups = [group for group in spec.groups.values() if learned & set(group)]
    seats = free & {agent for group in groups for agent in group}
    if not seats:
        notice(f"No policy of {saved.name} has a seat: only its frozen players are left.")
    return seats
