"""PettingZoo's 24 Atari games, on the real emulator."""

from functools import partial
from typing import Any

from marl_plugins.atari import cartridge, controls
from marl_plugins.atari.games import LONG_EPISODES, advice, each_alone, plugin, together
from marl_plugins.atari.settings import EntombedPreprocessing, OthelloPreprocessing


def _discs(env: Any) -> dict[str, float]:
    board = env.ale.getRAM()[:64].tolist()
    return {"score/first_0": board.count(255), "score/second_0": board.count(1)}


def _cartridge_as_board(preprocessing: Any, **kwargs: Any) -> Any:
    from marl_plugins.othello_board.controller import cartridge_as_board

    return cartridge_as_board(preprocessing, **kwargs)


def _othello(preprocessing: OthelloPreprocessing, **kwargs: Any) -> Any:
    cartridge.require_emulator()
    from marl_plugins.atari.othello_cells import Othello

    return Othello("othello", preprocessing, **kwargs)


def _entombed(preprocessing: EntombedPreprocessing, **kwargs: Any) -> Any:
    cartridge.require_emulator()
    from marl_plugins.atari.entombed import Entombed

    return Entombed("entombed_cooperative", preprocessing, **kwargs)


# Contests of two sides.
basketball_pong = plugin("basketball_pong", **LONG_EPISODES)
boxing = plugin("boxing")
combat_plane = plugin("combat_plane")
combat_tank = plugin("combat_tank")
double_dunk = plugin("double_dunk", **LONG_EPISODES)
entombed_competitive = plugin("entombed_competitive")
flag_capture = plugin("flag_capture", **LONG_EPISODES)
foozpong = plugin("foozpong")
ice_hockey = plugin("ice_hockey", **LONG_EPISODES)
maze_craze = plugin("maze_craze")
othello = plugin(
    "othello",
    make=_othello,
    preprocessing=OthelloPreprocessing,
    metrics=_discs,
    controllers={"othello_board": _cartridge_as_board},
    advice=partial(
        advice,
        "experiment=othello_pixels learns it from the screen, with a teacher, and "
        "experiment=othello on a board, whose policy plays the cartridge too.",
    ),
    **LONG_EPISODES,
)
pong = plugin("pong")
quadrapong = plugin("quadrapong", **LONG_EPISODES)
space_war = plugin("space_war", **LONG_EPISODES)
surround = plugin("surround")
tennis = plugin("tennis", **LONG_EPISODES)
video_checkers = plugin("video_checkers", **LONG_EPISODES)
volleyball_pong = plugin("volleyball_pong")

# The last of four wins.
warlords = plugin("warlords", teams=each_alone)

# Each plays for its own score, and can help or hinder the other.
joust = plugin("joust", has_winner=False)
mario_bros = plugin("mario_bros", has_winner=False)
space_invaders = plugin("space_invaders", has_winner=False)
wizard_of_wor = plugin("wizard_of_wor", has_winner=False)

entombed_cooperative = plugin(
    "entombed_cooperative",
    make=_entombed,
    preprocessing=EntombedPreprocessing,
    teams=together,
    has_winner=False,
    metrics=lambda env: {"frames": env.frames},
    keys=lambda **_: controls.four_way_keys(),
    advice=partial(
        advice,
        "experiment=entombed_cooperative learns it from RAM, and "
        "experiment=entombed_pixels from the screen, with that policy as its teacher.",
    ),
)
