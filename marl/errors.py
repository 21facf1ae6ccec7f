"""What marl says when something is wrong, or worth knowing."""

import difflib
import re
import warnings
from collections.abc import Iterable

from marl.references import concealed


class _Message(Exception):
    """An error that is shown and stored as its text, in which no secret may stand."""

    def __init__(self, *parts: object) -> None:
        super().__init__(*(concealed(part) if isinstance(part, str) else part for part in parts))


class UserError(_Message):
    """Bad input. The message names the cause and the fix, in a line or two."""


class DeadEnd(UserError):
    """A run's own settings do not fit its game, so resuming it would only end here again."""


class GameError(_Message):
    """A game's own code raised. The message holds its traceback, so it crosses processes."""


class Interrupted(KeyboardInterrupt):
    """Work was asked to stop, and saved first. The message says how to go on.

    Attributes:
        status: The exit status for it: 128 and the signal's number.
    """

    def __init__(self, message: str, status: int = 130) -> None:
        super().__init__(message)
        self.status = status


class Notice(UserWarning):
    """Something the user should know, though the work goes on."""


def notice(message: str) -> None:
    """Tell the user something. The command line prints each message once."""
    warnings.warn(concealed(message), Notice, stacklevel=2)


def unknown(kind: str, name: object, known: Iterable[object]) -> UserError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = sorted(map(str, known))
    folded = {other.lower(): other for other in names}
    # Upstream's games have a version at the end of their names, and marl's do not.
    wanted = re.sub(r"[_-]v\d+$", "", str(name).lower())
    nearest = difflib.get_close_matches(wanted, folded, n=1, cutoff=0.55)
    if nearest:
        fix = f"Did you mean '{folded[nearest[0]]}'?"
    elif not names:
        fix = "There are none to choose from."
    elif len(names) <= 16:
        fix = f"Choose from: {', '.join(names)}."
    else:
        fix = f"Choose from: {', '.join(names[:12])} and {len(names) - 12} more."
    return UserError(f"Unknown {kind} '{name}'. {fix}")
