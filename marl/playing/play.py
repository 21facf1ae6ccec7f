"""`marl play`: seats a person, runs the terminal or the window, and gives the result."""

import contextlib
import secrets
from typing import Any

from marl import host
from marl.envs.game import Game
from marl.envs.game_code import GameCode
from marl.errors import UserError
from marl.playing.seats import take_seat
from marl.playing.session import HumanSession
from marl.playing.settings import PlaySettings
from marl.playing.terminal import play_in_terminal


def play(settings: PlaySettings) -> dict[str, Any]:
    # One move at a time is too little work to share.
    host.use_threads(1)
    match, agent = take_seat(settings)
    seed = secrets.randbits(31) if settings.seed is None else settings.seed
    mode = _render_mode(match.game, settings.ui)
    with contextlib.ExitStack() as stack:
        session = stack.enter_context(contextlib.closing(HumanSession(match, agent, seed, mode)))
        # However the person leaves, the games that they finished still count.
        stack.enter_context(contextlib.suppress(EOFError, KeyboardInterrupt))
        if mode == "rgb_array":
            from marl.playing.window import Window

            window = stack.enter_context(contextlib.closing(Window(session, settings.fps)))
            window.play(settings.episodes)
        else:
            play_in_terminal(session, settings.episodes)
    if session.live:
        print()
    if session.under_way:
        print(f"You left episode {len(session.finished) + 1} at: {session.score()}")
    return {
        "env": match.game.name,
        "seat": agent,
        "seed": seed,
        "players": session.players,
        "episodes": len(session.finished),
        "returns": {
            one: [float(episode.returns[0, column]) for episode in session.finished]
            for column, one in enumerate(session.spec.agents)
        },
        "outcomes": session.verdicts(),
        "unfinished": session.returns if session.under_way else None,
    }


def _render_mode(game: Game, ui: str) -> str | None:
    """The mode to make the env with: rgb_array for a window, and otherwise ansi if it has that."""
    env = game.make()
    with GameCode(game.name):
        modes = getattr(env, "metadata", {}).get("render_modes") or ()
        env.close()
    if ui == "window" and "rgb_array" not in modes:
        raise UserError(f"{game.name} draws no picture for a window. Leave out ui=window.")
    plugin = game.plugin
    textual = game.spec.turn_based or plugin.payoffs is not None or plugin.text is not None
    if ui == "window" or (ui == "auto" and "rgb_array" in modes and not textual):
        return "rgb_array"
    return "ansi" if "ansi" in modes else None
