"""A digest of all that an env holds, to tell whether it is the same at two moments."""

import hashlib
import logging
import threading
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

# An env that holds more objects than this is not looked through.
MOST_OBJECTS = 500_000
_VALUES = (type(None), bool, int, float, complex, str, range, slice, np.generic, np.dtype)
# These hold nothing of a game's state.
_STATELESS = (
    type,
    types.ModuleType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    logging.Logger,
    type(threading.Lock()),
    type(threading.RLock()),
)


class _Plain:
    """An instance of a class that is no larger keeps everything in its `__dict__`."""


def fingerprint(env: Any) -> bytes | None:
    """None if it holds something that cannot be read, such as a socket or a compiled simulator."""
    digest, pending = hashlib.blake2b(), [env]
    # The objects are kept, so that no id is used twice.
    seen: dict[int, tuple[int, Any]] = {}
    for _ in range(MOST_OBJECTS):
        if not pending:
            return digest.digest()
        item = pending.pop()
        kind = type(item)
        digest.update(kind.__qualname__.encode())
        if isinstance(item, _VALUES):
            digest.update(repr(item).encode())
        elif isinstance(item, bytes | bytearray):
            digest.update(item)
        elif isinstance(item, np.ndarray) and not item.dtype.hasobject:
            digest.update(repr(item.shape).encode() + item.tobytes())
        elif isinstance(item, _STATELESS) or str(kind.__module__).startswith("pygame"):
            continue
        elif id(item) in seen and kind is not tuple:
            digest.update(b"%d" % seen[id(item)][0])
        else:
            if kind is not tuple:
                seen[id(item)] = len(seen), item
            try:
                parts = _parts(item)
            except Exception:  # Whatever a foreign object raises when it cannot be pickled.
                return None
            digest.update(b"%d" % len(parts))
            pending += parts
    return None


def _parts(item: Any) -> list[Any]:
    kind = type(item)
    if kind in (list, tuple, set, frozenset):
        return list(item)
    if kind is dict:
        return [part for entry in item.items() for part in entry]
    if kind is types.FunctionType:
        return [cell.cell_contents for cell in item.__closure__ or ()]
    if isinstance(item, types.MethodType | types.BuiltinFunctionType):
        return [item.__self__]
    # Not its pickle, as many envs pickle only their arguments.
    if kind.__basicsize__ <= _Plain.__basicsize__ and hasattr(item, "__dict__"):
        return [dict(vars(item)), *(_class_data(kind) if hasattr(kind, "reset") else ())]
    return [list(part) if isinstance(part, Iterator) else part for part in item.__reduce_ex__(4)]


def _class_data(kind: type) -> Iterator[Any]:
    """A game may keep its place in a class attribute."""
    for base in kind.__mro__:
        for name, value in vars(base).items():
            if not (name.startswith(("__", "_abc")) or hasattr(value, "__get__")):
                yield value
