"""`marl check`."""

import textwrap
from dataclasses import dataclass, field
from typing import Annotated, Any

from marl.command import Command
from marl.config.env import EnvConfig
from marl.config.validation import Range, Seed


@dataclass(frozen=True)
class CheckSettings:
    """Check that a game keeps the contract, and say how to fix what does not.

    Choose it with env=NAME, env.factory=MODULE:NAME or env.id=MODULE:ID, and give its arguments as
    env.kwargs.*. These are the checks that training makes, over more steps.
    """

    env: EnvConfig = field(default_factory=EnvConfig)
    """The game."""
    steps: Annotated[int, Range(1, 1_000_000)] = 300
    """How many random legal steps each check plays."""
    seed: Seed = 0
    """Decides the starts and the actions."""


def run(settings: CheckSettings) -> dict[str, Any]:
    from marl.envs.check.checks import check
    from marl.envs.game import Game

    return check(Game(settings.env), settings.steps, settings.seed)


def show(result: dict[str, Any]) -> None:
    for finding in result["findings"]:
        lines = [finding["detail"], *([f"Fix: {finding['fix']}"] if finding["fix"] else [])]
        text = textwrap.indent("\n".join(lines), " " * 22).lstrip()
        print(f"{finding['status']:<8}{finding['check']:<14}{text}")
    for kind, rate in result["env_steps_per_second"].items():
        print(f"{'speed':<8}{kind:<14}{rate:,.0f} env steps a second, with no policy")
    print(f"{result['env']} {'keeps' if result['ok'] else 'breaks'} the contract.")


command = Command("Check that a game keeps the plugin contract", CheckSettings, run, show)
