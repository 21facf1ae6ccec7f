"""The fence around a game's own code."""

import traceback
from types import TracebackType

from marl.envs.batched import NoTwin
from marl.envs.global_random import GlobalRandom
from marl.errors import GameError, UserError

# Looking for global random draws is slow, so later calls are only sampled.
THOROUGH_CALLS = 12
THOROUGH_EVERY = 257


class GameCode:
    """A reusable context in which a game's code runs.

    Its global random draws are seeded, and an exception or an exit becomes a `GameError` that
    holds the traceback.
    """

    def __init__(self, name: str, seed: int = 0) -> None:
        self._name, self._calls = name, 0
        self.random = GlobalRandom(name, seed)

    def __enter__(self) -> None:
        self._calls += 1
        thorough = self._calls <= THOROUGH_CALLS or not self._calls % THOROUGH_EVERY
        self.random.start(thorough)

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        self.random.stop()
        if isinstance(error, UserError | GameError | NoTwin):
            return
        if isinstance(error, Exception | SystemExit):
            exited = isinstance(error, SystemExit) and f"called sys.exit({error.code!r})"
            text = "".join(traceback.format_exception(error))
            raise GameError(
                f"{text}The env {self._name} {exited or 'raised this error'}."
            ) from None


def game_code(name: str) -> GameCode:
    """A context for one call of a game's own code, such as `render()`."""
    return GameCode(name)
