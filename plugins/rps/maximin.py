"""The work of `marl rps solve`."""

from typing import Any

import numpy as np

from marl import solve_zero_sum
from marl_plugins.rps.rules import outcomes, throw_count, throw_names
from marl_plugins.rps.settings import SolveSettings


def payoffs(a: float, count: int) -> np.ndarray:
    """[my throw, their throw]."""
    return np.array([0, 1, a])[outcomes(count).astype(int) + 1]


def solve(settings: SolveSettings) -> dict[str, Any]:
    count = throw_count("num_actions", settings.num_actions)
    table = payoffs(settings.a, count)
    # Maximin play assumes a rival who only wants us to lose, which is a zero-sum game.
    found = solve_zero_sum(table)
    # The real rival wants its own payoff, so being an equilibrium is a separate matter.
    replies = table @ found.row
    gain = max(float(replies.max() - found.row @ replies), 0.0)
    return {
        "a": settings.a,
        "throws": throw_names(count),
        "strategy": found.row.tolist(),
        "value": found.value,
        "gap": found.gap,
        # The least of `secures` and the most of `concedes` bound the value, and differ by the gap.
        "certificate": {
            "secures": (found.row @ table).tolist(),
            "rival": found.column.tolist(),
            "concedes": (table @ found.column).tolist(),
        },
        "best_reply_to_itself": bool(gain <= 1e-6 * table.max()),
        "best_reply_gain": gain,
    }
