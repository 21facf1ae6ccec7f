"""Reads YAML files as people save them, and names the line of a fault."""

import contextlib
import io
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from marl import references
from marl.errors import UserError

MAX_BYTES = 2**20


def locate(path: Path, key: str) -> str | None:
    """`FILE, line N` for where a file sets a dotted key, if it does."""
    line = _line_of(path, key)
    return f"{path}{line}" if line else None


def read(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES:,} bytes. Is it a config?")
    return data


def text_of(path: Path) -> str:
    """As PyYAML decodes it, for the comments that it drops. `load` says why a file has none."""
    with contextlib.suppress(yaml.YAMLError):
        start: Any = next(yaml.scan(data := read(path)))
        return data.decode(start.encoding).removeprefix("\ufeff")
    return ""


def load(path: Path) -> dict[str, Any]:
    """A file's keys, with their interpolations unresolved."""
    data = read(path)
    try:
        if not isinstance(yaml.compose(data, yaml.SafeLoader), yaml.MappingNode):
            raise UserError(f"{path}, line 1: a config is `key: value` lines, and this has none.")
        content: Any = OmegaConf.to_container(OmegaConf.load(io.BytesIO(data)))
        content = references.each_text(content, references.exported)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}, line {line}: {error.problem}. Fix the YAML there.") from None
    except yaml.reader.ReaderError as error:
        # The position counts bytes where they are no text, and otherwise characters.
        line = data[: error.position].count(b"\n") + 1
        where = f"line {line}" if error.encoding == "utf-8" else f"position {error.position + 1}"
        raise UserError(f"{path}, {where}: this is not UTF-8 text. Save it as that.") from None
    except (OmegaConfBaseException, RecursionError, ValueError) as error:
        where = _line_of(path, getattr(error, "full_key", None) or "")
        raise UserError(f"{path}{where}: {str(error).splitlines()[0]}. Fix it there.") from None
    if not isinstance(content.get("defaults") or [], list):
        raise UserError(f"{path}{_line_of(path, 'defaults')}: defaults must be a list.")
    return content


def _line_of(path: Path, key: str) -> str:
    try:
        node = yaml.compose(read(path), yaml.SafeLoader)
    except (RecursionError, yaml.YAMLError, UserError):
        return ""
    line = 0
    for name in key.split("."):
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        found = [pair for pair in pairs if pair[0].value == name]
        if not found:
            return ""
        line, node = found[0][0].start_mark.line + 1, found[0][1]
    return f", line {line}"
