"""What lies under all that a user writes: the settings' defaults, and over them the game's."""

from collections.abc import Collection, Mapping
from typing import Any

from marl import files, markers, registry
from marl.config import validation
from marl.config.env import EnvConfig
from marl.config.training import TrainConfig

DEFAULT_ALGORITHM = "ippo"
DEFAULT_MODEL = "auto"
DEFAULT_STOP = {"env_steps": 1_000_000}
Groups = dict[str, dict[str, Any]]


def of_settings(algorithm: str, model: str) -> dict[str, Any]:
    """The default of every key, with this algorithm and this model."""
    sections = {
        "env": validation.defaults(EnvConfig),
        "algorithm": of_algorithm(algorithm),
        "model": of_model(model),
    }
    return files.plain(sections | validation.defaults(TrainConfig) | sections)


def of_algorithm(name: str) -> dict[str, Any]:
    from marl.algorithms.plugin import load_algorithm
    from marl.config.sampling import Sampling

    return _of_plugin(name, Sampling, load_algorithm(name))


def of_model(name: str) -> dict[str, Any]:
    from marl.models.spec import ModelConfig

    return _of_plugin(name, ModelConfig, registry.load("model", name))


def of_game(config: Mapping[str, Any], written: Collection[str]) -> dict[str, Any]:
    """A game's defaults for a config that has `of_settings` under it already.

    `written` are the keys that the user set under `algorithm`.
    """
    from marl.config.sampling import Sampling
    from marl.envs.game import Game

    env = validation.build(EnvConfig, config["env"], "env")
    plugin = Game(env).plugin if env.name or env.factory or env.id else None
    found = dict(plugin.defaults if plugin else {})
    model = registry.load("model", config["model"]["name"])
    if plugin and plugin.entities and getattr(model, "entities", None):
        found = validation.merged(found, {"env": {"kwargs": plugin.entities}})
    if kwargs := found.get("env", {}).get("kwargs"):
        found["env"] = {**found["env"], "kwargs": markers.arguments(kwargs, "env.kwargs")}
    found["stop"] = found.get("stop", DEFAULT_STOP)
    tuning, algorithm = found.get("algorithm", {}), config["algorithm"]
    found["algorithm"] = _tuned(tuning, algorithm["name"])
    # A seat with an algorithm of its own plays the same task, so it has the same discount.
    task = {key: algorithm[key] for key in written if key in tuning}
    for seat, own in validation.build(
        Groups, algorithm.get("groups", {}), "algorithm.groups"
    ).items():
        if own.get("name", algorithm["name"]) != algorithm["name"]:
            tuned = _tuned({**tuning, **task}, str(own["name"]))
            tuned = {k: v for k, v in tuned.items() if k not in validation.keys(Sampling)}
            found["algorithm"].setdefault("groups", {})[seat] = tuned
    found["model"] = {k: v for k, v in found.get("model", {}).items() if k in config["model"]}
    preprocessing = validation.defaults(plugin.preprocessing if plugin else None)
    return files.plain(validation.merged({"env": {"preprocessing": preprocessing}}, found))


def list_keys() -> set[str]:
    """The keys whose default is a list, with any of marl's own algorithms and models."""
    configs = [of_settings(DEFAULT_ALGORITHM, DEFAULT_MODEL)]
    configs += [{"algorithm": of_algorithm(name)} for name in registry.built_in("algorithm")]
    configs += [{"model": of_model(name)} for name in registry.built_in("model")]
    pairs = (pair for config in configs for pair in validation.flat(config).items())
    return {key for key, value in pairs if isinstance(value, list | tuple)}


def _of_plugin(name: str, shared: type, plugin: Any) -> dict[str, Any]:
    common = {key: value for key, value in validation.defaults(shared).items() if key != "settings"}
    own = validation.defaults(getattr(plugin, "settings", None))
    return {"name": name} | common | own | {"name": name}


def _tuned(tuning: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The task's own settings, then the family's, where the algorithm has them; then its name's."""
    from marl.algorithms.plugin import load_algorithm

    plugin = load_algorithm(name)
    keys = of_algorithm(name).keys() | validation.keys(plugin.settings).keys()
    general = {**tuning, **tuning.get(plugin.family, {})}
    return validation.merged({k: v for k, v in general.items() if k in keys}, tuning.get(name, {}))
