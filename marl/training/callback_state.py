"""The state of the user's callbacks and learners in a checkpoint, and its way back to them."""

import inspect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marl.algorithms import attributes, plain_data
from marl.algorithms.plain_data import checksum
from marl.errors import UserError
from marl.models.weights import Arrays
from marl.training.callback import Callback

# Its name among the arrays of training.safetensors.
ARRAY = "marl/callbacks"
# Among the owners: the last `call_envs` of each method, each callback's `Origin`, and what is lost.
ENV_CALLS, ORIGINS, LOST = "run.call_envs", "run.origins", "run.lost"
LOGGERS = "loggers."

# For each owner, such as a callback, its values by name.
States = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Origin:
    """Checksums of a callback's options, and of the attributes that it was made with."""

    options: int
    attributes: dict[str, int]

    @classmethod
    def of(cls, callback: Callback) -> "Origin":
        args, kwargs = callback._made_with
        try:
            bound = inspect.signature(type(callback).__init__).bind(None, *args, **kwargs)
            bound.apply_defaults()
            options: Any = bound.arguments
        except TypeError:
            options = args, kwargs
        return cls(checksum(options), {name: checksum(v) for name, v in vars(callback).items()})


@dataclass(frozen=True)
class Saved:
    """What a checkpoint has of the user's objects.

    Attributes:
        lost: The state that it could not keep, as OWNER.ATTRIBUTE.
        learners: The attributes of the user's learners, which `Learner` takes back by itself.
    """

    callbacks: States = field(default_factory=dict)
    loggers: States = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    env_calls: dict[str, Any] = field(default_factory=dict)
    lost: list[str] = field(default_factory=list)
    learners: States = field(default_factory=dict)

    def texts(self, with_callbacks: bool) -> Iterator[tuple[str, str]]:
        """Each text that would be handed to a plugin or a game, for the rule of trust."""
        owners = self.callbacks | {ENV_CALLS: self.env_calls} if with_callbacks else {}
        for owner, values in (owners | self.loggers | self.learners).items():
            yield from plain_data.texts(owner, values)


def named(callbacks: Sequence[Callback], prefix: str = "") -> dict[str, Callback]:
    """Each by its class's name, which is numbered from the second of a kind."""
    seen, found = Counter[str](), {}
    for callback in callbacks:
        seen[name := prefix + type(callback).__name__] += 1
        found[name if seen[name] == 1 else f"{name} {seen[name]}"] = callback
    return found


def to_array(kept: Mapping[str, attributes.Kept], origins: Mapping[str, Origin]) -> np.ndarray:
    return plain_data.to_array(
        {owner: one.values for owner, one in kept.items()}
        | {ORIGINS: {owner: plain_data.encode(vars(one)) for owner, one in origins.items()}}
        | {LOST: dict.fromkeys(name for one in kept.values() for name in one.lost)}
    )


def split(state: Mapping[str, Arrays]) -> tuple[dict[str, Arrays], Saved]:
    """A checkpoint's training state as the learners' part, and what it has of the user's."""
    learners = {stem: dict(arrays) for stem, arrays in state.items()}
    array = learners.get("training", {}).pop(ARRAY, None)
    try:
        states = _decoded({} if array is None else plain_data.from_array(array))
        origins = {owner: Origin(**one) for owner, one in states.pop(ORIGINS, {}).items()}
        calls, lost, own = states.pop(ENV_CALLS, {}), list(states.pop(LOST, {})), {}
        for key, one in learners.get("training", {}).items():
            if key.endswith(attributes.ARRAY):
                kept = attributes.Kept(**plain_data.from_array(one))
                own[key], lost = kept.values, [*lost, *map(str, kept.lost)]
        loggers = {name: states.pop(name) for name in list(states) if name.startswith(LOGGERS)}
        return learners, Saved(states, loggers, origins, calls, lost, _decoded(own))
    except plain_data.MISFITS:
        raise UserError(
            "The callbacks' state in the checkpoint cannot be read. Resume from an earlier one, "
            "with checkpoint=."
        ) from None


def restore(name: str, callback: Callback, state: dict[str, Any], then: Origin | None) -> None:
    """Give a new callback its saved state, but keep what its changed options have set."""
    now, new = Origin.of(callback), dict(vars(callback))
    try:
        state = {key: plain_data.poured(value, new.get(key)) for key, value in state.items()}
    except plain_data.MISFITS as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"The saved state of {name} does not fit it ({reason}).{_afresh(name)}"
        ) from None
    callback.load_state_dict(state)
    if then is None or then.options == now.options:
        return
    for key, wanted in now.attributes.items():
        held, before = checksum(vars(callback).get(key)), then.attributes.get(key)
        if wanted in (before, held):
            continue
        if held != before or checksum(new[key]) != wanted:
            raise UserError(
                f"The new options of {name} set its {key}, which the run has changed since it "
                f"began.{_afresh(name)}"
            )
        vars(callback)[key] = new[key]


def _afresh(name: str) -> str:
    return f"\nGive it as it was, or start it afresh with {forgetting([name])}."


def forgetting(names: Sequence[str]) -> str:
    return f"'forget=[{','.join(names)}]'"


def _decoded(stored: States) -> States:
    return {
        owner: {name: plain_data.decode(value) for name, value in values.items()}
        for owner, values in stored.items()
    }
