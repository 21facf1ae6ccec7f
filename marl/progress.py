"""Shows the progress of long work: a bar on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TextIO

from marl.files import printable

# In seconds. A short command leaves no line in a log.
FIRST_LINE, BETWEEN_LINES, BETWEEN_DRAWINGS = 5, 10, 0.2


@contextlib.contextmanager
def display(
    label: str, log: TextIO | None = None, delay: float = 0, stays: bool = False
) -> Iterator[Callable[..., None]]:
    """Gives a function to call, as often as one likes, with the share that is done and a text.

    Without a terminal, `log` gets a line now and then, the first after `delay` seconds.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
    from rich.table import Column

    live = sys.stdout.isatty()
    due = time.monotonic() + (0 if live else delay)
    bar = Progress(
        BarColumn(16),
        TaskProgressColumn(),
        # With a column of its own, a long text wraps and is not cut.
        TextColumn("{task.description}", markup=False, table_column=Column()),
        console=Console(file=sys.stdout, highlight=False),
        transient=not stays,
        # The streams are redirected whenever a game's own code runs, so no thread may draw.
        auto_refresh=False,
    )
    task = bar.add_task(printable(label), total=None)

    def show(share: float, text: str, at_once: bool = False) -> None:
        nonlocal due
        if (now := time.monotonic()) < due and not at_once:
            return
        due = now + (BETWEEN_DRAWINGS if live else BETWEEN_LINES)
        if live:
            bar.update(task, total=1, completed=share, description=printable(text), refresh=True)
        elif log is not None:
            print(f"{share:4.0%}  {printable(text)}", file=log, flush=True)

    with bar if live else contextlib.nullcontext():
        yield show


@contextlib.contextmanager
def counting(
    shown: bool, label: str = "Playing", logged: bool = True
) -> Iterator[Callable[..., None]]:
    """A command's display, which is told how many are done, of how many, and any new label."""
    if not shown:
        yield lambda *counts: None
        return
    started = time.monotonic()

    def watch(done: float, total: int, what: str = label) -> None:
        seconds = time.monotonic() - started
        show(done / max(total, 1), f"{what}: {int(done):,} of {total:,}, after {seconds:.0f} s")

    with display(label, sys.stderr if logged else None, FIRST_LINE) as show:
        yield watch
