"""The one interface through which games are played: many copies at once, as arrays."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from marl.envs.spec import GameSpec
from marl.errors import UserError


class NoTwin(Exception):
    """A twin does not implement these arguments. The reference env is used, with this reason."""


class BatchedEnv(ABC):
    """`size` copies of a game. Subclass it to write a game as arrays.

    A twin of a reference env is given its `spec`. A game that stands alone takes `(size, rng,
    **kwargs)`, and describes itself with `GameSpec.of`.

    `reset` and `step` write into the arrays below, and callers copy what they keep. B is `size`,
    and A counts `spec.agents`. All randomness comes from `rng`, which a caller may replace.

    Attributes:
        observations: For each agent, [B, *shape], encoded by `spec.observation_codecs` (Discrete is
            one-hot). Current where the agent is acting or was just truncated.
        legal: For each agent, bool [B, number of discrete options]. Current where `observations`
            are, since a Q-learner values the best legal action after a truncation.
        acting: Bool [B, A]. Whose actions the next `step` uses. Every living agent, unless the
            game is turn-based.
        alive: Bool [B, A]. Who has joined the episode and not yet left it.
        rewards: [B, A]. The game's raw rewards for the last step, acting or not.
        training_rewards: [B, A]. What is learned from: the same array, unless a subclass
            replaces it with clipped or shaped rewards.
        infos: [B, A] for each key that `env.info_columns` may name: the last step's values, acting
            or not. A move's value is their sum, as its reward is. NaN is a value that is missing.
        terminated, truncated: Bool [B, A]. True only in the step in which an agent leaves.
        done: Bool [B]. The episode is over. Stepping such a copy before its reset must not raise,
            and its arrays are then ignored.
        render_fps: The frame rate of its videos.
        played: Only in an `AlgorithmPlugin.playback`: for each agent, the recorded actions that
            the next `step` makes, whatever it is given.
    """

    render_fps: float = 10
    played: Sequence[np.ndarray] | None = None
    _training_rewards: np.ndarray | None = None

    def __init__(self, spec: GameSpec, size: int, rng: np.random.Generator) -> None:
        self.spec, self.size, self.rng = spec, size, rng
        self.observations = [
            np.zeros((size, *codec.shape), codec.dtype)
            for codec in spec.observation_codecs.values()
        ]
        self.legal = [
            np.ones((size, sum(codec.choices)), bool) for codec in spec.action_codecs.values()
        ]
        shape = (size, len(spec.agents))
        self.acting = np.ones(shape, bool)
        self.alive = np.ones(shape, bool)
        self.rewards = np.zeros(shape)
        self.infos: dict[str, np.ndarray] = {}
        self.terminated = np.zeros(shape, bool)
        self.truncated = np.zeros(shape, bool)
        self.done = np.zeros(size, bool)

    @property
    def training_rewards(self) -> np.ndarray:
        # Not an alias made once: that would stay at 0 for a game that assigns a new `rewards`.
        return self.rewards if self._training_rewards is None else self._training_rewards

    @training_rewards.setter
    def training_rewards(self, rewards: np.ndarray) -> None:
        self._training_rewards = None if rewards is self.rewards else rewards

    @abstractmethod
    def reset(self, rows: np.ndarray) -> None:
        """Start new episodes in the copies with these indices.

        Sets their `observations`, `legal`, `acting`, `alive` and `done`.
        """

    @abstractmethod
    def step(self, actions: Sequence[np.ndarray]) -> None:
        """Step every copy, given [B, *shape] for each agent as `spec.action_codecs` has it.

        Entries of agents that are not acting are arbitrary. Nothing resets by itself.
        """

    def state(self) -> np.ndarray:
        """The global state, float32 [B, spec.state_size]. Only called if that size is not 0."""
        raise NotImplementedError

    def metrics(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The game's own metrics, one value a row, for episodes that have just ended.

        An evaluation also asks for those that it cuts short. NaN is no value. An array of bools
        is a flag, which is false wherever it is not given.
        """
        return {}

    def render(self, row: int) -> np.ndarray | None:
        """A picture of one copy for video, uint8 [height, width, 3], or None if it draws none."""
        return None

    def teacher_observations(self, agent: str, rows: np.ndarray) -> np.ndarray:
        """The teacher's view in some copies, encoded. Only called if `spec.teacher_spaces`."""
        raise NotImplementedError

    def call(self, method: str, *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method of the game, and list what it gives: once here, or once for each env."""
        if not callable(found := getattr(self, method, None)):
            raise UserError(
                f"{type(self).__name__}, which plays {self.spec.name} as arrays, has no method "
                f"{method}. Add it there, or if that is a twin, set env.twin=false."
            )
        return [found(*args, **kwargs)]

    def imitate(self, row: int, env: Any) -> None:
        """Put one copy in the position of a freshly reset reference env, so both can be compared.

        It is called after `reset`. A game whose start is not random needs nothing here. Where the
        reference is itself a batch, `env` is that, and the start is in the same row.
        """
        return

    def close(self) -> None:
        """Free whatever the copies hold."""
        return
