"""Keeps the scripted players of VMAS's football to their own copy of the game."""

from typing import Any

import torch


def keep_copies_apart(team: Any) -> None:
    """Make each player run to the best place that it has weighed in its own copy.

    The package weighs places in every copy, and then takes them all from the first. So its
    players would be weaker in a batch than alone.
    """
    weigh, choose = team.get_pos_value, team.check_better_positions
    weighed: list[torch.Tensor] = []

    def remember(places: torch.Tensor, **where: Any) -> torch.Tensor:
        weighed[:] = places, weigh(places, **where)
        return weighed[1]

    def choose_own(agent: Any, env_index: Any = ...) -> torch.Tensor:
        choose(agent, env_index)
        places, values = weighed
        return places[torch.arange(len(places)), values.argmax(dim=1)]

    team.get_pos_value, team.check_better_positions = remember, choose_own
