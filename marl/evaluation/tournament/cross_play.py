"""Plays every entrant against every other, from every side."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from marl.checkpoints.player_loader import PlayerLoader
from marl.envs.spec import GameSpec, Partition
from marl.errors import UserError, notice
from marl.evaluation.settings import Watcher
from marl.evaluation.summary import all_identical
from marl.evaluation.tournament.entrants import Entrant
from marl.models.spec import AgentSpaces
from marl.players.seating import Pool, check_players, seated, without
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest, count_cut_short

# For each entrant and side, the pools that fill that side.
Benches = list[list[list[Pool]]]


@dataclass(frozen=True)
class CrossPlay:
    """Arrays are [side, row, column, episode]: the row on that side, the column on all others.

    An episode's index stands for one deal, which is the same in every seating.

    Attributes:
        returns: The mean over the row's agents.
        together: The mean over all the agents.
        leads: How far the row was ahead, and 0 in an episode that was cut short.
        repetitive: How many seatings had the same results in all their episodes.
        cut_short: How many episodes reached the cap on their steps.
    """

    returns: np.ndarray
    together: np.ndarray
    leads: np.ndarray
    repetitive: int
    cut_short: int = 0


def sides_of(game: GameSpec) -> Partition:
    """The teams. One team is split into its two groups, or else into halves.

    Where teams are not known, the sides are the groups, or the agents of the only group.
    """
    if not game.teams_known and len(game.groups) > 1:
        return game.groups
    if len(game.teams) > 1:
        return game.teams
    if len(game.agents) == 1:
        raise UserError(f"{game.name} has one agent, so nobody can meet. Use `marl evaluate`.")
    if len(game.groups) == 2:
        return game.groups
    middle = len(game.agents) // 2
    halves = game.agents[:middle], game.agents[middle:]
    return {half[0] if len(half) == 1 else f"{half[0]} to {half[-1]}": half for half in halves}


def benches_for(game: GameSpec, loader: PlayerLoader, entrants: Sequence[Entrant]) -> Benches:
    """Refuses an entrant who cannot play some side."""
    benches = [
        [_bench(game, loader, entrant, agents) for agents in sides_of(game).values()]
        for entrant in entrants
    ]
    check_players(game, [pool for sides in benches for pools in sides for pool in pools])
    return benches


def _bench(
    game: GameSpec, loader: PlayerLoader, entrant: Entrant, agents: Sequence[str]
) -> list[Pool]:
    """A run that never learned a side, and does not fit it, brings those who played it then."""
    if len(saved := loader.checkpoints(entrant.who)) != 1:
        return loader.pools(game, entrant.who, agents)
    frozen, policies = saved[0].frozen, saved[0].contents.policies.values()
    fits = [fit for weights in policies for fit in weights.policy_spec.agents.values()]
    lent = [
        agent
        for agent in agents
        if agent in seated(frozen) and AgentSpaces.of(game, agent) not in fits
    ]
    if lent:
        notice(f"{entrant.name} did not learn {', '.join(lent)}, so its frozen players sit there.")
    own = loader.pools(game, entrant.who, [agent for agent in agents if agent not in lent])
    return own + without(frozen, seated(frozen) - set(lent))


def cross_play(
    runner: EpisodeRunner, benches: Benches, request: EvaluationRequest, watch: Watcher
) -> CrossPlay:
    """`request` has no seating: it says how each pairing is played."""
    game = runner.game.spec
    sides, count = list(sides_of(game).values()), len(benches)
    # With two sides, one seating serves both the row's cell and the column's.
    cells: dict[tuple[int, ...], list[tuple[int, int, int]]] = {}
    for side, row, column in itertools.product(range(len(sides)), range(count), range(count)):
        owners = tuple(row if other == side else column for other in range(len(sides)))
        cells.setdefault(owners, []).append((side, row, column))
    # Pools go in the order of the sides, so that luck stays with a seat when its player changes.
    seatings = [
        [pool for side, owner in enumerate(owners) for pool in benches[owner][side]]
        for owners in cells
    ]
    done = repetitive = cut_short = 0

    def show(*_: object) -> bool:
        watch(done, len(cells), "Seatings played")
        return True

    runner.watch = show
    results = runner.play_all([replace(request, seating=seating) for seating in seatings])
    returns, together, leads = np.zeros((3, len(sides), count, count, request.episodes))
    for served, played in zip(cells.values(), results, strict=True):
        cut_short += count_cut_short(played)
        repetitive += all_identical(played)
        for cell in served:
            returns[cell] = played.mean_return(game, sides[cell[0]])
            together[cell] = played.mean_return(game, game.agents)
            leads[cell] = np.nan_to_num(played.lead(game, sides[cell[0]]))
        done += 1
        show()
    return CrossPlay(returns, together, leads, repetitive, cut_short)
