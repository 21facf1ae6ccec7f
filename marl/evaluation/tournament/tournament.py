"""`marl tournament`."""

from contextlib import closing
from typing import Any

import numpy as np

from marl.checkpoints.checkpoint import Checkpoint
from marl.checkpoints.player_loader import PlayerLoader
from marl.envs.game import Game
from marl.envs.teams import how_to_set
from marl.errors import UserError, notice
from marl.evaluation.match import choose_game
from marl.evaluation.settings import TournamentSettings, Watcher, unwatched
from marl.evaluation.summary import estimate
from marl.evaluation.tournament.cross_play import (
    CrossPlay,
    benches_for,
    cross_play,
    sides_of,
)
from marl.evaluation.tournament.entrants import entrants_of
from marl.evaluation.tournament.standings import among_partners, among_rivals
from marl.players.manner import manner
from marl.players.seating import players_of
from marl.rllib.remote_episode_runner import episode_runner_for
from marl.rollouts.episode_runner import EvaluationRequest

MOST_RESULTS = 20_000_000


def tournament(settings: TournamentSettings, watch: Watcher = unwatched) -> dict[str, Any]:
    """What `output=` writes, as docs/evaluation.md describes it. It prints nothing but notices.

    `table[i][j]` is the mean return of `players[i]` against `players[j]`, or with it if the
    result is `cooperative`.
    """
    entrants = entrants_of(settings.players, settings.checkpoint)
    names = [entrant.name for entrant in entrants]
    loader = PlayerLoader(settings.trust, settings.greedy, settings.mixture)
    game = _game([one for e in entrants for one in loader.checkpoints(e.who)], settings.env)
    spec, sides = game.spec, sides_of(game.spec)
    episodes = settings.episodes or game.plugin.episodes
    if (total := len(sides) * len(names) ** 2 * episodes) > MOST_RESULTS:
        raise UserError(f"That is {total:,} results to keep. Lower episodes, or enter fewer.")
    benches = benches_for(spec, loader, entrants)
    runners, address = settings.resources.runners, settings.ray.address
    with closing(episode_runner_for(game, settings.reference, runners, address)) as runner:
        request = EvaluationRequest([], episodes, settings.seed, settings.max_episode_steps)
        played = cross_play(runner, benches, request, watch)
    if played.repetitive:
        notice(
            f"In {played.repetitive} of the seatings all episodes had identical results. "
            "If neither the players nor the game are random, more episodes add no evidence."
        )
    cooperative = _is_cooperative(game, played)
    if not (cooperative or spec.teams_known):
        notice(
            f"The teams of {game.name} are not known. Its sides are {', '.join(sides)}, and the "
            f"ratings only compare their returns. {how_to_set(spec)}"
        )
    returns = played.together if cooperative else played.returns
    cells = [[estimate(cell) for cell in row] for row in returns.mean(axis=0)]
    result = {
        "env": game.name,
        "episodes": episodes,
        "cut_short": played.cut_short,
        "seed": settings.seed,
        "players": names,
        "played": {
            name: manner(who for pools in bench for _, who in players_of(pools))
            for name, bench in zip(names, benches, strict=True)
        },
        "cooperative": cooperative,
        "symmetric": any(set(group) == set(spec.agents) for group in spec.groups.values()),
        "table": [[cell["mean"] for cell in row] for row in cells],
        "table_ci95": [[cell["ci95"] for cell in row] for row in cells],
        "sides": dict(zip(sides, np.mean(returns, axis=3).tolist(), strict=True)),
    }
    if cooperative:
        return result | among_partners(names, played)
    return result | among_rivals(names, played, game.plugin.has_winner)


def _is_cooperative(game: Game, played: CrossPlay) -> bool:
    """One team, or sides that were paid alike in every episode."""
    if len(game.spec.teams) == 1:
        return True
    # Leads say nothing here, as an episode that was cut short has none.
    alike = np.allclose(played.returns, played.together, rtol=1e-9, atol=0)
    return bool(not game.plugin.has_winner and played.returns.any() and alike)


def _game(checkpoints: list[Checkpoint], changes: dict[str, Any]) -> Game:
    if not (checkpoints or changes):
        raise UserError("Scripted players bring no game. Add env=NAME, such as env=rps.")
    game = choose_game(next(iter(checkpoints), None), changes)
    if others := [saved.name for saved in checkpoints if saved.env != checkpoints[0].env]:
        notice(
            f"{others[0]} was trained with other env settings than {checkpoints[0].name}. "
            f"All play {game.name} with env.kwargs={game.config.kwargs}."
        )
    return game
