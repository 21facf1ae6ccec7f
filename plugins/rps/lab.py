"""The work of `marl rps lab`: it answers the page with the code of the other commands."""

import contextlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import marl
from marl import HumanSession, PlaySettings, UserError
from marl_plugins.browser.server import Message, Server
from marl_plugins.browser.view import meters
from marl_plugins.rps.cycling import cycling
from marl_plugins.rps.flow import CORNERS
from marl_plugins.rps.maximin import payoffs
from marl_plugins.rps.response import Shift
from marl_plugins.rps.roshambo import THROWS, bot_names
from marl_plugins.rps.rules import whole_number
from marl_plugins.rps.settings import CycleSettings, LabSettings

PAGE = Path(__file__).with_name("page")
BUILT_IN = {
    "They model you": ("ensemble", "frequency_hunter", "response_hunter"),
    "Trained": ("trained:rps_adaptive", "trained:rps"),
    "Fixed habits": (
        *("uniform", "rock", "paper", "scissors", "human_mix"),
        *("cycle", "win_stay_lose_shift", "generated"),
    ),
}
# The page waits for each answer, so none may take long.
MOST_MATCHES, MOST_THROWS, MOST_ACTIONS = 1000, 200_000, 9
HISTORY = 12


def serve_lab(settings: LabSettings) -> dict[str, Any]:
    """Serves until Ctrl-C. The result has the person's score against each opponent, in turn."""
    with (
        contextlib.closing(Lab(settings)) as lab,
        contextlib.suppress(KeyboardInterrupt),
        Server(PAGE, settings.port) as server,
    ):
        while True:
            if (answer := lab.answer(server.receive())) is not None:
                server.send(answer)
    return {"matches": [match.score() for match in lab.matches if match.throws]}


class Match:
    """The person against one opponent.

    Attributes:
        throws: Of each round: the person's throw, the opponent's, and the person's reward.
    """

    def __init__(self, name: str, who: Any, settings: LabSettings) -> None:
        game = {"name": "rps", "kwargs": {"max_cycles": THROWS, "num_actions": 3}}
        seats, trust, seed = {"player_1": who}, settings.trust, settings.seed
        self.name, self.meters = name, list[Message]()
        self.throws: list[tuple[str, str, int]] = []
        self.session = HumanSession(PlaySettings(env=game, players=seats, trust=trust, seed=seed))
        self.session.start()

    def throw(self, action: np.ndarray) -> None:
        session, before = self.session, self.session.returns["player_0"]
        step = session.step(action)
        reward = round(session.returns["player_0"] - before)
        self.throws.append((step.moves["player_0"], step.moves["player_1"], reward))
        self.meters = meters(session, step.expected, action)

    def score(self) -> Message:
        rewards = [reward for *_, reward in self.throws]
        counts = {"wins": rewards.count(1), "ties": rewards.count(0), "losses": rewards.count(-1)}
        return {"opponent": self.name, **counts}

    def state(self) -> Message:
        recent = {"throws": self.throws[-HISTORY:], "meters": self.meters}
        return self.score() | recent | {"over": not self.session.live}


class Lab:
    """The page chooses players by name from a list, so it can open no file of its own choice."""

    def __init__(self, settings: LabSettings) -> None:
        self._settings = settings
        self._players: dict[str, Any] = {name: name for one in BUILT_IN.values() for name in one}
        self._groups: dict[str, Any] = {"Yours": [], **BUILT_IN}
        with contextlib.suppress(UserError):  # The bots are an extra.
            bots = {f"roshambo:{bot}": {"who": "roshambo", "bot": bot} for bot in bot_names()}
            self._players |= bots
            self._groups["RoShamBo bots"] = list(bots)
        for who in settings.players:
            # Seating one now refuses it before the page is served.
            with contextlib.closing(Match("", who, settings).session) as session:
                name = who if isinstance(who, str) else session.players["player_1"]
            while self._players.setdefault(name, who) != who:
                name += "'"
            self._groups["Yours"].append(name)
        first = [*self._groups["Yours"], "ensemble"][0]
        self.matches = [Match(first, self._players[first], settings)]

    def answer(self, question: Message) -> Message | None:
        """The `result` and any `notes`, or the `error` of a bad input."""
        methods: dict[str, Callable[[Message], Message]] = {
            "join": lambda _: {"groups": self._groups, "match": self.matches[-1].state()},
            "face": self._face,
            "throw": self._throw,
            "solve": _solve,
            "cycle": _cycle,
            "matchup": self._matchup,
        }
        if (name := str(question.get("do"))) not in methods:
            return None
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", UserWarning)
            try:
                result = methods[name](question)
            except UserError as error:
                return {"to": name, "error": str(error)}
        return {"to": name, "result": result, "notes": sorted({str(one.message) for one in said})}

    def close(self) -> None:
        self.matches[-1].session.close()

    def _player(self, name: object) -> Any:
        if str(name) not in self._players:
            raise UserError(f"There is no player {name}. Choose one from the list.")
        return self._players[str(name)]

    def _face(self, question: Message) -> Message:
        name = question.get("opponent")
        match = Match(str(name), self._player(name), self._settings)
        self.close()
        self.matches.append(match)
        return match.state()

    def _throw(self, question: Message) -> Message:
        match = self.matches[-1]
        if not match.session.live:
            raise UserError(f"A match lasts {THROWS:,} throws. Start a new one.")
        match.throw(np.array(whole_number("A throw", question.get("throw"), 0, 2)))
        return match.state()

    def _matchup(self, question: Message) -> Message:
        matches = whole_number("Matches", question.get("episodes"), 2, MOST_MATCHES)
        throws = whole_number("Throws a match", question.get("throws"), 1, THROWS)
        if matches * throws > MOST_THROWS:
            raise UserError(
                f"That is {matches * throws:,} throws, and the most here is {MOST_THROWS:,}. "
                "Lower either number, or use marl evaluate."
            )
        names = [question.get("first"), question.get("second")]
        found = marl.evaluate(
            env={"name": "rps", "kwargs": {"max_cycles": throws, "num_actions": 3}},
            players={f"player_{seat}": self._player(name) for seat, name in enumerate(names)},
            episodes=matches,
            seed=question.get("seed"),
            trust=self._settings.trust,
            reference=False,
        )
        first = found["agents"]["player_0"] | {"outcomes": found["outcomes"]["player_0"]}
        return first | {"names": names, "throws": throws}


def _solve(question: Message) -> Message:
    count = whole_number("Kinds of throw", question.get("throws"), 3, MOST_ACTIONS)
    found = marl.call("rps solve", a=question.get("a"), num_actions=count)
    return found | {"payoffs": payoffs(found["a"], count).tolist()}


def _cycle(question: Message) -> Message:
    win, tie, loss = (
        Shift(question.get(f"{result}.minus", 0), question.get(f"{result}.plus", 0))
        for result in ("win", "tie", "loss")
    )
    result, flow, record = cycling(CycleSettings(win, tie, loss))
    drawing = {name: getattr(flow, name).tolist() for name in ("points", "shares", "arrows")}
    # The page plays back the first of the populations that were measured.
    return result | drawing | {"corners": CORNERS.tolist(), "rounds": record.throws[:, 0].tolist()}
