"""The one loader of plugins: by entry point, by `MODULE:NAME` or `file.py:NAME`, or as an object.

A plugin is imported only when it is chosen.
"""

import functools
import hashlib
import importlib
import importlib.machinery
import importlib.util
import re
import sys
import traceback
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args

from marl.errors import GameError, UserError, unknown

Kind = Literal[
    "env",
    "algorithm",
    "model",
    "opponent",
    "planner",
    "callback",
    "logger",
    "wrapper",
    "command",
    "ui",
]
DISTRIBUTION = "marl-arena"
# The source in the name of an object that cannot be imported, such as a lambda.
IN_MEMORY = "<python>"

# What this process was handed in Python, by the names that `register` gave.
objects: dict[str, Any] = {}
# The paths that are being imported now.
importing: list[str] = []
# For each file or module: the folder against which it was imported, and the one that a run of
# this user's has recorded. The latter stands for the working folder, which may be a stranger's.
_found_in: dict[str, Path] = {}
_recorded: dict[str, Path] = {}


def names(kind: Kind) -> list[str]:
    """The installed plugins of one kind. Imports none of them."""
    return sorted(_installed()[kind])


def packages(kind: Kind, name: str) -> list[str]:
    """The packages that register a name."""
    return sorted(_package(entry) for entry in _installed()[kind].get(name, []))


def built_in(kind: Kind) -> list[str]:
    """The plugins of one kind that come with marl."""
    return [name for name in names(kind) if DISTRIBUTION in packages(kind, name)]


def is_path(name: str) -> bool:
    """Whether a name says where code is, so that a stranger's needs `trust=true`."""
    return ":" in name or name.endswith(".py")


def absolute(name: str) -> str:
    """The same name, with a file's path made independent of the working folder."""
    source, _, attribute = name.rpartition(":")
    return f"{Path(source).expanduser().resolve()}:{attribute}" if source.endswith(".py") else name


def load(kind: Kind, name: str, folder: Path | None = None) -> Any:
    """The object that a name stands for. Files and modules are looked for in `folder`, or here."""
    if name in objects:
        return objects[name]
    return _import(kind, name, folder or Path.cwd()) if is_path(name) else _entry(kind, name)


def folders_of(names: Iterable[str]) -> dict[str, str]:
    """Where the code among some names is looked for, as `look_in` takes it."""
    sources = (name.rpartition(":")[0] for name in names if is_path(name))
    return {one: str((_found_in | _recorded).get(one, Path.cwd())) for one in sources}


def look_in(folders: Mapping[str, str]) -> None:
    """From now on find these files and modules, and what they import, where a run found them."""
    _recorded.update({source: Path(folder) for source, folder in folders.items()})


def register(value: Any) -> str:
    """A name by which this process can `load` an object, and others too if it can be imported."""
    name = f"{IN_MEMORY}:{getattr(value, '__name__', type(value).__name__)}_{uuid.uuid4().hex[:8]}"
    home = getattr(getattr(value, "make", value), "__module__", None)
    for module in filter(None, map(sys.modules.get, (home or "", "__main__"))):
        found = [key for key, item in vars(module).items() if item is value]
        if found and (file := getattr(module, "__file__", None)):
            name = absolute(f"{file}:{found[0]}")
            break
    objects[name] = value
    return name


def require_extra(extra: str, *modules: str, needed_by: str, package: str = DISTRIBUTION) -> None:
    """Refuse with the command that installs an extra, unless these modules are there.

    `require_extra("onnx", "onnx", "onnxscript", needed_by="marl export")` imports nothing.
    """
    if missing := [module for module in modules if not _is_there(module)]:
        # pip keeps an installed package as it is, whether it came from a folder, a wheel or git.
        raise UserError(
            f"{needed_by} needs the extra '{extra}', as {missing[0]} is not installed. "
            f'Run: pip install "{package}[{extra}]"'
        )


def _is_there(module: str) -> bool:
    parent = module.rpartition(".")[0]
    return (not parent or _is_there(parent)) and importlib.util.find_spec(module) is not None


@functools.cache
def _installed() -> dict[str, dict[str, list[EntryPoint]]]:
    """By kind and name. One scan of the installed packages serves every kind."""
    found: dict[str, dict[str, list[EntryPoint]]] = defaultdict(dict)
    everything = entry_points()
    for kind in get_args(Kind):
        for entry in everything.select(group=f"marl.{kind}s"):
            found[kind].setdefault(entry.name, []).append(entry)
    return found


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def _entry(kind: Kind, name: str) -> Any:
    entries = _installed()[kind].get(name)
    if not entries:
        raise unknown(kind, name, names(kind))
    if len(entries) > 1:
        raise UserError(
            f"The {kind} '{name}' is registered by both {' and '.join(packages(kind, name))}. "
            "Uninstall one, or rename its entry point."
        )
    try:
        return entries[0].load()
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise UserError(
            f"The {kind} '{name}' from the package {_package(entries[0])} failed to import "
            f"({type(error).__name__}: {error}). Fix or reinstall that package."
        ) from error


def _import(kind: Kind, name: str, folder: Path) -> Any:
    source, _, attributes = name.rpartition(":")
    if source == IN_MEMORY:
        raise UserError(
            f"The {kind} {attributes} was an object in another Python process. To use it here, "
            "define it at the top level of a file, and name it as path/to/file.py:NAME."
        )
    if not attributes or not (source.endswith(".py") or re.fullmatch(r"\w[\w.-]*", source)):
        raise UserError(
            f"The {kind} {name} names no function or class. "
            "Write MODULE:NAME or path/to/file.py:NAME."
        )
    # A script that parses its arguments as it is imported must not see marl's.
    arguments, sys.argv = sys.argv, [source]
    importing.append(name)
    try:
        is_new = source not in sys.modules
        found: Any = _module(kind, source, _recorded.get(source, folder))
        if is_new:
            _found_in[source] = folder
        for attribute in attributes.split("."):
            if not hasattr(found, attribute):
                public = [other for other in dir(found) if not other.startswith("_")]
                raise unknown(f"name in {source}", attribute, public)
            found = getattr(found, attribute)
        return found
    except (UserError, GameError):
        raise
    except SystemExit:
        raise UserError(
            f"{source} exits when it is imported. "
            'Put its script part under `if __name__ == "__main__":`.'
        ) from None
    except Exception:
        raise GameError(f"{traceback.format_exc()}The {kind} {name} raised this error.") from None
    finally:
        sys.argv = arguments
        importing.pop()


def _module(kind: Kind, source: str, folder: Path) -> ModuleType:
    _search(folder)
    if source.endswith(".py"):
        path = (folder / Path(source).expanduser()).resolve()
        if not path.is_file():
            raise UserError(f"For the {kind}, there is no file {path}. Check the path.")
        return _file(path)
    try:
        return importlib.import_module(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise
        if source in _recorded:
            raise UserError(
                f"For the {kind}, the module {source} is no longer in {folder}. "
                "Install it, or run from its folder with trust=true."
            ) from None
        raise UserError(
            f"For the {kind}, there is no module {source}. "
            "Run from its folder, install it, or give its file as path/to/file.py:NAME."
        ) from None


def _file(path: Path) -> ModuleType:
    """A file as a member of its package, so that its relative and absolute imports both work."""
    top = path
    while (top.parent / "__init__.py").is_file() and top.parent.name.isidentifier():
        top = top.parent
    root = top.parent
    _search(root)
    _search(path.parent)
    parts = [part for part in path.relative_to(root).with_suffix("").parts if part != "__init__"]
    if top != path and "." not in path.stem and _origin(top.name) == top / "__init__.py":
        return importlib.import_module(".".join(parts))
    # Its own name may be another module's, so its folder becomes a package with a unique name.
    package = f"marl_files_{hashlib.sha256(bytes(root)).hexdigest()[:12]}"
    if package not in sys.modules:
        holder = importlib.machinery.ModuleSpec(package, None, is_package=True)
        holder.submodule_search_locations = [str(root)]
        sys.modules[package] = importlib.util.module_from_spec(holder)
    name = ".".join([package, *(part.replace(".", "-") for part in parts)])
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _origin(module: str) -> Path | None:
    spec = importlib.util.find_spec(module)
    return Path(spec.origin).resolve() if spec and spec.origin else None


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
