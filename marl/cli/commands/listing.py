"""`marl list`."""

import textwrap
from dataclasses import dataclass
from typing import Any

from marl import registry
from marl.command import Command


@dataclass(frozen=True)
class ListSettings:
    """List the installed games, algorithms, models, opponents, experiments and trained policies."""


def run(settings: ListSettings) -> dict[str, Any]:
    from marl.checkpoints import finding
    from marl.composition import experiments

    return {
        "envs": registry.names("env"),
        "algorithms": registry.names("algorithm"),
        "models": registry.names("model"),
        "opponents": registry.names("opponent"),
        "experiments": sorted(experiments.available()),
        "trained": sorted(finding.shipped()),
    }


def show(result: dict[str, Any]) -> None:
    for kind, names in result.items():
        print(f"{kind}:\n{textwrap.indent(textwrap.fill(' '.join(names), 96), '  ')}")


command = Command("List what is installed", ListSettings, run, show)
