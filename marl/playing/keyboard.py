"""Reads a terminal: a key at a time where that can be done, and otherwise a line."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

END_OF_INPUT = "\x04"
ESCAPE = "\x1b"


@contextlib.contextmanager
def reader(single_keys: bool) -> Iterator[Callable[[], str]]:
    """Gives a function that waits for an answer, and raises EOFError when none will come."""
    if not (single_keys and os.name == "posix" and sys.stdin and sys.stdin.isatty()):
        yield _line
        return
    import termios
    import tty

    terminal = sys.stdin.fileno()
    before, waiting = termios.tcgetattr(terminal), list[str]()

    def key() -> str:
        while not waiting:
            typed = os.read(terminal, 1024).decode(errors="ignore") or END_OF_INPUT
            # An arrow key sends an escape and some letters, which are no moves.
            waiting.extend(c for c in typed.partition(ESCAPE)[0] if not c.isspace())
        if (pressed := waiting.pop(0)) == END_OF_INPUT:
            raise EOFError
        print(pressed if pressed.isprintable() else "")
        return pressed

    tty.setcbreak(terminal, termios.TCSANOW)
    try:
        yield key
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)


def _line() -> str:
    try:
        line = sys.stdin.readline() if sys.stdin else ""
    except UnicodeDecodeError:
        line = "?"
    if not line:
        raise EOFError
    if not sys.stdin.isatty():
        # A pipe does not echo, and the next line would run on from the prompt.
        print("".join(filter(str.isprintable, line)))
    return line.strip()
