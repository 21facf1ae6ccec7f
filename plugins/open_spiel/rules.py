"""Loads one of OpenSpiel's games, and says what its players see and may do."""

import contextlib
import difflib
import functools
import importlib
import os
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from marl import UserError, require_extra

DEFAULT_TASK = "kuhn_poker"
# Their tensors are empty, or never filled in.
BLANK = ("chat_game", "python_dynamic_routing", "python_hangman")


class Rules:
    """A `pyspiel.Game`, and the facts about it that the envs and opponents ask for.

    Attributes:
        name: OpenSpiel's short name, without parameters.
        simultaneous: Players move at once, so it is a parallel env.
        hidden: A player may not know all that has happened.
        sampled: The game draws chance events itself, and does not list their probabilities.
    """

    def __init__(self, game: Any) -> None:
        kind = game.get_type()
        self.game, self.name = game, kind.short_name
        if kind.dynamics.name == "MEAN_FIELD":
            raise UserError(f"{self.name} is a mean-field game, with no seats. Choose another.")
        if self.name.endswith("_ir"):
            raise UserError(
                f"{self.name} has imperfect recall, and OpenSpiel has no tensor that forgets as it "
                f"does. For the game with perfect recall, choose {self.name.removesuffix('_ir')}."
            )
        self._recalls = kind.provides_information_state_tensor
        if not (self._recalls or kind.provides_observation_tensor):
            raise UserError(f"{self.name} has no tensor for a policy to see. Choose another task.")
        self.agents = [f"player_{player}" for player in range(game.num_players())]
        self.actions: int = game.num_distinct_actions()
        self.simultaneous = kind.dynamics.name == "SIMULTANEOUS"
        self.hidden = kind.information.name == "IMPERFECT_INFORMATION"
        self.sampled = kind.chance_mode.name == "SAMPLED_STOCHASTIC"
        self.size: int = (
            game.information_state_tensor_size()
            if self._recalls
            else game.observation_tensor_size()
        )
        if not self.size or self.name in BLANK:
            raise UserError(f"{self.name} shows a policy an empty tensor. Choose another task.")

    def start(self, rng: np.random.Generator) -> Any:
        """A new game's first state."""
        if not self.sampled:
            return self.game.new_initial_state()
        import pyspiel

        parameters = self.game.get_parameters() | {"rng_seed": int(rng.integers(1, 2**31))}
        return pyspiel.load_game(self.name, parameters).new_initial_state()

    def tensor(self, state: Any, player: int) -> list[float]:
        """A player's information state, or its observation in a game that has only that."""
        if self._recalls:
            return state.information_state_tensor(player)
        return state.observation_tensor(player)

    def moves(self, state: Any, player: int) -> list[int]:
        """A mover's legal actions. In a simultaneous game, one who has none passes with 0."""
        return state.legal_actions(player) or [0]

    def play(self, state: Any, actions: list[int]) -> None:
        """Make one step in place: the mover's action, or in a simultaneous game everyone's."""
        if state.is_simultaneous_node():
            state.apply_actions(actions)
        else:
            state.apply_action(actions[state.current_player() if self.simultaneous else 0])


def load(task: Any = DEFAULT_TASK, render_mode: str | None = None, **parameters: Any) -> Rules:
    """The game that `env.kwargs` names. Parameters may also be in the task: `name(key=value)`."""
    require_extra("open-spiel", "pyspiel", needed_by="env=open_spiel")
    import pyspiel

    with _refusing(task):
        given = pyspiel.game_parameters_from_string(str(task).strip()) | parameters
    name = given.pop("name", "")
    if name.startswith("python_"):
        importlib.import_module("open_spiel.python.games")
    if name not in (names := pyspiel.registered_names()):
        raise _unknown("OpenSpiel game", name, names)
    for key, value in given.items():
        if key not in (defaults := _parameters(name)):
            raise _unknown(f"parameter of {name}", key, defaults)
        if type(defaults[key]) is float and type(value) is int:
            given[key] = float(value)
        elif type(defaults[key]) is str and type(value) is int:
            given[key] = str(value)
    with _refusing(f"{name} with {given}" if given else name):
        rules = Rules(pyspiel.load_game(name, given))
    # Such as turn_based_simultaneous_game(game=...), which shows what the game inside it shows.
    for inner in (one for one in given.values() if isinstance(one, dict) and "name" in one):
        if inner["name"].endswith("_ir") or inner["name"] in BLANK:
            load(inner["name"])
    return rules


@functools.cache
def _parameters(name: str) -> dict[str, Any]:
    import pyspiel

    kinds = pyspiel.registered_games()
    return next(kind.parameter_specification for kind in kinds if kind.short_name == name)


def _unknown(kind: str, name: str, known: Collection[str]) -> UserError:
    if nearest := difflib.get_close_matches(name.lower(), known, n=1):
        return UserError(f"Unknown {kind} '{name}'. Did you mean '{nearest[0]}'?")
    listed = ", ".join(sorted(known)[:12]) + (f" and {len(known) - 12} more" * (len(known) > 12))
    return UserError(f"Unknown {kind} '{name}'. Choose from: {listed or 'none'}.")


@contextlib.contextmanager
def _refusing(what: object) -> Iterator[None]:
    """Turn OpenSpiel's errors into ours. Its C++ also prints them, so that stream is closed."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(f"OpenSpiel refused {what}: {reason}\nChange env.kwargs.") from None
    finally:
        os.dup2(kept, 2)
        os.close(kept)
