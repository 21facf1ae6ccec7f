"""From `players.SEAT=WHO` to a seating.

WHO is a scripted opponent's name, a checkpoint, `{who: either, weight: W, OPTION: VALUE}`, or a
list of those, from which one is drawn for each episode.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marl import registry
from marl.checkpoints.checkpoint import Checkpoint, load
from marl.checkpoints.finding import SHIPPED
from marl.config import validation
from marl.config.validation import NonNegative
from marl.envs.spec import GameSpec
from marl.errors import UserError, unknown
from marl.players.seating import Assignment, Pool, Scripted


@dataclass(frozen=True)
class CheckpointOptions:
    greedy: bool | None = None
    mixture: bool | None = None


class PlayerLoader:
    """Loads the players that a user names, and opens each checkpoint only once.

    `greedy` and `mixture` apply where a WHO does not say.
    """

    def __init__(self, trust: bool, greedy: bool = False, mixture: bool | None = None) -> None:
        self._trust, self._greedy, self._mixture = trust, greedy, mixture
        self._opened: dict[str, Checkpoint] = {}

    def open(self, reference: str) -> Checkpoint:
        if reference not in self._opened:
            self._opened[reference] = load(reference, self._trust)
        return self._opened[reference]

    def checkpoints(self, who: Any) -> list[Checkpoint]:
        """Those that a WHO names."""
        return [self.open(name) for name, _, _ in _entries(who) if not _is_scripted(name)]

    def seating(self, game: GameSpec, players: Mapping[str, Any]) -> list[Pool]:
        """Each team draws for itself. An agent's own entry wins over its group's; null is none."""
        taken: set[str] = set()
        pools = []
        for seat in sorted(players, key=lambda seat: len(game.seat(seat))):
            agents = [agent for agent in game.seat(seat) if agent not in taken]
            taken.update(agents)
            if players[seat] is not None:
                pools += self.pools(game, players[seat], agents)
        return pools

    def pools(self, game: GameSpec, who: Any, agents: Sequence[str]) -> list[Pool]:
        """A WHO or an open checkpoint in some seats, as a pool for each team among them."""
        sides = [[agent for agent in team if agent in agents] for team in game.teams.values()]
        if isinstance(who, Checkpoint):
            return [who.pool(side, self._greedy, self._mixture) for side in sides if side]
        return [self._pool(who, side) for side in sides if side]

    def _pool(self, who: Any, agents: Sequence[str]) -> Pool:
        pool = []
        for name, weight, options in _entries(who):
            if _is_scripted(name):
                pool.append(Assignment(dict.fromkeys(agents, Scripted(name, options)), weight))
                continue
            planners = registry.names("planner")
            planner = {key: options.pop(key) for key in planners if key in options}
            if len(planner) > 1:
                raise UserError(f"{' and '.join(planner)} both choose {name}'s moves. Keep one.")
            own = validation.build(CheckpointOptions, options, "a checkpoint's option", planners)
            mixture = self._mixture if own.mixture is None else own.mixture
            greedy = self._greedy if own.greedy is None else own.greedy
            parts = self.open(name).pool(agents, greedy, mixture, planner)
            total = sum(part.weight for part in parts)
            pool += [Assignment(part.seats, weight * part.weight / total) for part in parts]
        if not sum(assignment.weight for assignment in pool) > 0:
            raise UserError(f"The pool for {agents[0]} is empty. Give a player a weight above 0.")
        return pool


def _entries(who: Any) -> Iterator[tuple[str, float, dict[str, Any]]]:
    for entry in who if isinstance(who, list | tuple) else [who]:
        options = dict(entry) if isinstance(entry, Mapping) else {"who": entry}
        if "who" not in options:
            raise UserError(f"The player {entry} has no name. Write '{{who:NAME,OPTION:VALUE}}'.")
        name = validation.build(str, options.pop("who"), "a player")
        weight: Any = NonNegative
        yield name, validation.build(weight, options.pop("weight", 1), "a player's weight"), options


def _is_scripted(name: str) -> bool:
    """An opponent's name wins over a folder's, which can be written ./NAME."""
    if name in registry.names("opponent"):
        return True
    if name.startswith(SHIPPED) or "/" in name or Path(name).exists():
        return False
    raise unknown("opponent or checkpoint", name, registry.names("opponent"))
