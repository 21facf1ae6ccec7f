"""What a checkpoint keeps of the attributes of a user's callback or learner, and what it loses."""

import dis
import functools
import hashlib
import inspect
import io
import logging
import pickle
import threading
import types
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from marl.algorithms import plain_data
from marl.errors import notice

# A learner's, among the arrays of training.safetensors.
ARRAY = "marl/attributes"
# These hold nothing that a run builds up.
STATELESS = (
    *(type, types.FunctionType, types.ModuleType, io.IOBase, logging.Logger),
    *(type(threading.Lock()), type(threading.RLock())),
)


@dataclass(frozen=True)
class Kept:
    """`values` are encoded. `lost` names the state that cannot be, as OWNER.ATTRIBUTE."""

    values: dict[str, Any]
    lost: list[str]


class Baseline:
    """An object's attributes as a resumed run would make them again.

    `elsewhere` are objects that a checkpoint keeps by other means.
    """

    def __init__(self, values: Mapping[str, Any], elsewhere: Iterable[Any] = ()) -> None:
        self._elsewhere = {id(one): one for one in elsewhere}
        self._marks = {name: (value, self._fingerprint(value)) for name, value in values.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._marks

    def changed(self, name: str, value: Any) -> bool:
        if name not in self._marks:
            return True
        (first, before), now = self._marks[name], self._fingerprint(value)
        if before is None and now is None:
            # Such as a connection. A generator moves on unseen.
            return value is not first or isinstance(value, Iterator)
        return before != now

    def _fingerprint(self, value: Any) -> bytes | None:
        """Pickle only walks the object here. Nothing of it is stored, or ever loaded."""
        elsewhere, stream = self._elsewhere, io.BytesIO()

        class Walker(pickle.Pickler):
            def persistent_id(self, one: Any) -> int | None:
                return id(one) if isinstance(one, STATELESS) or id(one) in elsewhere else None

        try:
            Walker(stream).dump(value)
        except Exception:
            return None
        return hashlib.sha256(stream.getbuffer()).digest()


def keep(
    owner: str, state: Mapping[str, Any], baseline: Baseline | None, remade: Collection[str]
) -> Kept:
    """`remade` names the attributes that a new object has before it is given its state.

    What is not plain data is lost only if the run has changed it, and its name has no leading _.
    With no `baseline`, it is just left out.
    """
    values, lost = {}, []
    for name, value in state.items():
        other = plain_data.by_state_dict if name in remade else plain_data.refuse
        try:
            values[name] = plain_data.encode(value, other)
        except (TypeError, RecursionError):
            if baseline and not str(name).startswith("_") and baseline.changed(name, value):
                lost.append(f"{owner}.{name}")
                notice(
                    f"{owner}.{name} changes and is not plain data, so this run cannot be resumed "
                    "with it. Make it in advance with state_dict() and load_state_dict() of its "
                    "own, or start its name with _ if it need not last."
                )
    return Kept(values, lost)


def added_by_the_user(learner: Any) -> dict[str, Any]:
    """A learner's attributes, but for those of marl's classes, which keep their own."""
    if _is_ours(type(learner)):
        return {}
    ours = reserved(type(learner))
    return {name: value for name, value in vars(learner).items() if name not in ours}


def reserved(learner: type) -> frozenset[str]:
    """The names that marl's classes define, or that their methods assign to."""
    return _names_in(tuple(filter(_is_ours, learner.__mro__)))


@functools.cache
def _names_in(kinds: tuple[type, ...]) -> frozenset[str]:
    spaces = [vars(kind) for kind in kinds]
    methods = [one for space in spaces for one in space.values() if inspect.isfunction(one)]
    steps = (step for one in methods for step in dis.get_instructions(inspect.unwrap(one)))
    return frozenset(step.argval for step in steps if step.opname == "STORE_ATTR").union(*spaces)


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("marl", "builtins")
