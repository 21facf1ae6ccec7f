"""How a player chooses its actions, in the words that every table uses."""

from collections.abc import Iterable
from dataclasses import replace

from marl.players.seating import PlayerSpec, Seating, players_of
from marl.players.trained import Trained


def manner(players: Iterable[PlayerSpec]) -> str:
    """Such as "sampled", "greedy", "scripted" or "greedy and sampled"."""
    found = set()
    for player in players:
        if isinstance(player, Trained):
            for weights in player.policies.values():
                # These have no distribution to sample from.
                always = weights.policy_spec.head in ("q", "deterministic")
                found.add("greedy" if player.greedy or always else "sampled")
        else:
            found.add("scripted")
    return " and ".join(sorted(found))


def manners(seating: Seating) -> dict[str, str]:
    """That of each seated agent."""
    players: dict[str, list[PlayerSpec]] = {}
    for agent, player in players_of(seating):
        players.setdefault(agent, []).append(player)
    return {agent: manner(own) for agent, own in players.items()}


def made_greedy(seating: Seating) -> Seating:
    """The same seating, with every policy taking its likeliest action."""

    def greedy(player: PlayerSpec) -> PlayerSpec:
        return replace(player, greedy=True) if isinstance(player, Trained) else player

    return [
        [
            replace(one, seats={agent: greedy(who) for agent, who in one.seats.items()})
            for one in pool
        ]
        for pool in seating
    ]
