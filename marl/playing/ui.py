"""Decides where a game is played: in the terminal, a window or a browser."""

import contextlib
import os
import sys
from collections.abc import Collection

from marl.envs.batched import BatchedEnv
from marl.envs.game import Game
from marl.envs.game_code import GameCode
from marl.errors import UserError


def choose_ui(game: Game, asked: str) -> tuple[str, str | None]:
    """The `ui`, never auto, and the render mode that it needs."""
    modes, plugin, ui = _render_modes(game), game.spec.source.plugin, asked
    pictured = "rgb_array" in modes
    # These show only what the person may know, which the game's picture need not do.
    own_view = any((plugin.payoffs, plugin.text, plugin.board))
    if asked == "window" and not pictured:
        raise UserError(f"{game.name} draws no picture for a window. Leave out ui=window.")
    if asked == "auto" and (game.spec.turn_based or own_view or not pictured):
        ui = "terminal"
    elif asked == "auto":
        ui = "window" if open_display() else "browser"
    if ui == "window" or (ui == "browser" and pictured and not own_view):
        return ui, "rgb_array"
    return ui, "ansi" if "ansi" in modes else None


def open_display() -> bool:
    """False if there is none."""
    import pygame

    asked = os.environ.get("SDL_VIDEODRIVER")
    desktop = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if asked or desktop:
        with contextlib.suppress(pygame.error):
            pygame.display.init()
            # If the display cannot be reached, SDL quietly picks a driver that shows nothing.
            if asked or pygame.display.get_driver() not in ("offscreen", "dummy"):
                return True
    pygame.display.quit()
    return False


def _render_modes(game: Game) -> Collection[str]:
    env = game.make_one()
    with GameCode(game.name), contextlib.closing(env):
        if isinstance(env, BatchedEnv):
            return () if type(env).render is BatchedEnv.render else ("rgb_array",)
        return getattr(env, "metadata", {}).get("render_modes") or ()
