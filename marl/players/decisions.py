"""What a policy thought as it moved, in the game's own units."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl.envs.actions import ActionCodec
from marl.models.bodies import Body
from marl.models.distributions import Categorical, Gaussian, Mixed
from marl.models.input_specs import state_input
from marl.models.inputs import Columns, global_state
from marl.models.policy import Policy
from marl.models.spec import PolicySpec

# From a policy to the global state of every copy as its critic reads it, or None if there is none.
States = Callable[[PolicySpec], np.ndarray | None]


@dataclass(frozen=True)
class Decision:
    """A player's last move. Whatever its policy does not have is None.

    Attributes:
        probabilities: Of each discrete option, with the parts of an action end to end. An illegal
            one has 0. They are the policy's also where it took the likeliest.
        value: The discounted return that it expects: its critic's value, or its best Q value. None
            if the critic needs more than the player was given, or if Q values are mixed in a team.
        q_values: Of each action, with minus infinity for an illegal one.
        mean, deviation: Of each continuous part of an action.
    """

    probabilities: np.ndarray | None = None
    value: float | None = None
    q_values: np.ndarray | None = None
    mean: np.ndarray | None = None
    deviation: np.ndarray | None = None


class Inspector:
    """Looks into the moves of one seat's policy, and carries its critic's memory along."""

    def __init__(self, policy: Policy, role: str, size: int) -> None:
        self._policy, self._spec = policy, policy.policy_spec
        self._place = list(self._spec.agents).index(role)
        self._state: np.ndarray | None = None
        self._team_memory = np.zeros((size, policy.team_memory_size), np.float32)

    def before_step(self, states: States | None, afresh: bool) -> None:
        """Call it for every step, as a team's critic remembers those in which the seat is empty."""
        if afresh:
            self._team_memory = np.zeros_like(self._team_memory)
        elif self._state is not None and self._team_memory.size:
            self._team_memory = self._policy.next_team_memory(self._state, self._team_memory)
        central = self._spec.critic in ("central", "team")
        self._state = states(self._spec) if states and central else None

    @torch.inference_mode()
    def look(self, arrays: Columns, result: Columns, copies: np.ndarray) -> Columns:
        """A `Decision`'s fields for the N moves that `Policy.act` has just made in those `copies`.

        The critic's next memory is written into `result`.
        """
        policy, spec = self._policy, self._spec
        given = arrays | {"action": result["action"]}
        if self._state is not None:
            given["state"] = self._state[copies]
        inputs = policy.normalize(policy.tensors(given))
        features = policy.actor_features(inputs)[0]
        found = self._of_actor(policy.logits(features, inputs), inputs.get("legal"))
        if spec.critic == "own" or self._state is not None:
            if spec.critic == "team":
                features = self._team_features(inputs, copies)
            elif isinstance(policy.critic, Body):
                features, memory = policy.critic_features(inputs)
                if memory is not None:
                    result["memory"][:, policy.critic.memory] = memory.numpy()
            found["value"] = policy.value_normalizer.restore(policy.value_head(features)[:, 0])
        return {name: column.numpy() for name, column in found.items()}

    def for_game(self, found: Mapping[str, np.ndarray], codec: ActionCodec) -> Columns:
        """What `look` found, for an agent's own actions and their bounds."""
        own = dict(found)
        for name in own.keys() & {"probabilities", "q_values"}:
            own[name] = own[name][:, : sum(codec.choices)]
        if "mean" in own:
            own["mean"] = self._spec.to_game(own["mean"], codec)[:, len(codec.choices) :]
        if "deviation" in own:
            own["deviation"] = own["deviation"] * self._spec.action_range(codec)[1]
        return own

    def _of_actor(self, outputs: Tensor, legal: Tensor | None) -> dict[str, Tensor]:
        policy, spec, found = self._policy, self._spec, {}
        if spec.head == "q":
            if policy.value_unit > 0:
                q = outputs * policy.value_unit
                found["q_values"] = q if legal is None else q.masked_fill(~legal, -math.inf)
                if spec.objective is not None and not spec.objective.mixed:
                    found["value"] = found["q_values"].amax(1)
            return found
        if spec.continuous_size:
            found["mean"] = policy.choose(outputs, legal, "greedy", np.random.default_rng(0))[0]
        if spec.choices or spec.head == "stochastic":
            whole = policy.distribution(outputs, legal)
            for part in (whole.discrete, whole.continuous) if isinstance(whole, Mixed) else [whole]:
                if isinstance(part, Categorical):
                    found["probabilities"] = part.probabilities()
                elif isinstance(part, Gaussian):
                    found["deviation"] = part.log_std.exp()
        return found

    def _team_features(self, inputs: dict[str, Tensor], copies: np.ndarray) -> Tensor:
        """It reads all its agents at once, and each one's part depends on no other's view."""
        count = len(self._spec.agents)
        team = {
            "observation": inputs["observation"].repeat_interleave(count, 0),
            "team_state": inputs["state"],
            "team_memory": torch.from_numpy(self._team_memory[copies]),
        }
        return self._policy.critic_features(team)[0][self._place :: count]


def states_of(env: Any, has_state: bool = True) -> States:
    """For one step of a `BatchedEnv`. A game that has been changed may fit no critic."""
    read: dict[Any, np.ndarray | None] = {}

    def state(spec: PolicySpec) -> np.ndarray | None:
        source, wanted = spec.state_source, spec.state
        assert wanted is not None
        if (key := (source, wanted)) not in read:
            found, here = state_input(env.spec, source == "rows", spec.model)
            read[key] = None
            if (found, here.shape) == (source, wanted.shape) and (has_state or source != "state"):
                # Not checked for NaN, which a copy may hold once its episode is over.
                whole = env.state() if source == "state" else global_state(env, spec)
                read[key] = whole.astype(wanted.dtype)
        return read[key]

    return state
