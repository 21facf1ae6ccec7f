"""Plays one learning policy's seats, and records its moves as a rollout."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from marl.envs.actions import allows_a_move
from marl.envs.opponent import Turn
from marl.models.exploring import explorer
from marl.models.inputs import InputBuilder
from marl.models.policy import Policy
from marl.rollouts.info_sums import InfoSums
from marl.rollouts.rollout import Columns, Rollout
from marl.rollouts.stepper import GameStepper
from marl.rollouts.team_rewards import TeamRewards

# From an agent, the copies in which it has just chosen, and whether that is its first move, to a
# teacher's label [K, width] for each.
Advisor = Callable[[str, np.ndarray, np.ndarray], np.ndarray]


class Chooser(Protocol):
    """Chooses the learners' moves in training, in place of their policies.

    `columns` has the shape of each float32 array that it adds for a move to `Rollout.agent_inputs`.
    """

    columns: Mapping[str, tuple[int, ...]]

    def __call__(self, turns: Mapping[str, Turn]) -> Columns:
        """An "action" [N, action_size] and its `columns`, for some agents' turns in their order."""


class RolloutBuffer:
    """The columns of one policy's rollout, filled step by step.

    A lane is one agent in one copy of the game, and columns are [step, lane] until `finish`. A move
    stays open, collecting reward, until its agent next has the turn or leaves the game.
    """

    def __init__(
        self,
        stepper: GameStepper,
        policy: Policy,
        advise: Advisor | None = None,
        chooser: Chooser | None = None,
    ) -> None:
        self._chooser = chooser
        self._stepper, self._env, self._advise = stepper, stepper.env, advise
        self._policy, self._spec = policy, policy.policy_spec
        self._agents = list(self._spec.agents)
        self._seats = [self._env.spec.agents.index(agent) for agent in self._agents]
        self._builder = InputBuilder(policy, self._agents, self._env.size)
        self._lanes = lanes = self._builder.lanes
        self._open = np.full(lanes, -1)
        self._credit, self._infos = np.zeros(lanes), InfoSums(self._env, self._seats)
        self._fresh = np.ones(lanes, bool)
        self._team_memory = np.zeros((self._env.size, policy.team_memory_size), np.float32)
        self._carried: Columns = {}
        self._step = 0

    def begin(self, steps: int, states: np.ndarray | None) -> None:
        """Start a rollout of `steps` env steps. `states` [T, B, ...] is filled by the caller."""
        self._step = int(self._env.spec.turn_based)
        self._explore = explorer(self._policy, self._lanes)
        shape, spec = (self._step + steps + 1, self._lanes), self._spec
        self._inputs = self._blank(*shape)
        self._states = states
        self._team = {} if states is None or "state" in self._inputs else {"state": states}
        if self._team_memory.size:
            self._team["team_memory"] = np.zeros((shape[0], *self._team_memory.shape), np.float32)
        action_type = np.float32 if spec.continuous_size else np.int64
        self._moves: Columns = {
            "actions": np.zeros((*shape, spec.action_size), action_type),
            "log_probs": np.zeros(shape, np.float32),
            "first": np.zeros(shape, bool),
            "observed": np.zeros(shape, bool),
        }
        flags = ("ended", "acted", "terminated", "inherits")
        self._outcomes: Columns = {name: np.zeros(shape, bool) for name in flags} | {
            "rewards": np.zeros(shape, np.float32),
            "next_step": np.zeros(shape, np.int32),
            "final": np.full(shape, -1, np.int32),
        }
        self._finals = [self._blank(0) | {name: c[0, :0] for name, c in self._team.items()}]
        self._final_count = 0
        self._infos.begin(shape)
        if self._step and "memory" in self._inputs:
            self._inputs["memory"][0] = self._builder.memory
        waiting = np.flatnonzero(self._open >= 0)
        for name, values in self._carried.items():
            (self._inputs | self._moves)[name][0, waiting] = values[waiting]
        self._open[waiting] = 0

    def observe(self) -> None:
        """Record what the agents see now, which closes the last move of each one on turn."""
        step = self._step
        on_turn = self._own(self._env.acting & self._stepper.learning)
        state = None if self._states is None else self._states[step]
        self._write({name: column[step] for name, column in self._inputs.items()}, on_turn, state)
        if self._team_memory.size:
            self._team["team_memory"][step] = self._team_memory
        self._moves["observed"][step] = on_turn
        self._on_turn = np.flatnonzero(on_turn)
        self._close(np.flatnonzero(on_turn & (self._open >= 0)), next_step=step)

    def act(self, rng: np.random.Generator) -> None:
        """Choose the moves of the agents on turn, in one forward pass."""
        step, policy, count = self._step, self._policy, len(self._seats)
        self._step += 1
        if self._team_memory.size:
            self._team_memory = policy.next_team_memory(
                self._team["state"][step], self._team_memory
            )
        if not len(self._on_turn):
            return
        lanes: Any = slice(None) if len(self._on_turn) == self._lanes else self._on_turn
        # A joint policy is given whole steps, absent agents and all.
        given = slice(None) if self._spec.joint else lanes
        inputs = {name: c[step, given] for name, c in self._inputs.items() if name != "state"}
        if policy.memory_size and self._spec.critic == "central" and self._states is not None:
            # Only a critic's memory needs the state before the update.
            inputs["state"] = self._states[step, np.arange(self._lanes)[given] // count]
        result = self._choose(self._chooser, step) if self._chooser else self._explore(inputs, rng)
        if self._spec.joint:
            result = {name: values[lanes] for name, values in result.items()}
        if (played := self._env.played) is not None:
            # Nothing says how likely a recorded move was.
            result = {**result, "action": self._recorded(played)[lanes], "log_prob": np.zeros(())}
        self._moves["actions"][step, lanes] = result["action"]
        self._moves["log_probs"][step, lanes] = result.get("log_prob", 0)
        self._moves["first"][step, lanes] = self._fresh[lanes]
        self._open[lanes], self._credit[lanes], self._fresh[lanes] = step, 0, False
        self._builder.remember(lanes, result)
        codecs = self._env.spec.action_codecs
        for index, (agent, seat) in enumerate(zip(self._agents, self._seats, strict=True)):
            own = self._moves["actions"][step, index::count]
            self._stepper.actions[seat][...] = self._spec.to_game(own, codecs[agent])
        if self._advise is not None:
            self._label(self._advise, step)

    def settle(self, rewards: np.ndarray, teams: TeamRewards, state: np.ndarray | None) -> None:
        """After a step and before any reset: credit its rewards, and close the lives that ended.

        `state` is needed only if an agent was truncated.
        """
        env = self._env
        self._credit += self._own(rewards)
        self._infos.add(self._open >= 0)
        if self._spec.previous_size:
            self._builder.reward(slice(None), self._own(env.rewards) * ~self._fresh)
        left = env.terminated | env.truncated | env.done[:, None]
        if not left.any():
            return
        self._outcomes["ended"][self._step - 1] = env.done.repeat(len(self._seats))
        truncated = env.truncated & ~env.terminated
        cut_short = self._own(truncated) & (self._open >= 0)
        gone = self._own(left | ~env.alive) & ~cut_short & (self._open >= 0)
        if env.spec.turn_based:
            # The last move of one who leaves a sharing team stays open until the team is gone.
            gone &= ~self._own(teams.survived(env.alive & ~env.done[:, None]))
            self._close(np.flatnonzero(gone), terminated=True)
        elif len(lanes := np.flatnonzero(gone)):
            inherits = self._own(teams.survived(env.alive & ~env.done[:, None] | truncated))
            self._close(lanes, terminated=True, inherits=inherits[lanes])
        if cut_short.any():
            self._keep_finals(cut_short, state)
        self._forget(self._own(left), env.done)

    def abandon(self, rows: np.ndarray) -> None:
        """Between rollouts: these copies start again, and their open moves are dropped."""
        lanes = np.isin(np.arange(self._lanes) // len(self._seats), rows)
        self._open[lanes] = -1
        self._infos.abandon(lanes)
        self._forget(lanes, rows)

    def finish(self) -> Rollout:
        """End the rollout, after a last `observe`. Moves that are still open go to the next."""
        count, lanes = len(self._seats), np.arange(self._lanes)
        self._carried = {}
        if (self._open >= 0).any():
            columns = (self._inputs | self._moves).items()
            self._carried = {name: column[self._open, lanes] for name, column in columns}
        grid = (self._step + 1, self._env.size, count)

        def by_agent(columns: Mapping[str, np.ndarray]) -> Columns:
            return {name: c.reshape(*grid, *c.shape[2:]) for name, c in columns.items()}

        def finals(names: Mapping[str, np.ndarray]) -> Columns:
            return {name: np.concatenate([one[name] for one in self._finals]) for name in names}

        return Rollout(
            agent_inputs=by_agent(self._inputs),
            team_inputs=self._team,
            agent_finals=finals(self._inputs),
            team_finals=finals(self._team),
            infos=by_agent(self._infos.columns),
            **by_agent(self._moves | self._outcomes),
        )

    def _own(self, by_agent: np.ndarray) -> np.ndarray:
        """[B, A] as lanes."""
        return by_agent.take(self._seats, axis=1).ravel()

    def _recorded(self, played: Sequence[np.ndarray]) -> np.ndarray:
        """[lanes, action_size]: a playback's actions, as the policy would give them."""
        codecs = list(self._env.spec.action_codecs.values())
        own = [self._spec.from_game(played[seat], codecs[seat]) for seat in self._seats]
        return np.stack(own, axis=1).reshape(self._lanes, -1)

    def _close(self, lanes: np.ndarray, **outcome: object) -> None:
        cells = self._open[lanes] * self._lanes + lanes
        self._infos.close(lanes, cells)
        for name, value in {"acted": True, "rewards": self._credit[lanes], **outcome}.items():
            self._outcomes[name].ravel()[cells] = value
        self._open[lanes] = -1

    def _forget(self, lanes: np.ndarray, rows: np.ndarray) -> None:
        self._fresh[lanes] = True
        self._builder.forget(lanes)
        self._team_memory[rows] = 0

    def _keep_finals(self, cut_short: np.ndarray, state: np.ndarray | None) -> None:
        """Keep what all the agents see in each copy where one was truncated."""
        env, count = self._env, len(self._seats)
        rows = cut_short.reshape(-1, count).any(1)
        kept, last = rows.repeat(count), self._blank(self._lanes)
        self._write(last, self._own((env.acting | env.truncated) & self._stepper.learning), state)
        lanes = np.flatnonzero(cut_short)
        if "legal" in last:
            # Many games allow nothing once an episode is over, but a target needs an action.
            stuck = lanes[~allows_a_move(last["legal"][lanes], self._spec.choices)]
            last["legal"][stuck] = self._inputs["legal"][self._open[stuck], stuck]
        team: dict[str, Any] = {"state": state, "team_memory": self._team_memory}
        self._finals.append(
            {name: column[kept] for name, column in last.items()}
            | {name: team[name][rows] for name in self._team}
        )
        self._close(lanes, final=self._final_count + kept.cumsum()[lanes] - 1)
        self._final_count += int(kept.sum())

    def _choose(self, chooser: Chooser, step: int) -> Columns:
        rows, places = np.divmod(self._on_turn, len(self._seats))
        turns = {
            self._agents[place]: self._stepper.turn(self._seats[place], rows[places == place])
            for place in np.unique(places)
        }
        order = places.argsort(kind="stable").argsort()
        result = {name: values[order] for name, values in chooser(turns).items()}
        for name in chooser.columns:
            self._inputs[name][step, self._on_turn] = result[name]
        return result

    def _label(self, advise: Advisor, step: int) -> None:
        count = len(self._seats)
        for index, agent in enumerate(self._agents):
            if len(lanes := self._on_turn[self._on_turn % count == index]):
                labels = advise(agent, lanes // count, self._moves["first"][step, lanes])
                self._inputs["teacher"][step, lanes] = labels

    def _blank(self, *shape: int) -> Columns:
        inputs = self._builder.blank(*shape)
        if (state := self._spec.state) is not None and self._env.spec.turn_based:
            # Moves that are carried into one step of the next rollout each had their own state.
            inputs["state"] = np.zeros((*shape, *state.shape), state.dtype)
        if self._advise is not None:
            width = self._spec.action_width
            inputs["teacher"] = np.zeros((*shape, width), np.float32)
        for name, own in self._chooser.columns.items() if self._chooser else ():
            inputs[name] = np.zeros((*shape, *own), np.float32)
        return inputs

    def _write(self, inputs: Columns, present: np.ndarray, state: np.ndarray | None) -> None:
        seen, legal = self._env.observations, self._env.legal
        seats = self._seats
        self._builder.write(inputs, [seen[s] for s in seats], [legal[s] for s in seats], present)
        if "state" in inputs and state is not None:
            inputs["state"][...] = state.repeat(len(seats), axis=0)
