"""The one place where a game's arrays become a policy's inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from marl.envs.batched import BatchedEnv
from marl.errors import UserError
from marl.models.policy import Policy
from marl.models.spec import PolicySpec

Columns = dict[str, np.ndarray]


def input_layout(policy: Policy) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape and the type of each input that the policy takes for one move."""
    spec = policy.policy_spec
    layout: dict[str, tuple[tuple[int, ...], str]] = {
        "observation": (spec.observation.shape, spec.observation.dtype),
        "present": (() if spec.joint else (0,), "bool"),
        "legal": ((sum(spec.choices),), "bool"),
        "memory": ((policy.memory_size,), "float32"),
        "previous": ((spec.previous_size,), "float32"),
    }
    return {name: (shape, dtype) for name, (shape, dtype) in layout.items() if 0 not in shape}


class InputBuilder:
    """Builds a policy's inputs for some of its agents in `size` copies of a game.

    It keeps their memories and previous actions. A lane is one agent in one copy, and the lanes of
    a copy lie side by side.
    """

    def __init__(self, policy: Policy, agents: Sequence[str], size: int) -> None:
        self._layout, self._spec, self._agents = input_layout(policy), policy.policy_spec, agents
        self.lanes = size * len(agents)
        self.memory = np.zeros((self.lanes, policy.memory_size), np.float32)
        self._previous = np.zeros((self.lanes, self._spec.previous_size), np.float32)

    def blank(self, *shape: int) -> Columns:
        """Zeroed inputs, with `shape` before each one's own."""
        return {key: np.zeros((*shape, *own), dtype) for key, (own, dtype) in self._layout.items()}

    def write(
        self,
        inputs: Columns,
        observations: Sequence[np.ndarray],
        legal: Sequence[np.ndarray],
        present: np.ndarray,
        lanes: Any = slice(None),
    ) -> None:
        """Fill blank inputs for the `lanes` of K copies, from each agent's [K, ...] arrays."""
        count = len(self._agents)
        for index, agent in enumerate(self._agents):
            own = slice(index, None, count)
            self._spec.write_observation(inputs["observation"][own], agent, observations[index])
            if "legal" in inputs:
                inputs["legal"][own, : legal[index].shape[1]] = legal[index]
        if "present" in inputs:
            inputs["present"][...] = present
            # What a game shows an absent agent is arbitrary, and may not even be finite.
            inputs["observation"][~present] = 0
        if "memory" in inputs:
            inputs["memory"][...] = self.memory[lanes]
        if "previous" in inputs:
            inputs["previous"][...] = self._previous[lanes]

    def remember(self, lanes: Any, result: Mapping[str, np.ndarray]) -> None:
        """Keep what `Policy.act` gave for some lanes."""
        if "memory" in result:
            self.memory[lanes] = result["memory"]
        if self._spec.previous_size:
            self._previous[lanes, :-1] = self._spec.encode_actions(result["action"])
            self._previous[lanes, -1] = 0

    def reward(self, lanes: Any, rewards: np.ndarray) -> None:
        """Add to the raw reward that some lanes have had since their last move."""
        if self._spec.previous_size:
            self._previous[lanes, -1] += rewards

    def forget(self, lanes: Any) -> None:
        """A life ends or begins in these lanes."""
        self.memory[lanes] = self._previous[lanes] = 0


def global_state(env: BatchedEnv, spec: PolicySpec) -> np.ndarray:
    """[B, ...]: the game's own state, or its observations, with zeros for absent agents."""
    assert spec.state is not None
    if spec.state_source == "state":
        state = env.state()
        if not np.isfinite(state).all():
            raise UserError(f"state() of {env.spec.name} holds NaN or infinity. Fix the game.")
        return state
    present = env.alive | env.truncated
    seen = [
        observations if here.all() else np.where(here, observations.T, 0).T
        for observations, here in zip(env.observations, present.T, strict=True)
    ]
    if spec.state_source == "channels":
        return np.concatenate(seen, axis=1 if spec.state.channels_first else -1)
    codecs = env.spec.observation_codecs.values()
    vectors = [
        observations.reshape(env.size, -1) * np.float32(codec.scale)
        for observations, codec in zip(seen, codecs, strict=True)
    ]
    if spec.state_source == "joined":
        return np.concatenate(vectors, axis=1)
    rows = np.zeros((env.size, *spec.state.shape), spec.state.dtype)
    for index, vector in enumerate(vectors):
        rows[:, index, : vector.shape[1]] = vector
    return rows
