"""Who shares a goal in OpenSpiel's games, which say so only where everybody does."""

from collections.abc import Sequence
from typing import Any

# Partners sit across the table. In skat and dou_dizhu they change with each deal.
PARTNERSHIPS = {"bridge", "euchre", "spades", "tiny_bridge_4p", "python_team_dominoes"}
# These pay everybody the same, though OpenSpiel lists them as general-sum.
COOPERATIVE = {"lewis_signaling", "trade_comm"}
# These make another game longer or change who moves first, and pay as it does.
KEEP_TEAMS = {"cached_tree", "misere", "repeated_game", "start_at", "turn_based_simultaneous_game"}


def count(game: Any) -> int:
    """How many teams a `pyspiel.Game` has. Its seats go round them in turn."""
    name, inner = game.get_type().short_name, game.get_parameters()
    if name in KEEP_TEAMS:
        import pyspiel

        parameters = dict(inner.get("game") or inner["stage_game"])
        return count(pyspiel.load_game(parameters.pop("name"), parameters))
    if game.get_type().utility.name == "IDENTICAL" or name in COOPERATIVE:
        return 1
    return 2 if name in PARTNERSHIPS else int(game.num_players())


def seated(teams: int, agents: Sequence[str]) -> dict[str, Sequence[str]]:
    if teams == len(agents):
        return {agent: [agent] for agent in agents}
    if teams == 1:
        return {"player": agents}
    return {f"pair_{index}": agents[index::teams] for index in range(teams)}
