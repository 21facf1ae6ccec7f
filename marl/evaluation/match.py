"""Decides which game is played, and who sits where."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from marl.checkpoints.checkpoint import Checkpoint
from marl.checkpoints.player_loader import PlayerLoader
from marl.config import validation
from marl.config.env import EnvConfig
from marl.envs.game import Game, in_place_of, is_another
from marl.errors import UserError, notice
from marl.players.seating import Seating, check_players, seated, still_frozen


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
    if not is_another(saved.env, given):
        return saved.game.changed(changes)
    game = in_place_of(saved.env, given)
    if game.config == given and not (given.factory or given.id):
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
        frozen = still_frozen(saved.frozen, spec, saved.contents.record.spaces, seated(seating))
        seating += frozen
        if frozen and seated(seating) == set(spec.agents):
            notice(f"No policy of {saved.name} has a seat: only its frozen players are left.")
    rest = [agent for agent in spec.agents if agent not in seated(seating)]
    seating += loader.pools(spec, "random" if saved is None else saved, rest)
    check_players(spec, seating)
    return Match(game, seating)
