"""The `env` section of a config: which game is played, and how."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from marl.config.validation import Range
from marl.markers import arguments

Reduction = Literal["last", "sum", "mean", "max"]


@dataclass(frozen=True)
class EnvConfig:
    """The game, its arguments and what its agents learn from."""

    name: str | None = None
    """An installed game. `env=NAME` sets it."""
    factory: str | None = None
    """A game that is not packaged: `MODULE:NAME` or `FILE.py:NAME`."""
    id: str | None = None
    """A registered Gymnasium env with a Tuple of agents, as `gymnasium.make` spells it."""
    kwargs: dict[str, Any] = field(default_factory=dict)
    """The game's own arguments. Text or a list becomes the Enum, Path or tuple that it declares."""
    declared_types: bool = True
    """If false, text and lists reach the game and its wrappers as they are."""
    preprocessing: dict[str, Any] = field(default_factory=dict)
    """Settings of the game's own preprocessing, for games that have any, such as Atari."""
    wrappers: list[str | dict[str, Any]] = field(default_factory=list)
    """Applied in order to the reference env: `MODULE:NAME` or `{wrapper:MODULE:NAME,KEY:VALUE}`."""
    reward: Literal["own", "team_sum", "team_mean"] = "own"
    """What an agent learns from: its own reward, or its team's, also after its exit."""
    time_limit: Literal["bootstrap", "end"] = "bootstrap"
    """A truncation is worth what would have followed, or is the `end` if the clock is the task."""
    twin: bool = True
    """Play the batched twin, where the game has one."""
    teams: dict[str, list[str]] = field(default_factory=dict)
    """`{TEAM: [AGENTS]}`: who shares a goal, in place of what the game declares or shows."""
    metrics: dict[str, Reduction] = field(default_factory=dict)
    """`{KEY: last|sum|mean|max}`: how a number in `info` becomes an episode's. By default last."""
    info_columns: list[str] = field(default_factory=list)
    """Keys of `info` that a learner gets as `rollout.infos[KEY]`, summed over each move."""
    largest_one_hot: Annotated[int, Range(least=256)] | None = 4096
    """A Discrete observation with more states is embedded by its digits. Null: always one-hot."""
    max_entities: Annotated[int, Range(1, 4096)] = 64
    """The longest `Sequence` in an observation. Shorter ones are padded, and a longer one stops."""
    controller: str | None = None
    """Play this game through another env's spaces, so that its policies can play this one."""

    def __post_init__(self) -> None:
        wrappers = [
            one if isinstance(one, str) else arguments(one, "env.wrappers") for one in self.wrappers
        ]
        object.__setattr__(self, "kwargs", arguments(self.kwargs, "env.kwargs"))
        object.__setattr__(self, "wrappers", wrappers)

    @property
    def imports(self) -> list[str]:
        """The code that this config names by its path, which opening the game would run."""
        wrappers = [one if isinstance(one, str) else one.get("wrapper") for one in self.wrappers]
        return [str(path) for path in (self.factory, self.id, *wrappers) if path]
