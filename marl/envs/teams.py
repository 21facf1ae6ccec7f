"""Who shares a goal. Teams are declared, or follow from an exact rule, or are not known."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from marl.envs.spec import GameSpec, Partition, TeamSource

# Two rewards are equal if they differ by no more than float32 rounds away.
ROUNDING = 1e-6
RULES: dict[TeamSource, str] = {
    "same_pay": "all agents are paid the same",
    "zero_sum": "the two agents' rewards cancel",
}


@dataclass(frozen=True)
class Teams:
    """A game's teams as a run records them: with every agent, and where they came from."""

    members: dict[str, list[str]] = field(default_factory=dict)
    source: TeamSource = "unknown"


def follows(rule: TeamSource, rewards: np.ndarray) -> np.ndarray:
    """Bool [...]: whether each step's rewards [..., A] follow one of the `RULES`."""
    first = rewards[..., :1]
    if rule == "zero_sum":
        return (abs(first + rewards[..., 1:]) <= ROUNDING * abs(first)).all(-1)
    return (abs(first - rewards) <= ROUNDING * abs(first)).all(-1)


def exact_rule(rewards: np.ndarray) -> TeamSource:
    """The rule that every step of some play [T, A] follows, if anything was paid in it."""
    if rewards.any() and follows("same_pay", rewards).all():
        return "same_pay"
    if rewards.any() and rewards.shape[1] == 2 and follows("zero_sum", rewards).all():
        return "zero_sum"
    return "unknown"


def by_rule(spec: GameSpec, rule: TeamSource) -> Partition:
    """One team of all for "same_pay", and otherwise each agent alone."""
    if rule == "same_pay":
        stems = {re.sub(r"[\W\d_]+$", "", agent) for agent in spec.agents}
        names = set(spec.groups) if len(spec.groups) == 1 else stems - {*spec.groups, *spec.agents}
        named = len(names) == 1 and (len(spec.groups) == 1 or len(stems) == 1)
        return {(named and names.pop()) or "team": spec.agents}
    alone = {own[0]: name for name, own in spec.groups.items() if len(own) == 1}
    names_of = {agent: name for agent, name in alone.items() if name not in spec.agents}
    return {names_of.get(agent, agent): (agent,) for agent in spec.agents}


def completed(stored: Mapping[str, Sequence[str]], spec: GameSpec) -> Partition:
    """A stored run's teams, for a game that may have other agents than it lists.

    The game's own are taken where they agree. Otherwise an unlisted agent goes by its group.
    """
    known = {agent for members in stored.values() for agent in members} & set(spec.agents)

    def of_known(teams: Mapping[str, Sequence[str]]) -> Partition:
        kept = {name: tuple(a for a in own if a in known) for name, own in teams.items()}
        return {name: members for name, members in kept.items() if members}

    teams = of_known(stored)
    if spec.teams and of_known(spec.teams) == teams:
        return spec.teams
    for name, members in spec.groups.items():
        teams[name] = (*teams.get(name, ()), *(one for one in members if one not in known))
    return {name: members for name, members in teams.items() if members}


def described(spec: GameSpec) -> str:
    """The teams and where they come from, for people."""
    if not spec.teams_known:
        return "not known"
    reason = RULES.get(spec.team_source) if len(spec.agents) > 1 else None
    return ", ".join(spec.teams) + (f" (in random play, {reason})" if reason else "")


def listed(agents: Sequence[str]) -> str:
    """Some agents' names, for a message."""
    if len(agents) > 4:
        return f"{', '.join(agents[:3])} and {len(agents) - 3} more"
    return " and ".join(filter(None, (", ".join(agents[:-1]), agents[-1])))


def how_to_set(spec: GameSpec) -> str:
    """The sentence that asks for `env.teams`, with overrides that can be pasted into a shell."""
    agents, half = spec.agents, len(spec.agents) // 2
    sides = list(spec.groups.values()) if len(spec.groups) > 1 else [agents[:half], agents[half:]]
    apart = {f"side_{index}": side for index, side in enumerate(sides)}
    return (
        f"Say who shares a goal: {_override({'team': agents})} if all do, "
        f"or sides such as {_override(apart)}."
    )


def _override(teams: Mapping[str, Sequence[str]]) -> str:
    def word(agent: str) -> str:
        # Hydra would read other names as numbers, constants or syntax.
        plain = re.fullmatch(r"(?!(null|true|false|inf|nan)$)[a-z_]\w*", agent, re.I | re.A)
        return agent if plain else json.dumps(agent, ensure_ascii=False)

    lists = (f"{name}:[{','.join(map(word, members))}]" for name, members in teams.items())
    return shlex.quote(f"env.teams={{{','.join(lists)}}}")
