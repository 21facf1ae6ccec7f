"""mpe2's envs, made only from arguments that have been checked."""

import importlib
import inspect
from functools import partial
from types import ModuleType
from typing import Annotated, Any, Literal

from marl import Range, check_arguments, deferring
from marl_plugins.mpe import camera
from marl_plugins.mpe.entities import LAYOUTS, WithEntities

# mpe2's work in a step, and a twin's memory, grow with the square of the number of entities.
MOST_ENTITIES = 100

_SOME = ("N", "num_good", "num_adversaries", "num_collectors", "num_deposits", "num_treasures")
TYPES: dict[str, Any] = {
    **dict.fromkeys((*_SOME, "num_food"), Annotated[int, Range(1, MOST_ENTITIES)]),
    **dict.fromkeys(("num_obstacles", "num_forests"), Annotated[int, Range(0, MOST_ENTITIES)]),
    "num_agent_neighbors": Annotated[int, Range(1, 2 * MOST_ENTITIES)],
    "num_landmark_neighbors": Annotated[int, Range(1, 2 * MOST_ENTITIES)],
    "max_cycles": Annotated[int, Range(1, 1_000_000)],
    "local_ratio": Annotated[float, Range(0, 1)],
    "radius": Annotated[float, Range(above=0)],
    "knn_mode": Literal["compact", "masked"],
    "render_mode": Literal["human", "rgb_array"],
}


def defaults(game: str) -> dict[str, Any]:
    """Every argument of a game, with mpe2's default, and our own `entities`."""
    parameters = inspect.signature(_module(game).raw_env).parameters
    ours = {"entities": False} if game in LAYOUTS else {}
    return {name: parameter.default for name, parameter in parameters.items()} | ours


def make(game: str, /, **kwargs: Any) -> Any:
    """The game as a `ParallelEnv`. Its camera is still, unless `dynamic_rescaling` is asked for."""
    checked = check_arguments(kwargs, defaults(game), TYPES, owner=game)
    as_entities = checked.pop("entities", False)
    env = _module(game).parallel_env(**checked)
    if checked.get("render_mode") and not checked.get("dynamic_rescaling"):
        env.unwrapped.draw = partial(camera.draw, env.unwrapped)
    return WithEntities(env, game) if as_entities else env


def _module(game: str) -> ModuleType:
    # mpe2 imports SciPy for one function, which only some of its games call.
    with deferring("scipy"):
        return importlib.import_module(f"mpe2.{game}.{game}")
