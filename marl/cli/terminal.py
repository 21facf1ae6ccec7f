"""What commands print."""

import contextlib
import math
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from marl.errors import Notice
from marl.files import printable


@contextlib.contextmanager
def showing_notices() -> Iterator[None]:
    """Print each notice once, as a plain line on standard error."""
    shown: set[str] = set()
    usual = warnings.showwarning

    def show(message: Any, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if not issubclass(category, Notice):
            usual(message, category, *args, **kwargs)
        elif str(message) not in shown:
            shown.add(str(message))
            print(f"Note: {message}", file=sys.stderr, flush=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", Notice)
        warnings.showwarning = show
        yield


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned plain text, never wrapped or cut."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(c.ljust(width) for c, width in zip(row, widths, strict=True)).rstrip())


def with_interval(figure: Mapping[str, Any], form: str = ".3f") -> str:
    """A "mean" or a "rate", and its "ci95"."""
    value, (low, high) = figure.get("mean", figure.get("rate")), figure["ci95"]
    if low is None or math.isnan(low):
        return f"{value:{form}}"
    return f"{value:{form}} [{low:{form}}, {high:{form}}]"
