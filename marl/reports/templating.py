"""Fills in a report's templates. Every value is escaped for its format, unless it is `Markup`."""

import base64
import re
from typing import Any

import jinja2
from markupsafe import Markup

from marl.files import printable
from marl.reports import tables

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "…": r"\ldots{}",
    # After the end of a line, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
} | {special: f"\\{special}" for special in "&%$#_{}"}


def render(name: str, /, **values: Any) -> str:
    """The file `name`, which is HTML, Markdown or LaTeX, from its template."""
    kind = name.rpartition(".")[2]
    escape = {"html": Markup.escape, "md": _markdown, "tex": _latex}[kind]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("marl.reports"),
        autoescape=kind == "html",
        finalize=lambda value: value if isinstance(value, Markup) else escape(printable(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"data_url": _data_url, "maths": _maths}
    return environment.get_template(f"{name}.jinja").render(values, tables=tables)


def _markdown(name: str) -> str:
    """An underscore inside a word starts no emphasis, so it is left as it is."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", name)


def _latex(name: str) -> str:
    return name.translate(str.maketrans(LATEX))


def _maths(numbers: str) -> Markup:
    return Markup("${}$".format(re.sub(r",(?=\d)", "{,}", numbers)) if numbers else "")


def _data_url(content: str | bytes, kind: str) -> Markup:
    data = content.encode() if isinstance(content, str) else content
    return Markup(f"data:{kind};base64,{base64.b64encode(data).decode()}")
