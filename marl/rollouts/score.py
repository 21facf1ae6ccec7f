"""What `evaluation/score` is: which matches are played, and whose return counts in each."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from marl.envs.spec import GameSpec
from marl.players.seating import Seating, seated, without
from marl.rollouts.episodes import Episodes


@dataclass(frozen=True)
class ScoredMatch:
    """A side, all its agents whether they learn or not, and a seating that fills every seat."""

    side: str
    agents: tuple[str, ...]
    seating: Seating

    def mean_return(self, game: GameSpec, episodes: Episodes) -> float:
        return float(episodes.mean_return(game, self.agents).mean())


def has_rivals(game: GameSpec) -> bool:
    return game.teams_known and len(game.teams) > 1


def scored_matches(
    game: GameSpec, learners: Seating, frozen: Seating, against: Seating
) -> list[ScoredMatch]:
    """A match for each team that learns, or one for all agents if no rivals are known.

    `against` takes the seats that it has beyond the side, so that a score does not move with the
    skill of a rival that learns. Where all are one side, it takes those of frozen partners.
    """
    learning, matches = seated(learners), []
    for side, agents in (game.teams if game.teams_known else {"all": game.agents}).items():
        if not learning.isdisjoint(agents):
            others = without(against, set(agents) if has_rivals(game) else learning)
            seating = [*without([*frozen, *learners], seated(others)), *others]
            matches.append(ScoredMatch(side, agents, seating))
    return matches


def score_of(game: GameSpec, played: Iterable[tuple[ScoredMatch, Episodes]]) -> float:
    return float(np.mean([match.mean_return(game, episodes) for match, episodes in played]))
