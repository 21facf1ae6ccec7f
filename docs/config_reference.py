"""Writes the reference in config.md from the settings: `python docs/config_reference.py`."""

import re
import types
import typing
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from marl import Command, Range, registry
from marl.config.descriptions import Key, describe
from marl.config.sampling import Sampling
from marl.config.training import TrainConfig
from marl.models.spec import ModelConfig

PAGE = Path(__file__).with_name("config.md")
Row = tuple[str, str, str, str]
HEADING = "## Every key\n"
INTRODUCTION = """
`python docs/config_reference.py` writes this part from the settings' dataclasses. A game, or an
option such as `competition=psro`, may change a default: `--cfg job` shows a run's own values.
"""


def page() -> str:
    """config.md as it should be."""
    written = PAGE.read_text("utf-8").partition(HEADING)[0]
    explained: dict[Row, str] = {}
    tables = [_table(title, owners, explained) for title, owners in _sections()]
    return written + HEADING + INTRODUCTION + "".join(tables)


def _sections() -> Iterator[tuple[str, Mapping[str, Iterable[Key]]]]:
    shared = [
        *(key for key in describe(TrainConfig) if key.name not in ("algorithm", "model")),
        *describe(Sampling, "algorithm."),
        *describe(ModelConfig, "model."),
    ]
    left_out = ("algorithm.name", "model.name", "model.settings")
    yield "`marl train`", {"": [key for key in shared if key.name not in left_out]}
    families: dict[str, dict[str, Iterable[Key]]] = {}
    for name, plugin in _plugins("algorithm"):
        families.setdefault(plugin.family, {})[name] = describe(plugin.settings, "algorithm.")
    for family in families.values():
        yield f"`algorithm={'`, `'.join(family)}`", family
    models = {name: describe(plugin.settings, "model.") for name, plugin in _plugins("model")}
    yield "Models", models
    games: dict[type, list[str]] = {}
    for name, plugin in _plugins("env"):
        if getattr(plugin, "preprocessing", None):
            games.setdefault(plugin.preprocessing, []).append(name)
    for settings, names in games.items():
        title = f"Preprocessing of `{names[0]}`" + " and the games like it" * (len(names) > 1)
        yield title, {"": describe(settings, "env.preprocessing.")}
    for name, entry in _plugins("command"):
        for sub, command in {"": entry}.items() if isinstance(entry, Command) else entry.items():
            if keys := [key for key in describe(command.settings) if key.name != "overrides"]:
                yield f"`{f'marl {name} {sub}'.strip()}`", {"": keys}


def _plugins(kind: registry.Kind) -> list[tuple[str, Any]]:
    return [(name, registry.load(kind, name)) for name in registry.built_in(kind)]


def _table(title: str, owners: Mapping[str, Iterable[Key]], explained: dict[Row, str]) -> str:
    """One row for each key. A default says whose it is, unless all the owners have it.

    `explained` has the title of each earlier row, which is only referred to.
    """
    rows: dict[tuple[str, str, str], dict[str, list[str]]] = {}
    for owner, keys in owners.items():
        for key in keys:
            row = rows.setdefault((key.name, _limits(key.hint), key.meaning), {})
            row.setdefault(key.default, []).append(owner)
    lines = [f"\n### {title}\n", "| Key | Default | Values | Meaning |", "|---|---|---|---|"]
    elsewhere: dict[str, list[str]] = {}
    for (name, limits, meaning), defaults in rows.items():
        default = "; ".join(
            f"`{value}`" + f" ({', '.join(whose)})" * (len(whose) < len(owners))
            for value, whose in defaults.items()
        )
        cells = (f"`{name}`", default, limits, meaning)
        # Settings that list their owners are no earlier table's.
        first = explained.setdefault(cells, title) if len(owners) == 1 else title
        if first == title:
            lines.append(f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |")
        else:
            elsewhere.setdefault(first, []).append(f"`{name}`")
    for first, names in elsewhere.items():
        anchor = re.sub(r"[^\w\- ]", "", first.lower()).replace(" ", "-")
        lines.append(f"\nAs under [{first}](#{anchor}): {', '.join(names)}.")
    return "\n".join(lines) + "\n"


def _limits(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin in (typing.Union, types.UnionType, tuple, list):
        return ", ".join(filter(None, map(_limits, arguments)))
    if origin is not typing.Annotated or not isinstance(limit := arguments[1], Range):
        return ""
    signs = {">": limit.above, "≥": limit.least, "≤": limit.most}
    return ", ".join(f"{sign} {n:,}" for sign, n in signs.items() if n is not None and n < 2**62)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
