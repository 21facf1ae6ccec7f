"""What the page shows of a session, as plain data. It holds only what the person may know."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from marl import HumanSession

MOST_PLAYERS, MOST_LINES = 8, 6


class View:
    """Steps a session, and remembers what there is to tell of it.

    Attributes:
        turn: Counts the steps, so that a click can say which position it was meant for.
        refused: The person's last answer was no legal move.
    """

    def __init__(self, session: HumanSession, real_time: bool) -> None:
        self._session, self._real_time = session, real_time
        self._controls = session.controls[session.agent]
        singles = self._controls.held_keys().items()
        self._keys = {action: held[0] for held, action in singles if len(held) == 1}
        self.turn = 0
        self.clear()

    def clear(self) -> None:
        """For a new episode."""
        self._told: list[str] = []
        self._untold: list[str] = []
        self._meters: list[dict[str, Any]] = []
        self.refused = False

    def step(self, action: np.ndarray | None) -> None:
        session = self._session
        step = session.step(action)
        self.turn, self.refused = self.turn + 1, False
        if self._real_time:
            return
        self._untold += filter(None, [session.told(step)])
        # A game that shows no board may be hiding a move until the person has answered it.
        if action is not None or not session.live or session.text() is not None or session.board():
            self._told, self._untold = (self._told + self._untold)[-MOST_LINES:], []
        if action is not None:
            self._meters = meters(session, step.expected, action)

    def state(self, phase: str) -> dict[str, Any]:
        session = self._session
        asking = phase == "playing" and session.my_turn and not self._real_time
        seats = [session.agent, *session.players][:MOST_PLAYERS]
        return {
            "game": session.game.name,
            "phase": phase,
            "turn": self.turn,
            "asking": asking,
            "refused": self.refused,
            "verdict": None if session.live else "".join(session.verdicts()[-1:]),
            "standing": session.standing() if session.finished else None,
            "seats": [
                {"agent": agent, "who": session.players.get(agent), "score": session.returns[agent]}
                for agent in seats
            ],
            "told": self._told,
            "meters": self._meters,
            **self._position(asking),
            **self._choices(asking),
        }

    def _position(self, asking: bool) -> dict[str, Any]:
        session = self._session
        if (board := session.board()) is not None:
            grids = {name: np.asarray(vars(board)[name]).tolist() for name in ("owners", "actions")}
            yours = board.pieces[session.spec.agents.index(session.agent)]
            return {"board": vars(board) | grids | {"pieces": list(board.pieces), "yours": yours}}
        if session.pictured:
            return {"picture": _png(session.picture())}
        if payoffs := session.payoffs():
            return {"payoffs": payoffs}
        text = session.text()
        return {"text": session.seen() if text is None and asking else text}

    def _choices(self, asking: bool) -> dict[str, Any]:
        session, controls = self._session, self._controls
        if self._real_time:
            does = {key: controls.names[action] for action, key in self._keys.items()}
            return {"keys": [{"key": k, "name": does.get(k)} for k in sorted(session.hand.keys)]}
        if controls.codec.shape:
            low, high = controls.bounds()
            return {"numbers": f"Type {controls.codec.shape[0]} numbers, from {low} to {high}."}
        if not asking:
            return {}
        names, legal = session.move_names, np.flatnonzero(session.legal).tolist()
        return {"moves": [{"action": n, "name": names[n], "key": self._keys.get(n)} for n in legal]}


def meters(
    session: HumanSession, expected: dict[str, np.ndarray], action: np.ndarray
) -> list[dict[str, Any]]:
    """What each opponent expected of the move that the person has just made."""
    names = session.controls[session.agent].names
    return [
        {"agent": agent, "names": names, "chances": chances.tolist(), "played": action.tolist()}
        for agent, chances in expected.items()
    ]


def _png(picture: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "png", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
