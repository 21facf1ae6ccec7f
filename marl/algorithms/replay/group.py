"""Whose moves are replayed together, and the columns that hold them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from marl.algorithms.plugin import plugin_of
from marl.run_spec import RunSpec

Layout = dict[str, tuple[tuple[int, ...], str]]


@dataclass(frozen=True)
class ReplayGroup:
    """Agents that have one replay buffer, a row of which is one step of one copy of the game.

    Attributes:
        places: For each policy with members here, their places among its agents.
        agents: The members, in that order. Arrays over a group's agents follow it.
        per_agent: Each agent's step is a row of its own.
        sees_state: Rows hold the global state.
        paid_together: The places in `agents` of each team whose agents are all given its reward.
    """

    places: dict[str, list[int]]
    agents: tuple[str, ...]
    per_agent: bool
    sees_state: bool
    paid_together: list[list[int]]

    @classmethod
    def of(
        cls,
        run_spec: RunSpec,
        agents: Collection[str],
        per_agent: bool = False,
        sees_state: bool = False,
    ) -> "ReplayGroup":
        places: dict[str, list[int]] = {}
        members = []
        for name, policy_spec in run_spec.policy_specs.items():
            for place, agent in enumerate(policy_spec.agents):
                if agent in agents:
                    places.setdefault(name, []).append(place)
                    members.append(agent)
        teams = run_spec.teams.values() if run_spec.shares_rewards else ()
        own = [[index for index, agent in enumerate(members) if agent in team] for team in teams]
        paid_together = [] if per_agent else [team for team in own if team]
        return cls(places, tuple(members), per_agent, sees_state, paid_together)

    def rows_per_step(self, run_spec: RunSpec) -> int:
        return len(self.agents) if self.per_agent and not run_spec.game.spec.turn_based else 1

    def layout(self, run_spec: RunSpec) -> Layout:
        """The shape and type of one row of each column, which `rows_of` explains."""
        from marl.models.inputs import input_layout
        from marl.models.weights import hollow_policy

        width = 1 if self.per_agent else len(self.agents)
        layout: Layout = {
            "present": ((width,), "bool"),
            "survives": ((width,), "bool"),
            "rewards": ((width,), "float32"),
            "moved": ((), "bool"),
            "starts": ((), "bool"),
            "ahead": ((), "int32"),
        }
        for name, places in self.places.items():
            policy_spec, count = run_spec.policy_specs[name], 1 if self.per_agent else len(places)
            choices = policy_spec.choices
            action = np.min_scalar_type(-max(choices)).name if choices else "float32"
            layout[f"{name}/action"] = (count, policy_spec.action_size), action
            for key, (shape, dtype) in input_layout(hollow_policy(policy_spec)).items():
                layout[f"{name}/{key}"] = (count, *shape), dtype
            if self.sees_state and policy_spec.state is not None:
                layout["state"] = policy_spec.state.shape, policy_spec.state.dtype
        return layout


def by_policy(run_spec: RunSpec) -> dict[str, ReplayGroup]:
    """IQL's groups, in which each agent's move is replayed on its own."""
    return {
        name: ReplayGroup.of(run_spec, one.agents, per_agent=True)
        for name, one in run_spec.policy_specs.items()
    }


def by_team(run_spec: RunSpec) -> dict[str, ReplayGroup]:
    """The groups of VDN and QMIX. Only a mixer needs the state, and a team of one has none."""
    return {
        team: ReplayGroup.of(
            run_spec, agents, sees_state=plugin_of(run_spec).needs_state and len(agents) > 1
        )
        for team, agents in run_spec.teams.items()
    }


def everyone(run_spec: RunSpec) -> ReplayGroup:
    """A critic sees its rivals' actions too, so all the learning agents are replayed together."""
    return ReplayGroup.of(run_spec, run_spec.learners, sees_state=True)
