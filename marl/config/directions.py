"""Which way is better for each metric, and its range. All that ranks by a metric asks here."""

import math
import re
from collections.abc import Iterable
from typing import Literal

from marl.errors import UserError

Mode = Literal["max", "min"]
# The last line of a run's log has this, as 1, if its learning diverged.
DIVERGED = "diverged"

# An evaluation logs the same names under its own prefix.
_PREFIX = r"(evaluation/([^/]+/)?)?"
_KNOWN: dict[Mode, str] = {
    "max": r"score|(return|against|with)/.+|steps_per_second|competition/win_rate(/.+)?"
    r"|game/(team_return|win_rate|success_rate|(score|success|survivors)/[^/]+)",
    "min": r"exploitability|nash_conv|cut_short|seconds|game/distance/(agent|adversary)",
}


def direction(metric: str) -> Mode | None:
    """None for a metric that marl cannot judge: a game's, a callback's, or one like a length."""
    prefix = "(evaluation/)?" if metric.startswith("evaluation/game/") else _PREFIX
    found = (mode for mode, names in _KNOWN.items() if re.fullmatch(f"{prefix}({names})", metric))
    return next(found, None)


def mode_of(metric: str, given: Mode | None, key: str) -> Mode:
    """The mode that the user gave as `key`, or else the metric's own."""
    if mode := given or direction(metric):
        return mode
    raise UserError(
        f"It is not known whether a higher {metric} is better. Add {key}=max or {key}=min."
    )


def bounds(metric: str, values: Iterable[float]) -> tuple[float, float]:
    """What a metric's mean lies within. A game's is read as a rate if all `values` could be one."""
    if re.fullmatch(f"{_PREFIX}(game/.+|cut_short|competition/win_rate(/.+)?)", metric):
        return (0, 1) if all(0 <= value <= 1 for value in values) else (-math.inf, math.inf)
    never_negative = re.fullmatch(f"{_PREFIX}({_KNOWN['min']}|episode_length)", metric)
    return (0 if never_negative else -math.inf), math.inf


def sign(mode: Mode) -> int:
    """A value times this is higher where it is better."""
    return 1 if mode == "max" else -1
