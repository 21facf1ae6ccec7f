"""PettingZoo's classic, butterfly and SISL games, as a table."""

import importlib
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from pettingzoo.utils import BaseWrapper, aec_to_parallel

from marl import EnvPlugin, Range, UserError, check_arguments, require_extra
from marl_plugins import table_views
from marl_plugins.in_a_row import CONNECT_FOUR, TICTACTOE, InARow, InARowTwin, RandomOpening

Mend = Callable[[Callable[..., Any], dict[str, Any]], Any]

# The modules, beyond marl's own dependencies, that a game imports.
NEEDS = {
    "chess": ("chess",),
    "hanabi": ("shimmy", "pyspiel"),
    **dict.fromkeys(("leduc_holdem", "texas_holdem", "texas_holdem_no_limit"), ("rlcard",)),
    "pistonball": ("pymunk",),
    "multiwalker": ("Box2D",),
}
# Arguments that count things. Upstream checks few of them, and allocates for most.
COUNTS = {
    "max_cycles": Range(1, 1_000_000),
    "screen_height": Range(100, 4000),
    "screen_scaling": Range(1, 40),
    "board_size": Range(2, 25),
    "num_players": Range(2, 22),
    "render_ratio": Range(1, 20),
    "n_pistons": Range(4, 200),
    "n_walkers": Range(1, 50),
    "terrain_length": Range(30, 10_000),
    **dict.fromkeys(("num_archers", "num_knights", "max_zombies", "max_arrows"), Range(0, 200)),
    **dict.fromkeys(("x_size", "y_size", "obs_range"), Range(1, 256)),
    **dict.fromkeys(("n_pursuers", "n_evaders", "spawn_delay"), Range(1, 1000)),
}


@dataclass(frozen=True)
class Pictures:
    """For observations that are pictures: shrink to a square, drop the colour, stack frames."""

    size: Annotated[int, Range(20, 512)] = 64
    """The side of the square that a picture is resized to."""
    grayscale: bool = True
    """One channel for each frame, and not three."""
    frame_stack: Annotated[int, Range(1, 16)] = 3
    """How many frames an agent sees, so that it can tell motion."""


@dataclass(frozen=True)
class Upstream:
    """Where a game is in PettingZoo.

    Attributes:
        module: Its first part is also the name of the extra that the game needs.
        signature: The class that lists its arguments, where `raw_env` only forwards them.
        mend: Makes the env from upstream's factory and all its arguments, avoiding a fault in it.
    """

    module: str
    signature: str
    mend: Mend | None

    def defaults(self) -> dict[str, Any]:
        parameters = inspect.signature(self._find(self.signature)).parameters
        return {name: one.default for name, one in parameters.items() if name != "randomizer"}

    def turn_based(self, **kwargs: Any) -> Any:
        known = self.defaults()
        types = {name: Annotated[int, bounds] for name, bounds in COUNTS.items()}
        checked = check_arguments(kwargs, known, types, owner=self.module.rpartition(".")[2])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered by casting")
            make = self._find("env")
            return self.mend(make, known | checked) if self.mend else make(**checked)

    def parallel(self, **kwargs: Any) -> Any:
        return aec_to_parallel(self.turn_based(**kwargs))

    def pictured(self, pictures: Pictures, /, **kwargs: Any) -> Any:
        require_extra("butterfly", "supersuit", needed_by=self.module.rpartition(".")[2])
        import supersuit

        env = self.turn_based(**kwargs)
        if len(env.observation_space(env.possible_agents[0]).shape or ()) != 3:
            return aec_to_parallel(env)
        env = supersuit.resize_v1(env, pictures.size, pictures.size, linear_interp=True)
        if pictures.grayscale:
            env = supersuit.color_reduction_v0(env, "full")
        # Frames are stacked last: on a turn-based env, only the mover's stack would be current.
        env = aec_to_parallel(env)
        stack = pictures.frame_stack
        return supersuit.frame_stack_v1(env, stack) if stack > 1 else env

    def _find(self, name: str) -> Any:
        extra, *_, game = self.module.split(".")
        require_extra(extra, *NEEDS.get(game, ()), needed_by=game)
        return getattr(importlib.import_module(f"pettingzoo.{self.module}"), name)


def _drawn(make: Callable[..., Any], settings: dict[str, Any]) -> Any:
    # With no render mode, these games never draw, and every observation is the same picture.
    return make(**settings | {"render_mode": settings["render_mode"] or "rgb_array"})


class _FreshZombieTimer(BaseWrapper):
    """Upstream's timer runs on through a reset, so that a seed would not decide an episode."""

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.unwrapped.zombie_spawn_interval.reset()
        super().reset(seed=seed, options=options)


def _defended(make: Callable[..., Any], settings: dict[str, Any]) -> Any:
    if not settings["num_archers"] + settings["num_knights"]:
        raise UserError("The game has no agents. Raise env.kwargs.num_archers or num_knights.")
    return _FreshZombieTimer(make(**settings))


def _uncrowded(make: Callable[..., Any], settings: dict[str, Any]) -> Any:
    # Pursuit starts each side on cells that do not touch, inside a window and off the central
    # block, and looks forever if there are none left. Random placement jams at about a third.
    width, height, window = settings["x_size"], settings["y_size"], settings["constraint_window"]
    Range(above=0, most=1).check("env.kwargs.constraint_window", window)
    # A config holds lists, and upstream takes only a tuple.
    block = tuple(settings["center_box_size"] or ()) or None
    across, down = block or (0.4 * width, 0.6 * height)
    width, height = int(width * window), int(height * window)
    room = int(width * height - min(width, across) * min(height, down)) // 4
    for side in "n_pursuers", "n_evaders":
        if settings[side] > room:
            raise UserError(
                f"This grid has room for {room} of a side, not {side}={settings[side]}. "
                "Lower that, or raise env.kwargs.x_size, y_size or constraint_window."
            )
    return make(**settings | {"center_box_size": block})


def _apart(agents: Sequence[str]) -> dict[str, list[str]]:
    return {agent: [agent] for agent in agents}


def _together(name: str) -> Callable[[Sequence[str]], Mapping[str, Sequence[str]]]:
    return lambda agents: {name: agents}


def _batch(envs: int, steps: int, total: int | None = None) -> dict[str, Any]:
    """Training defaults. A game that is slow, or has large observations, gets small batches."""
    families: dict[str, dict[str, float]] = {
        "ppo": {"num_envs": envs, "batch_env_steps": steps},
        "off_policy": {"num_envs": envs, "batch_env_steps": steps // 4},
    }
    if total is None:
        return {"algorithm": families}
    families["off_policy"] |= {"batch_size": 32, "lr": 5e-4}
    return {"algorithm": families, "stop": {"env_steps": total}}


def _game(
    module: str, signature: str = "raw_env", mend: Mend | None = None, **fields: Any
) -> EnvPlugin:
    upstream = Upstream(module, signature, mend)
    make: Callable[..., Any] = upstream.parallel
    if "preprocessing" in fields:
        make = upstream.pictured
    elif module.startswith("classic."):
        make = upstream.turn_based
    return EnvPlugin(make=make, arguments=upstream.defaults, seeded=True, **fields)


def _one_reward(plugin: EnvPlugin) -> EnvPlugin:
    """A game that pays one reward to its whole team, unless `shared_reward` is turned off."""
    shared = replace(plugin, defaults={**plugin.defaults, "env": {"reward": "team_mean"}})
    return replace(
        shared, for_kwargs=lambda **given: shared if given.get("shared_reward", True) else plugin
    )


def _in_a_row(rules: InARow, plugin: EnvPlugin) -> EnvPlugin:
    """With a twin, rules for search, and the argument `random_opening`."""
    upstream, arguments = plugin.make, plugin.arguments
    assert upstream is not None and arguments is not None

    def make(random_opening: int = 0, **kwargs: Any) -> Any:
        moves = rules.opening(random_opening)
        return RandomOpening(upstream(**kwargs), moves) if moves else upstream(**kwargs)

    return replace(
        plugin,
        make=make,
        arguments=lambda: dict(arguments()) | {"random_opening": 0},  # type: ignore[arg-type]
        twin=partial(InARowTwin, rules),
        symmetries=rules.symmetries,
        rules=lambda **_: rules,
    )


# Each player sees the board or the table from its own side, so one policy plays every seat.
_board = partial(
    _game, groups=_together("player"), teams=_apart, has_winner=True, perfect_information=True
)
# What counts in poker is chips and not hands won, so it names no winner.
_poker = partial(_game, teams=_apart, text=table_views.poker, defaults=_batch(32, 4096))
_picture = partial(_game, preprocessing=Pictures)
_BETS = ("call", "raise", "fold", "check")
_NO_LIMIT_BETS = ("fold", "check or call", "raise half the pot", "raise the pot", "all in")

chess = _board("classic.chess.chess", defaults=_batch(8, 1024, 200_000))
connect_four = _in_a_row(
    CONNECT_FOUR,
    _board(
        "classic.connect_four.connect_four",
        action_names=lambda **_: tuple(table_views.CONNECT_FOUR_COLUMNS),
        text=table_views.connect_four,
        board=table_views.connect_four_board,
        defaults=_batch(32, 4096),
    ),
)
go = _board("classic.go.go", defaults=_batch(8, 1024, 200_000))
tictactoe = _in_a_row(
    TICTACTOE,
    _board(
        "classic.tictactoe.tictactoe",
        action_names=lambda **_: tuple(table_views.TICTACTOE_SQUARES),
        text=table_views.tictactoe,
        board=table_views.tictactoe_board,
        defaults=_batch(64, 4096),
    ),
)
hanabi = _one_reward(
    _game("classic.hanabi.hanabi", teams=_together("player"), defaults=_batch(16, 2048))
)
leduc_holdem = _poker("classic.rlcard_envs.leduc_holdem", action_names=lambda **_: _BETS)
texas_holdem = _poker("classic.rlcard_envs.texas_holdem", action_names=lambda **_: _BETS)
texas_holdem_no_limit = _poker(
    "classic.rlcard_envs.texas_holdem_no_limit", action_names=lambda **_: _NO_LIMIT_BETS
)
cooperative_pong = _one_reward(
    _picture(
        "butterfly.cooperative_pong.cooperative_pong",
        "CooperativePong",
        _drawn,
        # Both paddles see the same screen, so a shared policy could not tell which it is.
        groups=_apart,
        teams=_together("team"),
        action_names=lambda **_: ("stay", "up", "down"),
        keys=lambda **_: {(): 0, ("up",): 1, ("down",): 2},
        defaults=_batch(4, 512, 100_000),
    )
)
knights_archers_zombies = _picture(
    "butterfly.knights_archers_zombies.knights_archers_zombies",
    mend=_defended,
    teams=_together("team"),
    defaults=_batch(8, 2048, 200_000),
)
pistonball = _one_reward(
    _picture(
        "butterfly.pistonball.pistonball",
        mend=_drawn,
        teams=_together("piston"),
        defaults=_batch(2, 128, 20_000),
    )
)
# Its state() raises once a walker has fallen.
multiwalker = _one_reward(
    _game(
        "sisl.multiwalker.multiwalker",
        "_env",
        teams=_together("walker"),
        use_state=False,
        defaults=_batch(8, 2048, 200_000),
    )
)
pursuit = _one_reward(
    _game(
        "sisl.pursuit.pursuit",
        "_env",
        _uncrowded,
        teams=_together("pursuer"),
        defaults=_batch(4, 512, 100_000),
    )
)
