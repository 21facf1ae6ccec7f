"""JaxMARL's tasks by name: its registered ids, with a name for each SMAX map and kitchen."""

import inspect
import json
from typing import Annotated, Any

import jaxmarl
from jaxmarl.environments import SMAX, overcooked_layouts, overcooked_v2_layouts
from jaxmarl.environments.smax.smax_env import MAP_NAME_TO_SCENARIO

from marl import Range, UserError, check_arguments
from marl_plugins.jaxmarl import families
from marl_plugins.jaxmarl.baselines import BASELINES
from marl_plugins.task_names import choose

# By the start of a registered id. The first that fits is taken.
FAMILIES = {
    "SMAX": families.SmaxDuel,
    "HeuristicEnemySMAX": families.Smax,
    "overcooked_v2": families.OvercookedV2,
    "overcooked": families.Overcooked,
    "MPE_simple_facmac": families.Facmac,
    "MPE": families.Particles,
    "hanabi": families.Hanabi,
    "switch_riddle": families.SwitchRiddle,
    "coin_game": families.CoinGame,
    "storm": families.Storm,
    "jaxnav": families.Navigation,
}
STEPS = Annotated[int, Range(1, 1_000_000)]
UNITS = Annotated[int, Range(1, 200)]
TYPES = {
    **dict.fromkeys(("max_steps", "num_inner_steps", "num_outer_steps"), STEPS),
    **dict.fromkeys(("num_agents", "num_allies", "num_enemies", "num_adversaries"), UNITS),
    "agent_view_size": UNITS,
}
_MADE: dict[tuple[str, str], families.Family] = {}


def tasks() -> dict[str, tuple[str, dict[str, Any]]]:
    """Each task's registered id, and the arguments that its name stands for."""
    found: dict[str, tuple[str, dict[str, Any]]] = {
        name: (name, {}) for name in jaxmarl.registered_envs if name.startswith(tuple(FAMILIES))
    }
    for name, scenario in MAP_NAME_TO_SCENARIO.items():
        found[f"smax_{name}"] = "HeuristicEnemySMAX", {"scenario": scenario}
        found[f"smax_duel_{name}"] = "SMAX", {"scenario": scenario}
    for name, layout in overcooked_layouts.items():
        found[f"overcooked_{name}"] = "overcooked", {"layout": layout}
    for name in overcooked_v2_layouts:
        found[f"overcooked_v2_{name}"] = "overcooked_v2", {"layout": name}
    return found


def family(task: str, kwargs: dict[str, Any]) -> families.Family:
    """The same object for the same arguments, so that what was compiled for it is kept."""
    key = task, json.dumps(kwargs, sort_keys=True, default=_listed)
    if key not in _MADE:
        _MADE[key] = _family(task, kwargs)
    return _MADE[key]


def _family(task: str, kwargs: dict[str, Any]) -> families.Family:
    known = tasks()
    if task in jaxmarl.registered_envs and task not in known:
        raise UserError(
            f"{task} needs code that JaxMARL does not ship, and is not supported. "
            "For MuJoCo's robots use env=mamujoco, and for two learning sides smax_duel_3m."
        )
    name, fixed = known[choose("jaxmarl", task, known)]
    usual = fixed | BASELINES.get(name, {})
    env = jaxmarl.make(name, **usual)
    if kwargs:
        accepted = {key: value for key, value in _defaults(env).items() if key not in fixed}
        given = check_arguments(kwargs, accepted, TYPES, owner=task)
        # JAX wants one type from both branches of a condition, so 3 cannot stand in for 3.0.
        given = {
            key: float(value) if type(value) is int and type(accepted[key]) is float else value
            for key, value in given.items()
        }
        env = jaxmarl.make(name, **usual | given)
    return next(kind for start, kind in FAMILIES.items() if name.startswith(start))(env)


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _defaults(env: Any) -> dict[str, Any]:
    """Its classes pass on the arguments that they do not know, and the last drops them unread."""
    classes: Any = (SMAX, type(env)) if env.name.endswith("SMAX") else type(env).__mro__[::-1]
    return {
        name: None if parameter.default is parameter.empty else parameter.default
        for kind in classes
        for name, parameter in inspect.signature(kind.__init__).parameters.items()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and name != "self"
    }
