"""Python values as JSON, so that a checkpoint keeps them without pickle."""

import base64
import json
import random
import zlib
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl import files

COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
MAPPINGS = {kind.__name__: kind for kind in (dict, Counter, OrderedDict)}
FACTORIES = {kind.__name__: kind for kind in (int, float, list, set, dict)}
# What `decode` and `poured` raise for data that `encode` did not write, or not for that object.
MISFITS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RuntimeError)


@dataclass(frozen=True)
class StateOf:
    """An object's `state_dict()`, which waits for a new such object to take it."""

    state: Any


def refuse(value: Any) -> Any:
    raise TypeError(type(value))


def by_state_dict(value: Any) -> Any:
    """For `encode`, where `poured` will have the object to fill: a network or an optimiser."""
    if isinstance(value, type) or not hasattr(value, "load_state_dict"):
        refuse(value)
    return ["state_dict", [encode(value.state_dict())]]


def encode(value: Any, other: Callable[[Any], Any] = refuse) -> Any:
    """A scalar as itself, and anything else as [kind, items, what else its kind needs].

    `other` encodes what is not plain data.
    """
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiub":
        return ["array", value.ravel().tolist(), value.dtype.name, value.shape]
    if isinstance(value, Tensor):
        array = value.detach().cpu().numpy()
        return ["tensor", base64.b64encode(array.tobytes()).decode(), array.dtype.name, array.shape]
    if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        return ["generator", [encode(value.bit_generator.state)]]
    if kind is random.Random:
        return ["random", [encode(value.getstate())]]
    if isinstance(value, Path):
        return ["path", [str(value)]]
    if kind in COLLECTIONS.values() or kind is deque:
        items = [encode(item, other) for item in value]
        # A set's order differs between processes, and its checksum must not.
        items = sorted(items, key=json.dumps) if kind in (set, frozenset) else items
        return [kind.__name__, items, getattr(value, "maxlen", None)]
    if kind in MAPPINGS.values() or (
        kind is defaultdict and value.default_factory in FACTORIES.values()
    ):
        pairs = [encode(part, other) for pair in value.items() for part in pair]
        factory = [value.default_factory.__name__] if kind is defaultdict else []
        return [kind.__name__, pairs, *factory]
    return other(value)


def decode(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, items, *rest = value
    if kind in ("array", "tensor"):
        dtype = np.dtype(rest[0])
        if dtype.kind not in "fiub":
            raise ValueError(f"an array of {dtype.name}")
        if kind == "array":
            return np.array(items, dtype).reshape(rest[1])[()]
        return torch.tensor(np.frombuffer(base64.b64decode(items), dtype).reshape(rest[1]))
    items = list(map(decode, items))
    if kind == "generator":
        generator = np.random.default_rng(0)
        generator.bit_generator.state = items[0]
        return generator
    if kind == "random":
        (plain_generator := random.Random(0)).setstate(items[0])
        return plain_generator
    if kind in ("path", "state_dict"):
        return Path(items[0]) if kind == "path" else StateOf(items[0])
    if kind == "deque":
        return deque(items, rest[0])
    if kind in COLLECTIONS:
        return COLLECTIONS[kind](items)
    mapping = dict(zip(items[::2], items[1::2], strict=True))
    if kind == "defaultdict":
        return defaultdict(FACTORIES[rest[0]], mapping)
    return MAPPINGS[kind](mapping)


def poured(saved: Any, new: Any, device: Any = "cpu") -> Any:
    """A decoded value, in the tensors and objects of `new`, to which an optimiser may point."""
    if isinstance(saved, StateOf):
        new.load_state_dict(saved.state)
        return new
    if isinstance(saved, Tensor):
        if isinstance(new, Tensor) and new.requires_grad:
            new.detach().copy_(saved)
            return new
        return saved.to(new.device if isinstance(new, Tensor) else device)
    if isinstance(saved, dict):
        for key, item in saved.items():
            saved[key] = poured(item, new.get(key) if isinstance(new, dict) else None, device)
    elif isinstance(saved, list | tuple | deque):
        others = dict(enumerate(new)) if isinstance(new, list | tuple | deque) else {}
        items = [poured(item, others.get(index), device) for index, item in enumerate(saved)]
        return deque(items, saved.maxlen) if isinstance(saved, deque) else type(saved)(items)
    return saved


def checksum(value: Any) -> int:
    """The same in every process for equal plain data. Any other object counts only by its class."""

    def outline(other: Any) -> Any:
        return str(files.plain(other)) if isinstance(other, str) else type(other).__name__

    try:
        return zlib.crc32(json.dumps(encode(value, outline)).encode())
    except (TypeError, RecursionError):
        return 0


def texts(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each text in a decoded value, by its dotted key."""
    waiting = [(key, value)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, Path):
            yield f"{key}.path", str(value)
        elif isinstance(value, StateOf):
            waiting.append((key, value.state))
        elif isinstance(value, Mapping):
            waiting += [(f"{key}.{name}", item) for name, item in value.items()]
        elif isinstance(value, list | tuple | set | frozenset | deque):
            waiting += [(key, item) for item in value]


def to_array(data: Any) -> np.ndarray:
    """Encoded values as one array of a safetensors file."""
    return np.frombuffer(json.dumps(data).encode(), np.uint8)


def from_array(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())
