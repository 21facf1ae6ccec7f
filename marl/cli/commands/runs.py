"""`marl runs`."""

import re
import shutil
import textwrap
from collections import Counter
from typing import Any

from marl.cli.terminal import print_table
from marl.command import Command
from marl.files import printable
from marl.reports.settings import RunsSettings

# The width of what is not printed to a terminal, and between two columns.
PIPE_WIDTH, GAP = 120, 2
LONGEST_VALUE, SHORTEST_NAME = 24, 12
# Of the failed runs, and of the settings that do not fit, so many are named under the table.
MOST_NAMED = 5


def run(settings: RunsSettings) -> dict[str, Any]:
    from marl.reports.listing import list_runs

    return list_runs(settings)


def show(result: dict[str, Any]) -> None:
    from marl.reports.tables import number

    runs, width = result["runs"], shutil.get_terminal_size((PIPE_WIDTH, 24)).columns
    columns = [
        ["state", *(one["state"] for one in runs)],
        ["steps", *(f"{one['env_steps']:,}" for one in runs)],
        ["score", *("-" if one["score"] is None else number(one["score"]) for one in runs)],
        ["age", *(_age(one["age"]) for one in runs)],
    ]
    room = width - sum(GAP + _width(column) for column in columns)
    share = max(SHORTEST_NAME, room // 2 if result["keys"] else room)
    columns.insert(0, ["run", *_shortened([one["name"] for one in runs], share)])
    room, left_out = room - _width(columns[0]), list[str]()
    for key, heading in zip(result["keys"], _headings(result["keys"]), strict=True):
        if not left_out:
            values = [one["settings"].get(key, "-") for one in runs]
            short = [re.sub(r"^\d\.\d{4,}(e-?\d+)?$", _rounded, value) for value in values]
            values = short if len(set(short)) == len(set(values)) else values
            column = [heading, *_shortened(values, LONGEST_VALUE)]
            room -= GAP + _width(column)
        if room < 0:
            left_out.append(key)
        else:
            columns.append(column)
    if runs:
        header, *rows = zip(*columns, strict=True)
        print_table(header, rows)
        print()
    for line in _footer(result, left_out):
        print(textwrap.fill(printable(line), width, subsequent_indent="  "))


def _footer(result: dict[str, Any], left_out: list[str]) -> list[str]:
    runs, found = result["runs"], result["found"]
    states = ", ".join(f"{n:,} {state}" for state, n in Counter(r["state"] for r in runs).items())
    count = f"{len(runs):,} of " * (len(runs) < found) + f"{found:,} run{'s' * (found > 1)}"
    lines = [f"{count}: {states}. The score is the last {result['metric']}." if runs else count]
    if left_out:
        more = f" and {len(left_out) - MOST_NAMED} more" * (len(left_out) > MOST_NAMED)
        names = ", ".join(left_out[:MOST_NAMED])
        lines.append(f"No room for {names}{more}. Choose with columns=[KEY,...].")
    failed = [f"{one['name']} failed: {one['reason']}" for one in runs if one["reason"]]
    return lines + failed[:MOST_NAMED]


def _headings(keys: list[str]) -> list[str]:
    """`algorithm.lr` as `lr` and `env.name` as `env`, unless two would then look alike."""
    short = [key.removesuffix(".name").rpartition(".")[2] for key in keys]
    return [one if short.count(one) == 1 else key for key, one in zip(keys, short, strict=True)]


def _shortened(texts: list[str], most: int) -> list[str]:
    """Names mostly differ at their ends, so it is the middle that goes."""
    start, end = (most - 1) // 3, most - 1 - (most - 1) // 3
    return [text if len(text) <= most else f"{text[:start]}…{text[-end:]}" for text in texts]


def _rounded(number: re.Match[str]) -> str:
    """A sampled 0.000312764 as 0.000313."""
    return f"{float(number[0]):.3g}"


def _width(column: list[str]) -> int:
    return max(map(len, column))


def _age(seconds: float) -> str:
    units = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))
    unit, size = next((one for one in units if seconds >= 2 * one[1]), units[-1])
    return f"{int(seconds // size)}{unit}"


command = Command("List the runs under a folder, with their states", RunsSettings, run, show)
