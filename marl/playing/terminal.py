"""`marl play` in a terminal: shows the game as text, and reads typed moves."""

import shutil
import sys
import textwrap
from collections.abc import Callable

import numpy as np

from marl.playing import keyboard
from marl.playing.session import HumanSession, Step

QUIT = ("q", "quit")
METER_WIDTH = 20
METER_ROWS = 7
# With more moves than this, they are typed by name.
MOST_KEYS = 10


def play_in_terminal(session: HumanSession, episodes: int | None) -> None:
    """Returns after `episodes`, and raises EOFError if the person leaves before that."""
    controls = session.controls[session.agent]
    few = not controls.codec.shape and len(controls.names) <= MOST_KEYS
    keys = controls.single_keys() if few else []
    _show_payoffs(session)
    with keyboard.reader(bool(keys)) as read:
        while len(session.finished) != episodes:
            say(f"\nEpisode {len(session.finished) + 1}")
            _play_episode(session, lambda: _ask(session, keys, read))


def _play_episode(session: HumanSession, ask: Callable[[], np.ndarray]) -> None:
    session.start()
    untold: list[str] = []
    while session.live:
        action = None
        if session.my_turn:
            board = session.text()
            # A game that shows no board may be hiding a move until the person has answered it.
            if board is not None:
                say(*untold)
                untold.clear()
            say("", *filter(None, [session.seen() if board is None else board]))
            action = ask()
        before = dict(session.returns)
        step = session.step(action)
        if step.moves:
            untold.append(session.told(step))
        if action is not None or not session.live:
            say(*untold, *_meters(session, step))
            untold.clear()
        if session.live and (session.returns != before or not session.spec.turn_based):
            say(f"Score: {session.score()}")
    if (board := session.text()) is not None:
        say("", board)
    say(session.ending())


def _ask(session: HumanSession, keys: list[str], read: Callable[[], str]) -> np.ndarray:
    controls = session.controls[session.agent]
    codec, names = controls.codec, session.move_names
    if codec.shape:
        low, high = controls.bounds()
        say(f"Type {codec.shape[0]} numbers, from {low} to {high}.")
    else:
        legal = np.flatnonzero(session.legal)
        moves = [names[n] for n in legal]
        if keys:
            moves = sorted(
                keys[n] if keys[n] == names[n] else f"[{keys[n]}] {names[n]}" for n in legal
            )
        say(textwrap.fill(f"Moves: {'  '.join(moves)}", shutil.get_terminal_size().columns))
    while True:
        print("> ", end="", flush=True)
        answer = read()
        action = _numbers(answer) if codec.shape else _named(answer, keys, names)
        if action is not None and controls.allows(action, session.legal):
            return action
        if answer.lower() in QUIT:
            raise EOFError
        if answer:
            say("That is no legal move. Choose from those above, or q to leave.")


def _named(answer: str, keys: list[str], names: list[str]) -> np.ndarray | None:
    """A key, a name, or the start of only one name."""
    # In chess, bxc3 and Bxc3 are different moves.
    folded = [name.lower() for name in names]
    for words, word in ((keys, answer.lower()), (names, answer), (folded, answer.lower())):
        if word and word in words:
            return np.array(words.index(word))
    answer = answer.lower()
    begun = [index for index, name in enumerate(folded) if name.startswith(answer)]
    return np.array(begun[0]) if len(begun) == 1 and answer not in ("", *QUIT) else None


def _numbers(answer: str) -> np.ndarray | None:
    try:
        return np.array([float(word) for word in answer.replace(",", " ").split()], np.float32)
    except ValueError:
        return None


def _meters(session: HumanSession, step: Step) -> list[str]:
    names, lines = session.controls[session.agent].names, []
    full, empty = "█░" if "utf" in str(sys.stdout.encoding).lower() else "#."
    for agent, chances in step.expected.items():
        lines.append(f"{agent} expected you to play:")
        shown = sorted(np.argsort(-chances, kind="stable")[:METER_ROWS])
        width = max(len(names[n]) for n in shown)
        for n in shown:
            bar = (full * round(METER_WIDTH * chances[n])).ljust(METER_WIDTH, empty)
            mark = "  < you" if names[n] == step.moves[session.agent] else ""
            lines.append(f"  {names[n]:<{width}} {bar} {chances[n]:4.0%}{mark}")
    return lines


def _show_payoffs(session: HumanSession) -> None:
    if not (rows := session.payoffs()):
        return
    width = max(len(cell) for row in rows for cell in row) + 3
    say("\nYou choose a row, and they a column. A cell is your reward, then theirs.")
    say(*(f"{row[0]:>2}" + "".join(cell.rjust(width) for cell in row[1:]) for row in rows))


def say(*lines: str) -> None:
    for line in lines:
        # A checkpoint names its players, and its control characters are not obeyed.
        print("".join(c if c.isprintable() or c in "\n\t" else "?" for c in line), flush=True)
