"""What is known about a game before it is played."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from gymnasium import Space

from marl.config.env import EnvConfig
from marl.envs.actions import ActionCodec
from marl.envs.spaces import LARGEST_ONE_HOT, ObservationCodec, as_gymnasium
from marl.errors import UserError, unknown

Partition = dict[str, tuple[str, ...]]
TeamSource = Literal["declared", "same_pay", "zero_sum", "unknown"]


@dataclass(frozen=True)
class GameSpec:
    """A game's agents and spaces.

    Attributes:
        name: The env's plugin name, or its import path.
        kwargs: The arguments that the user gave it, without upstream's defaults.
        agents: Every possible agent. Arrays over agents are in this order.
        groups: Agents that share a policy by default.
        teams: Agents that share a goal. Unless `teams_known`, each agent is listed alone.
        turn_based: Agents are seen to wait for their turns, as in any AEC game.
        masked: The game showed an action mask at its start.
        state_size: The length of its global state, or 0 if it has none that a critic can use.
        teacher_spaces: The spaces of a second view that only a teacher sees, if the game has one.
        team_source: The teams are "declared", or random play paid all agents the same
            ("same_pay"), or two agents' rewards cancelled ("zero_sum"), or they are "unknown".
        state_dtype: float64 for a state that float32 would round.
        largest_one_hot: A larger Discrete observation is written in digits.
        may_wait: Its interface lets any agent sit out any step, though none may yet have done so.
        max_entities: A Sequence observation is padded to this length.
        perfect_information: Its plugin declares that, so a `Turn` has the moves so far.
        source: The `Game` with these spaces, from which a player may make envs of its own.
        info_columns: The keys of `BatchedEnv.infos` that training reads.
    """

    name: str
    kwargs: dict[str, Any]
    agents: tuple[str, ...]
    observation_spaces: dict[str, Space[Any]]
    action_spaces: dict[str, Space[Any]]
    groups: Partition
    teams: Partition
    turn_based: bool
    masked: bool
    state_size: int
    teacher_spaces: dict[str, Space[Any]] = field(default_factory=dict)
    team_source: TeamSource = "declared"
    state_dtype: Literal["float32", "float64"] = "float32"
    largest_one_hot: int | None = LARGEST_ONE_HOT
    may_wait: bool = False
    max_entities: int = EnvConfig.max_entities
    perfect_information: bool = False
    source: Any = field(default=None, compare=False, repr=False)
    info_columns: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        observation_spaces: Mapping[str, Any],
        action_spaces: Mapping[str, Any],
        *,
        groups: Mapping[str, Sequence[str]] | None = None,
        teams: Mapping[str, Sequence[str]] | None = None,
        turn_based: bool = False,
        masked: bool = False,
        state_size: int = 0,
    ) -> "GameSpec":
        """The spec with which a `BatchedEnv` that has no reference env describes itself.

        The agents are the keys of the spaces. marl fills in the name and the arguments, and the
        groups and teams if they are left out.
        """
        if set(observation_spaces) != set(action_spaces) or not action_spaces:
            raise UserError("GameSpec.of needs both spaces for each agent. Key both by agent.")
        agents = tuple(map(str, observation_spaces))
        return cls(
            name="",
            kwargs={},
            agents=agents,
            observation_spaces={str(a): as_gymnasium(one) for a, one in observation_spaces.items()},
            action_spaces={str(a): as_gymnasium(action_spaces[a]) for a in observation_spaces},
            groups=partition(groups, agents, "the spec's groups") if groups else {},
            teams=partition(teams, agents, "the spec's teams") if teams else {},
            turn_based=turn_based,
            masked=masked,
            state_size=state_size,
        )

    @property
    def teams_known(self) -> bool:
        """Whether `teams` says who shares a goal and who does not."""
        return self.team_source != "unknown"

    @cached_property
    def observation_codecs(self) -> dict[str, ObservationCodec]:
        return {agent: self.codec_for(self.observation_spaces[agent]) for agent in self.agents}

    def codec_for(self, space: Space[Any]) -> ObservationCodec:
        return ObservationCodec(space, self.largest_one_hot, self.max_entities)

    @cached_property
    def action_codecs(self) -> dict[str, ActionCodec]:
        return {agent: ActionCodec(self.action_spaces[agent]) for agent in self.agents}

    def seat(self, name: str) -> tuple[str, ...]:
        """The agents that an agent's, a group's or a team's name stands for."""
        seats = self.teams | self.groups | {agent: (agent,) for agent in self.agents}
        if name not in seats:
            raise unknown(f"seat of {self.name}", name, seats)
        return seats[name]


def default_groups(agents: Sequence[str], spaces: Mapping[str, object]) -> Partition:
    """Agents with the same name up to the last `_`, and the same `spaces[agent]`."""
    by_stem: dict[str, list[list[str]]] = {}
    for agent in agents:
        kinds = by_stem.setdefault(agent.rpartition("_")[0] or agent, [])
        alike = next((kind for kind in kinds if spaces[kind[0]] == spaces[agent]), None)
        if alike is None:
            kinds.append([agent])
        else:
            alike.append(agent)
    # Where one stem covers different spaces, each group takes the name of its first agent.
    return {
        stem if len(kinds) == 1 else kind[0]: tuple(kind)
        for stem, kinds in by_stem.items()
        for kind in kinds
    }


def partition(parts: Mapping[str, Sequence[str]], agents: Sequence[str], key: str) -> Partition:
    """Check that `parts` holds every agent exactly once."""
    listed = [agent for members in parts.values() for agent in members]
    for agent in listed:
        if agent not in agents:
            raise unknown(f"agent in {key}", agent, agents)
    for agent in agents:
        if (count := listed.count(agent)) != 1:
            raise UserError(f"{key} lists {agent} {count} times. List every agent exactly once.")
    return {name: tuple(members) for name, members in parts.items() if members}
