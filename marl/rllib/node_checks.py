"""Refuses a cluster with a node that lacks a run's code, as work may be placed on any."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from marl import registry
from marl.config.env import EnvConfig
from marl.config.training import TrainConfig
from marl.errors import UserError


def require_code(*configs: TrainConfig) -> None:
    """Every node with CPUs must have marl, the plugins, and the same files as this machine."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    named = sorted({pair for config in configs for pair in _named(config)})
    plugins = [(kind, name) for kind, name in named if not registry.is_path(name)]
    # An object that was handed over in Python travels with the run.
    sources = {name.rpartition(":")[0] for _, name in named if name not in registry.objects}
    sources -= {"", "__main__"}
    folder, look = Path.cwd(), _looking()
    places = [str(folder / Path(s).expanduser()) if s.endswith(".py") else s for s in sources]
    _, own = look([], places, str(folder))

    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    task = ray.remote(num_cpus=0, max_retries=0)(look)
    answers = [
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(plugins, places, str(folder))
        for node in nodes
    ]
    for node, answer in zip(nodes, answers, strict=True):
        try:
            absent, digests = ray.get(answer)
        except ray.exceptions.RayError:
            continue  # The node has just left.
        who = (
            f"The node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}, "
            f"{node['NodeID'][:8]})"
        )
        if absent:
            raise UserError(f"{who} lacks {' and '.join(absent)}. Install it on every node.")
        for place, digest in own.items():
            if digests.get(place) != digest:
                fault = "has another version of" if place in digests else "lacks"
                raise UserError(
                    f"{who} {fault} {place}. Copy it to the same path on every node, or install it."
                )


def _named(config: TrainConfig) -> Iterable[tuple[str, str]]:
    """What a remote process would import, with its kind."""
    tasks = config.evaluation.tasks.values()
    for env in (config.env, *(EnvConfig(**task.get("env", {})) for task in tasks)):
        yield from (("env", name) for name in [env.name] if name)
        yield from (("env", name) for name in env.imports if registry.is_path(name))
    yield from (("algorithm", config.algorithm["name"]), ("model", config.model["name"]))


def _looking() -> Callable[..., tuple[list[str], dict[str, str]]]:
    # An inner function travels as its code, so it also runs where marl is not installed.
    def look(
        plugins: list[tuple[str, str]], places: list[str], folder: str
    ) -> tuple[list[str], dict[str, str]]:
        """What is not installed, and a digest of each file or top-level module that is there."""
        if find_spec("marl") is None:
            return ["marl"], {}
        if folder not in sys.path:
            sys.path.append(folder)
        digests = {}
        for place in places:
            if place.endswith(".py"):
                file = Path(place)
            elif spec := find_spec(place.partition(".")[0]):
                file = Path(spec.origin or ".")
                if spec.submodule_search_locations:
                    inner = Path(next(iter(spec.submodule_search_locations)), *place.split(".")[1:])
                    file = inner.with_suffix(".py") if "." in place else file
                digests[place] = ""
            else:
                continue
            if file.is_file():
                digests[place] = hashlib.sha256(file.read_bytes()).hexdigest()
        absent = [
            f"the {kind} plugin '{name}'"
            for kind, name in plugins
            if not entry_points(group=f"marl.{kind}s", name=name)
        ]
        return absent, digests

    return look
