"""The keys under `algorithm` that all algorithms share, and their split from a plugin's own."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from marl.config import validation
from marl.config.validation import Range


@dataclass(frozen=True)
class Sampling:
    """The keys under `algorithm` that every algorithm has."""

    name: str
    num_envs: Annotated[int, Range(1, 65_536)] | None = None
    """Copies of the game in play, over all runners. By default they are chosen from the game."""
    batch_env_steps: Annotated[int, Range(1, 10_000_000)] = 6400
    """Env steps between updates."""
    spread_phases: bool = True
    """Start the copies at different times, if an episode outlasts a copy's part of a batch."""
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)
    """{SEAT: {KEY: VALUE}}: other settings for some agents, and with `name`, another algorithm."""


@dataclass(frozen=True)
class ChosenSampling(Sampling):
    """`Sampling` once the number of copies is known."""

    num_envs: int = 1


def split_section(
    section: dict[str, Any], settings: type, key: str = "algorithm"
) -> tuple[Sampling, Any]:
    """An `algorithm` section as the shared keys, and an instance of the plugin's `settings`."""
    shared, declared = validation.keys(Sampling), validation.keys(settings)
    own = {name: value for name, value in section.items() if name not in shared or name in declared}
    common = {name: value for name, value in section.items() if name in shared}
    return (
        validation.build(Sampling, common, key),
        validation.build(settings, own, key, beside=shared),
    )
