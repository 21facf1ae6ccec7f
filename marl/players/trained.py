"""Frozen policies as players."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from marl import registry
from marl.envs.opponent import Opponent, Seat, Turn
from marl.envs.spec import GameSpec
from marl.errors import UserError, notice, unknown
from marl.models.distributions import Categorical
from marl.models.input_layout import outline
from marl.models.input_specs import parts_of
from marl.models.inputs import Columns, InputBuilder
from marl.models.policy import Mode, Policy
from marl.models.spec import AgentSpaces
from marl.models.weights import Weights
from marl.players.decisions import Inspector, States
from marl.players.table import Table


@dataclass(frozen=True)
class Trained:
    """The policies of one run at one moment. `name` tells it from every other in a seating.

    `planner` is empty, or `{NAME: VALUE}` for a `marl.planners` plugin that plays with them. That
    is an `Opponent`, made from the seat, each agent's policy and role, `greedy` and the value.
    """

    name: str
    policies: Mapping[str, Weights]
    greedy: bool = False
    planner: Mapping[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        notes = ["greedy"] * self.greedy + [f"{name}={one}" for name, one in self.planner.items()]
        return f"{self.name} ({', '.join(notes)})" if notes else self.name

    def choose(self, game: GameSpec, agent: str) -> tuple[Weights, str]:
        """The policy for an agent, and as which of its own agents it plays.

        That is the agent itself if it was trained, else one of its group, else any that fits.
        """
        found = self._find(game, agent)
        if found is None:
            nearest = self._candidates(game, agent)[0]
            spec, seen = self._known[nearest].policy_spec, game.observation_codecs[agent]
            then, now = str(spec.agents[nearest]), str(AgentSpaces.of(game, agent))
            if self._known[nearest].reading(seen) is None:
                then, now = outline(spec.seen_parts), outline(parts_of(seen, spec.model, True))
            raise UserError(
                f"{self.name} does not fit {agent} in {game.name}: it was trained on {then}, and "
                f"here there are {now}.\n"
                "Use the env and the arguments that it was trained with."
            )
        weights, role = found
        if role not in _group_of(game, agent):
            notice(f"{self.name} was not trained as {agent}, and plays it as {role}.")
        elif role != agent and weights.policy_spec.identified:
            notice(
                f"{self.name} was told which agent it is, and was never {agent}: it plays that "
                f"seat as {role}. For a policy with no roles, train with model.agent_id=false."
            )
        return found

    def sit(self, seat: Seat) -> Opponent:
        for name, value in self.planner.items():
            # The name may come from a stranger's manifest, so it is never a path to import.
            if name not in registry.names("planner"):
                raise unknown("planner", name, registry.names("planner"))
            chosen = {agent: self.choose(seat.game, agent) for agent in seat.game.agents}
            built = {id(weights): weights.build() for weights, _ in chosen.values()}
            policies = {agent: (built[id(one)], role) for agent, (one, role) in chosen.items()}
            return registry.load("planner", name)(seat, policies, self.greedy, value)
        weights, role = self.choose(seat.game, seat.agent)
        if not weights.policy_spec.joint:
            return PolicyPlayer(seat, weights.build(), role, self.greedy)
        game = seat.game
        team = next(members for members in game.teams.values() if seat.agent in members)
        found = {a: self._find(game, a) for a in game.agents if a in team or not game.teams_known}
        roles = {agent: one[1] for agent, one in found.items() if one and one[0] is weights}
        return JointPolicyPlayer(seat, weights, roles, self.greedy)

    @cached_property
    def _known(self) -> dict[str, Weights]:
        return {agent: one for one in self.policies.values() for agent in one.policy_spec.agents}

    def _candidates(self, game: GameSpec, agent: str) -> list[str]:
        if agent in self._known:
            return [agent]
        group = _group_of(game, agent)
        alike = [one for one in group if one in self._known] or list(self._known)
        if self._known[alike[0]].policy_spec.identified:
            # Newcomers take the trained identities in turn, which keeps the roles in proportion.
            turn = [one for one in group if one not in self._known].index(agent) % len(alike)
            alike = alike[turn:] + alike[:turn]
        return [*alike, *self._known]

    def _find(self, game: GameSpec, agent: str) -> tuple[Weights, str] | None:
        wanted = AgentSpaces.of(game, agent)
        for role in self._candidates(game, agent):
            weights = self._known[role].reading(game.observation_codecs[agent])
            if weights is not None and weights.policy_spec.agents[role] == wanted:
                return weights, role
        return None


def _group_of(game: GameSpec, agent: str) -> tuple[str, ...]:
    return next(members for members in game.groups.values() if agent in members)


class PolicyPlayer(Opponent):
    """Plays one seat with a policy, as its agent `role`, and keeps a memory for each copy.

    Attributes:
        decided: If it has moved since `inspect`: in which copies, and each `Decision` field there.
    """

    def __init__(self, seat: Seat, policy: Policy, role: str, greedy: bool) -> None:
        super().__init__(seat)
        self.policy, self._spec = policy, policy.policy_spec
        self._mode: Mode = "greedy" if greedy else "sample"
        self._codec = seat.game.action_codecs[seat.agent]
        self._builder = InputBuilder(policy, [role], seat.size)
        self._inspector, self._inspected = Inspector(policy, role, seat.size), False
        self.decided: tuple[np.ndarray, Columns] | None = None

    def inspect(self, states: States | None, afresh: bool = False) -> None:
        """Have it look into its next move. A critic with a memory needs this before every step.

        `afresh` says that all the copies have begun new episodes since the last time.
        """
        self._inspector.before_step(states, afresh)
        self._inspected, self.decided = True, None

    def reset(self, rows: np.ndarray) -> None:
        self._builder.forget(rows)

    def act(self, turn: Turn) -> np.ndarray:
        inputs = self._inputs(turn)
        result = self.policy.act(inputs, self._mode, self.seat.rng)
        if self._inspected:
            found = self._inspector.look(inputs, result, turn.rows)
            self.decided = turn.rows, self._inspector.for_game(found, self._codec)
        self._builder.remember(turn.rows, result)
        return self._spec.to_game(result["action"], self._codec)

    def overrule(self, rows: np.ndarray, actions: np.ndarray) -> None:
        self._builder.remember(rows, {"action": self._spec.from_game(actions, self._codec)})

    @torch.inference_mode()
    def probabilities(self, turn: Turn) -> np.ndarray | None:
        policy, spec, options = self.policy, self.policy.policy_spec, turn.legal.shape[1]
        if policy.memory_size or spec.joint or len(spec.choices) != 1 or spec.continuous_size:
            return None
        if self._mode == "greedy" or spec.head == "q":
            return np.eye(options)[self.act(turn)]
        inputs = policy.normalize(policy.tensors(self._inputs(turn)))
        outputs = policy.action_head(policy.actor_features(inputs)[0])
        distribution = policy.distribution(outputs, inputs.get("legal"))
        assert isinstance(distribution, Categorical)
        return distribution.probabilities()[:, :options].double().numpy()

    def _inputs(self, turn: Turn) -> Columns:
        inputs, present = self._builder.blank(len(turn.rows)), np.ones(len(turn.rows), bool)
        self._builder.write(inputs, [turn.observations], [turn.legal], present, turn.rows)
        if "previous" in inputs:
            inputs["previous"][:, -1] = turn.rewards
        return inputs


class JointPolicyPlayer(PolicyPlayer):
    """Plays one seat with a policy whose agents talk, which it runs on all whom it hears.

    Those are the agents that it was trained as, whoever plays them now, and any others of `roles`
    that it plays itself. A transformer chooses for all of them at once, and each of its seats
    takes its part of that choice. So it never learns what another player is about to do.
    """

    def __init__(
        self, seat: Seat, weights: Weights, roles: Mapping[str, str], greedy: bool
    ) -> None:
        """`roles` says as which of its own agents it would play each of the game's."""
        super().__init__(seat, weights.build(), roles[seat.agent], greedy)
        self._builder = InputBuilder(self.policy, list(roles.values()), seat.size)
        self._columns = np.array([seat.game.agents.index(agent) for agent in roles])
        self._column = seat.game.agents.index(seat.agent)
        self._trained = np.array([agent == role for agent, role in roles.items()])
        self._name = f"{weights.digest} {self._mode}"
        self._table: Table | None = None

    def join(self, table: Table, playing: np.ndarray) -> None:
        """Show it the other agents. `playing` is as in `Table.join`."""
        self._table = table
        table.join(self, self._name, self._column, playing)

    def reset(self, rows: np.ndarray) -> None:
        self._builder.forget(self._lanes(rows).ravel())

    def act(self, turn: Turn) -> np.ndarray:
        table = self._table
        if table is None:
            raise UserError(
                f"The policy of {self.seat.agent} hears its teammates, and cannot act alone. "
                "Use checkpoint.joint_player(), and give it every agent's observation."
            )
        shape, spec = table.env.acting.shape, self._spec
        plan: tuple[Columns, np.ndarray] = {}, np.zeros(shape, bool)
        if spec.transformer is not None:
            plan = table.plans.setdefault(self._name, plan)
        planned, chosen = plan
        due = ~chosen[turn.rows, self._column]
        rows, rewards = turn.rows[due], turn.rewards[due]
        heard = table.seats_of(self._name)[rows][:, self._columns] | self._trained
        for company in np.unique(heard, axis=0):
            alike = (heard == company).all(axis=1)
            places = np.ix_(rows[alike], self._columns[company])
            for name, made in self._choose(table.env, rows[alike], rewards[alike], company).items():
                blank = np.zeros((*shape, *made.shape[2:]), made.dtype)
                planned.setdefault(name, blank)[places] = made
            chosen[places] = True
        own = {name: column[turn.rows, self._column] for name, column in planned.items()}
        actions = own.pop("action")
        if self._inspected:
            self.decided = turn.rows, self._inspector.for_game(own, self._codec)
        return spec.to_game(actions, self._codec)

    def _lanes(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, None] * len(self._columns) + np.arange(len(self._columns))

    def _choose(
        self, env: Any, rows: np.ndarray, rewards: np.ndarray, company: np.ndarray
    ) -> Columns:
        """The "action", and whatever is inspected, each [K, agents in the company, ...]."""
        lanes = self._lanes(rows).ravel()
        inputs, present = self._builder.blank(len(lanes)), env.acting[rows][:, self._columns]
        seen, legal = (
            [one[column][rows] for column in self._columns] for one in (env.observations, env.legal)
        )
        self._builder.write(inputs, seen, legal, present.ravel(), lanes)
        if "previous" in inputs:
            inputs["previous"][:, -1] = rewards.repeat(len(self._columns))
        kept = np.tile(company, len(rows))
        inputs = {name: column[kept] for name, column in inputs.items()}
        inputs["present"] = present[:, company]
        result = self.policy.act(inputs, self._mode, self.seat.rng)
        made = {"action": result["action"]}
        if self._inspected:
            made |= self._inspector.look(inputs, result, rows.repeat(company.sum()))
        self._builder.remember(lanes[kept], result)
        return {name: one.reshape(len(rows), -1, *one.shape[1:]) for name, one in made.items()}
