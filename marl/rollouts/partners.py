"""Matches with partners: a policy takes each of its seats in turn, and a partner all the others."""

from collections.abc import Sequence

from marl.envs.game import Game
from marl.errors import UserError
from marl.players.seating import Assignment, without
from marl.players.trained import Trained
from marl.rollouts.score import ScoredMatch


def team_of(game: Game, seats: Sequence[str], user: str) -> tuple[str, ...]:
    """The one team that holds the policy's `seats`. Anything else is refused in `user`'s name."""
    game.require_teams(user)
    teams = {name: team for name, team in game.spec.teams.items() if set(team) & set(seats)}
    if len(teams) > 1:
        raise UserError(
            f"{user} is for one team, and the policies of {game.name} play {', '.join(teams)}. "
            "Fill the rivals' seats with players.SEAT=WHO, or join them with env.teams."
        )
    if len(seats) < 2:
        raise UserError(
            f"{user} needs two seats that policies play, and {game.name} has {len(seats)} here. "
            "Leave a teammate's seat free."
        )
    return teams.popitem()[1]


def with_partners(
    match: ScoredMatch, seats: Sequence[str], partners: Sequence[Trained]
) -> list[ScoredMatch]:
    """`match` again for each partner and each of the `seats`, with the side PARTNER/SEAT."""
    matches = []
    for partner in partners:
        for seat in seats:
            others = dict.fromkeys([one for one in seats if one != seat], partner)
            seating = [*without(match.seating, set(others)), [Assignment(others)]]
            matches.append(ScoredMatch(f"{partner.name}/{seat}", match.agents, seating))
    return matches
