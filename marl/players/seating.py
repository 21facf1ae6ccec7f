"""The seating: who fills the seats that are not learning, in training and in evaluation."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from marl import registry
from marl.config.arguments import check_arguments
from marl.envs.opponent import Opponent, Seat
from marl.envs.spec import GameSpec


class PlayerSpec(Protocol):
    """Someone who can be seated, on any runner. Equal keys mean the same player."""

    @property
    def key(self) -> str: ...

    def sit(self, seat: Seat) -> Opponent: ...


@dataclass(frozen=True)
class Scripted:
    """A `marl.opponents` plugin with its options."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.name + (json.dumps(self.options, sort_keys=True) if self.options else "")

    def sit(self, seat: Seat) -> Opponent:
        kind = registry.load("opponent", self.name)
        owner, key = f"the opponent {self.name}", "players.SEAT"
        check_arguments(self.options, kind, owner=owner, key=key, skip=1)
        return kind(seat, **self.options)


@dataclass(frozen=True)
class Assignment:
    """One way to fill some seats for an episode. Episodes are marked with a `tag` that is >= 0."""

    seats: Mapping[str, PlayerSpec]
    weight: float = 1.0
    tag: int = -1


# For each episode, one assignment is drawn from each pool. Seats that none fills are learning.
Pool = Sequence[Assignment]
Seating = Sequence[Pool]


def players_of(seating: Seating) -> Iterator[tuple[str, PlayerSpec]]:
    """Each agent, with each player that may be drawn for it."""
    return (item for pool in seating for assignment in pool for item in assignment.seats.items())


def seated(seating: Seating) -> set[str]:
    """The agents whose seats are filled."""
    return {agent for agent, _ in players_of(seating)}


def without(seating: Seating, agents: set[str]) -> list[Pool]:
    """The seating with some agents' seats left empty."""
    pools = [
        [
            replace(one, seats={a: p for a, p in one.seats.items() if a not in agents})
            for one in pool
        ]
        for pool in seating
    ]
    return [pool for pool in pools if seated([pool])]


def still_frozen(
    frozen: Seating, game: GameSpec, known: Collection[str], taken: set[str]
) -> list[Pool]:
    """A run's frozen players in a game that may have other agents than the `known` ones.

    A group that was all frozen stays so as it grows. Where all the seats that learned are `taken`,
    the frozen seats of their groups are left to the learners, or only frozen players would play.
    """
    before, stand_ins = seated(frozen), dict[str, str]()
    for group in game.groups.values():
        old = [agent for agent in group if agent in known]
        if old and before.issuperset(old):
            stand_ins |= {agent: old[0] for agent in group if agent not in known}

    def grown(one: Assignment) -> Assignment:
        added = {new: one.seats[old] for new, old in stand_ins.items() if old in one.seats}
        return replace(one, seats={**one.seats, **added})

    learned = set(game.agents) - before - set(stand_ins)
    if learned <= taken:
        taken = taken.union(*(group for group in game.groups.values() if learned & set(group)))
    return without([list(map(grown, pool)) for pool in frozen], taken | (before - set(game.agents)))


def check_players(game: GameSpec, seating: Seating) -> None:
    """Seat everyone once, so that whoever cannot play is refused before any work starts."""
    distinct = {(agent, player.key): player for agent, player in players_of(seating)}
    for (agent, _), player in distinct.items():
        player.sit(Seat(game, agent, 1, np.random.default_rng(0)))


def describe(game: GameSpec, seating: Seating) -> dict[str, str]:
    """Who plays each seated agent, in words."""
    keys: dict[str, list[str]] = {agent: [] for agent in game.agents}
    for agent, player in players_of(seating):
        keys[agent].append(player.key)
    return {
        agent: " or ".join(own) if len(own) <= 2 else f"a mixture of {len(own)}"
        for agent, own in keys.items()
        if own
    }
