"""`marl play`: seats a person, runs the terminal, the window or the page, and gives the result."""

import contextlib
from typing import Any

from marl import host, registry
from marl.playing.session import HumanSession
from marl.playing.settings import PlaySettings
from marl.playing.terminal import play_in_terminal, say


def play(settings: PlaySettings) -> dict[str, Any]:
    # One move at a time is too little work to share.
    host.use_threads(1)
    # However the person leaves, the games that they finished still count.
    leaving = contextlib.suppress(EOFError, KeyboardInterrupt)
    with contextlib.closing(HumanSession(settings)) as session, leaving:
        say(session.introduction())
        if session.ui == "terminal":
            play_in_terminal(session, settings.episodes)
        elif session.ui == "window":
            from marl.playing.window import Window

            with contextlib.closing(Window(session, settings.fps)) as window:
                window.play(settings.episodes)
        else:
            registry.load("ui", session.ui)(session, settings)
    if session.live:
        print()
    if session.under_way:
        print(f"You left episode {len(session.finished) + 1} at: {session.score()}")
    return {
        "env": session.game.name,
        "seat": session.agent,
        "seed": session.seed,
        "players": session.players,
        "episodes": len(session.finished),
        "returns": {
            one: [float(episode.returns[0, column]) for episode in session.finished]
            for column, one in enumerate(session.spec.agents)
        },
        "outcomes": session.verdicts(),
        "unfinished": session.returns if session.under_way else None,
    }
