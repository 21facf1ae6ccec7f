"""A scripted adversary for simple_adversary, which guesses the goal from the good agents' moves."""

import numpy as np

from marl import Opponent, Range, Seat, Turn, UserError
from marl_plugins.mpe import arguments
from marl_plugins.mpe.entities import WithEntities
from marl_plugins.mpe.physics import DEFAULT_ACCELERATION, MOVES


class Follower(Opponent):
    """Leans towards whichever landmark has a good agent nearest, from its own observation alone.

    It heads for a weighted mean of the landmarks. Each weight falls in a straight line as the gap
    from that landmark to the nearest good agent grows, and `sharpness` is the slope. At 1, with two
    landmarks, it stands midway if both are covered and on the covered one if the other is ignored.
    """

    def __init__(self, seat: Seat, sharpness: float = 1.0) -> None:
        super().__init__(seat)
        if (seat.game.name, seat.agent) != ("simple_adversary", "adversary_0"):
            raise UserError(
                "follower plays only the adversary of simple_adversary. "
                "Use env=simple_adversary players.adversary=follower."
            )
        if type(sharpness) not in (int, float):
            raise UserError(f"follower's sharpness must be a number, not {sharpness!r}.")
        Range(0, 1000).check("follower's sharpness", sharpness)
        self._sharpness = sharpness
        env = arguments.make(seat.game.name, **seat.game.kwargs)
        self._view = env.views[seat.agent] if isinstance(env, WithEntities) else None
        env = env.unwrapped
        limit = env.scenario.num_landmark_neighbors if env.scenario.knn_mode == "compact" else None
        self._landmark_slots = limit or len(env.world.landmarks)
        self._continuous, self._damping = env.continuous_actions, env.world.damping
        # How far a push of one step carries it in the end.
        self._stride = DEFAULT_ACCELERATION * env.world.dt**2 / env.world.damping
        # Where it would come to rest with no more pushes. The game does not show it its velocity.
        self._coast = np.zeros(seat.size, complex)

    def reset(self, rows: np.ndarray) -> None:
        self._coast[rows] = 0

    def act(self, turn: Turn) -> np.ndarray:
        seen = self._view.vectors(turn.observations) if self._view else turn.observations
        points = seen[:, ::2].T + 1j * seen[:, 1::2].T
        target = self._target(*np.split(points, [self._landmark_slots]))
        wanted = (target - self._coast[turn.rows]) / self._stride
        if self._continuous:
            actions = (wanted[:, None] * MOVES.conj()).real.clip(0, 1).astype(np.float32)
            pushes = actions @ MOVES
        else:
            actions = np.abs(wanted[:, None] - MOVES).argmin(axis=1)
            pushes = MOVES[actions]
        self._coast[turn.rows] *= 1 - self._damping
        self._coast[turn.rows] += pushes * self._stride
        return actions

    def _target(self, landmarks: np.ndarray, agents: np.ndarray) -> np.ndarray:
        """From offsets [slots, K], which are zero for whatever is out of sight."""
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
