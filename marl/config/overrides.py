"""Reads `key=value` words by Hydra's grammar, and lets a path be typed as it is."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from marl import markers, references
from marl.config import validation, variables
from marl.config.names import NAMES, with_names_quoted
from marl.errors import UserError

T = TypeVar("T")
PARSER = OverridesParser.create()
FOR_THE_GAME = re.compile(r"(^|[.+])env\.(kwargs|wrappers)\b")


def key_of(word: str) -> str:
    return word.partition("=")[0].lstrip("+~")


def quoted(text: str) -> str:
    """Text as a value that Hydra reads back unchanged."""
    return QuotedString(text, Quote.single).with_quotes()


def dotted(config: Mapping[Any, Any]) -> Iterable[tuple[str, Any]]:
    """The keys and values of a nested or dotted dict, as overrides have them."""
    return validation.flat(config, enters=_holds_keys).items()


def written(value: Any, key: str) -> str:
    """A Python value as the text that Hydra reads back as it."""
    if FOR_THE_GAME.search(key):
        value = markers.marked(value, key, for_hydra=True)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float):
        return "null" if value is None else repr(value).lower()
    if isinstance(value, str | os.PathLike):
        return quoted(references.as_given(os.fspath(value)))
    if isinstance(value, Mapping):
        names = (re.sub(r"[\\()\[\]{}:=, ]", r"\\\g<0>", str(name)) for name in value)
        pairs = zip(names, value.values(), strict=True)
        return "{" + ",".join(f"{name}:{written(item, key)}" for name, item in pairs) + "}"
    if isinstance(value, Sequence):
        return "[" + ",".join(written(item, key) for item in value) + "]"
    raise UserError(
        f"{key} is a {type(value).__name__}, and a config holds only numbers, text, lists and "
        "dicts. Pass a game or callbacks as env= or callbacks=, and other code as MODULE:NAME."
    )


def _holds_keys(key: str, section: Mapping[Any, Any]) -> bool:
    # Inside one of the game's arguments, a dot is part of the name.
    pattern = r"[A-Za-z_]\w*" if "env.kwargs." in key else r"[A-Za-z_][\w.]*"
    return all(type(name) is str and re.fullmatch(pattern, name, re.ASCII) for name in section)


def text_keys(settings: type) -> set[str]:
    """The keys whose values are text, even where they look like a number or a list."""
    hints = validation.keys(settings).items()
    return {key for key, hint in hints if hint in (str, str | None)}


def parse(word: str, texts: Collection[str] = ()) -> Override:
    """One word. Its `input_line` is the same word as Hydra needs it."""
    key, equals, value = word.partition("=")
    if not (equals or word.startswith("~")):
        raise UserError(f"Cannot read {word!r}. Write each setting as key=value, with no spaces.")
    structured = re.match(r"""['"\[{]""", value)
    plain = f"{key}{equals}{with_names_quoted(key_of(word), value)}"
    candidates = [plain] if structured else [plain, f"{key}={quoted(value)}"]
    # A folder may also be called a,b or [old] or range(3).
    there = NAMES.fullmatch(key_of(word)) and set(value) & set(",[{(") and os.path.exists(value)
    if there or (key_of(word) in texts and value != "null" and not value.startswith(("'", '"'))):
        candidates = [f"{key}={quoted(value)}"]
    for candidate in candidates:
        try:
            return PARSER.parse_overrides([candidate])[0]
        except HydraException:
            continue
    raise UserError(
        f"Cannot read {word!r}. Check its brackets, and put quotes around text inside them."
    )


def single(override: Override) -> Override:
    if override.is_sweep_override():
        raise UserError(
            f"{override.input_line} gives several values. Use `marl train -m` or `marl sweep` "
            "for that; a list is written [a,b]."
        )
    return override


def settings_from(kind: type[T], words: Sequence[str]) -> T:
    """A command's settings. Where they have `overrides`, it gets the words that are not theirs."""
    keys, words = validation.keys(kind), [references.exported(word) for word in words]
    sections = {key.partition(".")[0] for key in keys} - {"overrides"}
    pairs: list[tuple[str, Any]] = []
    if "overrides" in keys:
        own = [w for w in words if "=" in w and key_of(w).partition(".")[0] in sections]
        pairs.append(("overrides", [word for word in words if word not in own]))
        words = own
    texts = text_keys(kind) | {"env.factory"}
    for word in words:
        key = key_of(word)
        value: Any = variables.read(single(parse(word, texts)).value(), key)
        pairs.append(
            ("env.name" if key == "env" and not isinstance(value, Mapping) else key, value)
        )
    return validation.build(kind, validation.nested(pairs))
