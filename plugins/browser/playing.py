"""`marl play ui=browser`: runs the game's clock, and obeys the page."""

import contextlib
import time
from pathlib import Path
from typing import Any

import numpy as np

from marl import HumanSession, PlaySettings
from marl_plugins.browser.server import Message, Server
from marl_plugins.browser.view import View

PAGE = Path(__file__).with_name("page")
# Slow enough to see whose move was which.
TURNS_A_SECOND = 3
# A page that is this far behind is sent nothing until it catches up. The game goes on.
MOST_LAG_SECONDS = 0.5


def play_in_browser(session: HumanSession, settings: PlaySettings) -> None:
    """Returns after `settings.episodes`, or when the person leaves."""
    try:
        with Server(PAGE, settings.port) as server:
            Table(session, server, settings.fps).play(settings.episodes)
    finally:
        if session.finished:
            print(f"After {session.standing()}.")


class Table:
    """One session and its page.

    The phase is `playing`, `over` after an episode, or `closed`. A game in real time is also
    `ready` before it starts, and `paused` whenever the person looks away.
    """

    def __init__(self, session: HumanSession, server: Server, fps: float | None) -> None:
        self._session, self._server = session, server
        self._controls = session.controls[session.agent]
        self._real_time = session.pictured and session.hand.real_time
        self._view = View(session, self._real_time)
        self._fps = fps or (TURNS_A_SECOND if session.spec.turn_based else session.fps)
        self._phase, self._due = "ready", 0.0
        self._changed, self._unseen = True, 0

    def play(self, episodes: int | None) -> None:
        self._start()
        with contextlib.suppress(EOFError):
            while len(self._session.finished) != episodes:
                if self._changed and self._unseen < max(2, self._fps * MOST_LAG_SECONDS):
                    self._show()
                wait = self._due - time.monotonic() if self._ticking else 1.0
                if message := self._server.receive(wait):
                    self._obey(message)
                elif self._ticking:
                    self._tick()
        self._phase = "closed"
        self._show()

    @property
    def _ticking(self) -> bool:
        """Whether the clock makes the next step, and not a click."""
        return self._phase == "playing" and (self._real_time or not self._session.my_turn)

    def _show(self) -> None:
        self._server.send(self._view.state(self._phase))
        self._changed, self._unseen = False, self._unseen + 1

    def _obey(self, message: Message) -> None:
        hand = self._session.hand
        match message:
            case {"do": "seen"}:
                self._unseen -= 1
            case {"do": "join"}:
                self._changed, self._unseen = True, 0
                self._look_away()
            case {"do": "away"}:
                self._look_away()
            case {"do": "press", "key": str(key)} if key in hand.keys:
                self._go()
                hand.press(key)
            case {"do": "release", "key": str(key)}:
                hand.release(key)
            case {"do": "go"} if self._phase == "over":
                self._start()
            case {"do": "go"}:
                self._go()
            case {"do": "move", "action": action, "turn": turn}:
                self._move(action, turn)
            case {"do": "leave"}:
                raise EOFError

    def _start(self) -> None:
        self._session.start()
        self._view.clear()
        self._phase, self._changed = "ready" if self._real_time else "playing", True
        self._due = time.monotonic() + 1 / self._fps

    def _go(self) -> None:
        if self._phase in ("ready", "paused"):
            # Taps in the break are no moves.
            self._session.hand.action()
            self._phase, self._changed, self._due = "playing", True, time.monotonic()

    def _look_away(self) -> None:
        # A key that is let go elsewhere would be held for ever.
        for key in self._session.hand.keys:
            self._session.hand.release(key)
        if self._real_time and self._phase == "playing":
            self._phase, self._changed = "paused", True

    def _tick(self) -> None:
        # A step that is a little late shortens the next wait, which keeps the rate.
        self._due = max(self._due + 1 / self._fps, time.monotonic())
        session = self._session
        action = session.hand.action()
        if not session.my_turn:
            self._step(None)
        elif action is not None and self._controls.allows(action, session.legal):
            self._step(action)

    def _move(self, numbers: Any, turn: object) -> None:
        session = self._session
        # The second half of a double click is no answer to a move that the person has not seen.
        stale = session.spec.turn_based and turn != self._view.turn
        if stale or self._ticking or self._phase != "playing":
            return
        try:
            action = np.array(numbers, np.float32).reshape(self._controls.codec.shape)
        except (TypeError, ValueError, OverflowError):
            action = None
        if action is not None and self._controls.allows(action, session.legal):
            self._step(action)
            self._due = time.monotonic() + 1 / self._fps
        else:
            self._view.refused = self._changed = True

    def _step(self, action: np.ndarray | None) -> None:
        self._view.step(action)
        self._changed = True
        if not self._session.live:
            self._phase = "over"
