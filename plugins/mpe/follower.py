"""Scripted players of simple_adversary: an adversary that guesses the goal, and a good agent."""

import numpy as np

from marl import Opponent, Range, Seat, Turn, UserError
from marl_plugins.mpe import arguments
from marl_plugins.mpe.entities import WithEntities
from marl_plugins.mpe.physics import DEFAULT_ACCELERATION, MOVES


class Walker(Opponent):
    """Goes to its `target` and stops there."""

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        env = arguments.make(seat.game.name, **seat.game.kwargs)
        self._view = env.views[seat.agent] if isinstance(env, WithEntities) else None
        self._env = env = env.unwrapped
        self._continuous, self._damping = env.continuous_actions, env.world.damping
        # How far a push of one step carries it in the end.
        self._stride = DEFAULT_ACCELERATION * env.world.dt**2 / env.world.damping
        # Where it would come to rest from all but its last push. The game shows no velocity.
        self._coast, self._push = np.zeros((2, seat.size), complex)

    def target(self, points: np.ndarray) -> np.ndarray:
        """[K] from the offsets [slots, K] that it observes."""
        raise NotImplementedError

    def reset(self, rows: np.ndarray) -> None:
        self._coast[rows] = self._push[rows] = 0

    def act(self, turn: Turn) -> np.ndarray:
        seen = self._view.vectors(turn.observations) if self._view else turn.observations
        points = seen[:, ::2].T + 1j * seen[:, 1::2].T
        coast = self._coast[turn.rows] + self._push[turn.rows] * self._stride
        wanted = (self.target(points) - coast) / self._stride
        if self._continuous:
            actions = (wanted[:, None] * MOVES.conj()).real.clip(0, 1).astype(np.float32)
        else:
            actions = np.abs(wanted[:, None] - MOVES).argmin(axis=1)
        self._coast[turn.rows] = coast * (1 - self._damping)
        self.overrule(turn.rows, actions)
        return actions

    def overrule(self, rows: np.ndarray, actions: np.ndarray) -> None:
        self._push[rows] = actions @ MOVES if self._continuous else MOVES[actions]


class Cover(Walker):
    """A good agent that ignores the goal, and goes to the landmark with its own number."""

    def __init__(self, seat: Seat) -> None:
        sight = [seat.game.kwargs.get(key) for key in ("num_landmark_neighbors", "radius")]
        if seat.game.name != "simple_adversary" or seat.agent == "adversary_0" or any(sight):
            raise UserError(
                "cover plays only a good agent of simple_adversary that sees every landmark. "
                "Use env=simple_adversary players.agent=cover."
            )
        super().__init__(seat)

    def target(self, points: np.ndarray) -> np.ndarray:
        # The adversary comes first among the agents, as the goal does among the offsets.
        return points[self.seat.game.agents.index(self.seat.agent)]


class Follower(Walker):
    """Leans towards whichever landmark has a good agent nearest, from its own observation alone.

    It heads for a weighted mean of the landmarks. Each weight falls in a straight line as the gap
    from that landmark to the nearest good agent grows, and `sharpness` is the slope. At 1, with two
    landmarks, it stands midway if both are covered and on the covered one if the other is ignored.
    """

    def __init__(self, seat: Seat, sharpness: float = 1.0) -> None:
        if (seat.game.name, seat.agent) != ("simple_adversary", "adversary_0"):
            raise UserError(
                "follower plays only the adversary of simple_adversary. "
                "Use env=simple_adversary players.adversary=follower."
            )
        if type(sharpness) not in (int, float):
            raise UserError(f"follower's sharpness must be a number, not {sharpness!r}.")
        Range(0, 1000).check("follower's sharpness", sharpness)
        super().__init__(seat)
        self._sharpness, env = sharpness, self._env
        limit = env.scenario.num_landmark_neighbors if env.scenario.knn_mode == "compact" else None
        self._landmark_slots = limit or len(env.world.landmarks)

    def target(self, points: np.ndarray) -> np.ndarray:
        # The offset of whatever is out of sight is zero.
        landmarks, agents = np.split(points, [self._landmark_slots])
        seen = landmarks != 0
        gaps = np.where(agents != 0, np.abs(landmarks[:, None] - agents), np.inf).min(axis=1)
        gaps[np.isinf(gaps)] = 0
        count = np.maximum(seen.sum(axis=0), 1)
        apart = np.abs(landmarks[:, None] - landmarks) * (seen[:, None] & seen)
        spacing = apart.sum(axis=(0, 1)) / np.maximum(count * (count - 1), 1)
        lead = (gaps * seen).sum(axis=0) / count - gaps
        weights = seen * (1 / count + self._sharpness * lead / np.maximum(spacing, 1e-6)).clip(0)
        # With no landmark in sight the target is where it stands.
        return (weights * landmarks).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-6)
