"""Secrets are stored and shown as references, such as `${oc.env:TOKEN}`, and never as values.

A secret is text that came from an environment variable, or the password in a URL.
"""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

REFERENCE = re.compile(r"\$\{oc\.env:(\w+)\}")
PASSWORD = re.compile(
    r"(?P<start>://(?P<user>[^\s:/@'\"]*):)(?P<password>[^\s/'\"]+)(?=@(?P<host>[\w.\[-][\w.-]*))"
)
# Anything shorter would be found in the words of a message by chance.
SHORTEST_CONCEALED = 6
# The secrets that this process has read, with the reference for each.
_known: dict[str, str] = {}


class Secret(str):
    """Text that works as its value, and remembers the `reference` that is stored in its place."""

    reference: str

    def __new__(cls, value: str, reference: str) -> "Secret":
        self = super().__new__(cls, value)
        self.reference = reference
        for name in REFERENCE.findall(reference):
            read = os.environ.get(name, "")
            if len(read) >= SHORTEST_CONCEALED and not os.path.isdir(read):
                _known[read] = to_variable(name)
        return self

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return str(self), self.reference


def to_variable(name: str) -> str:
    return f"${{oc.env:{name}}}"


def as_given(text: str) -> str:
    """Text for an override, which reads a secret's reference again."""
    return text.reference if isinstance(text, Secret) else text


def stored(text: str) -> str:
    """A text of a config as it may be written down."""
    return PASSWORD.sub(lambda url: _without_password(url)[0], as_given(text))


def exported(text: str) -> str:
    """Text as it was typed, with each URL's password moved to a variable that stands for it.

    Hydra then never sees the password, and the processes that it starts inherit it.
    """

    def move(url: re.Match[str]) -> str:
        text, variable = _without_password(url)
        if variable is not None:
            # In an override, a backslash only escapes the character after it.
            os.environ[variable] = re.sub(r"\\(\W)", r"\1", url["password"])
        return text

    return PASSWORD.sub(move, text)


def concealed(message: str) -> str:
    """A message that may quote a secret anywhere."""
    if known := sorted(_known, key=len, reverse=True):
        pattern = "|".join([REFERENCE.pattern, *map(re.escape, known)])
        message = re.sub(pattern, lambda found: _known.get(found[0], found[0]), message)
    return stored(message)


def each_text(value: Any, change: Callable[[str], Any]) -> Any:
    """The same data, with every text in it changed."""
    if isinstance(value, Mapping):
        return {key: each_text(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(each_text(item, change) for item in value)
    return change(value) if isinstance(value, str) else value


def _without_password(url: re.Match[str]) -> tuple[str, str | None]:
    """The variable is named after the account, so that no other host is sent its password."""
    if "${" in url["password"]:
        return url[0], None
    variable = re.sub(r"\W", "_", f"MARL_PASSWORD_{url['user']}_{url['host']}", flags=re.A).upper()
    return url["start"] + to_variable(variable), variable
