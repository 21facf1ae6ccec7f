"""The contract of a `marl.models` entry point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Shape = tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class ModelPlugin:
    """How to build a network's body. marl adds normalisation, and the heads for each algorithm.

    Each builder returns a torch module with an attribute `size`, the width of its output.

    Attributes:
        settings: A dataclass, whose fields become `model.*`.
        encoder: `(settings, shape) -> module` from float32 [N, *shape] to [N, size]. The shape is
            (length,), or (height, width, channels) for a picture or a board.
        memory: `(settings, width) -> module` from ([N, width], [N, state_size]) to
            ([N, size], [N, state_size]), after the encoder. A state starts at zero.
        critic: `(settings, length, (agents, width)) -> module` from an agent's own flat observation
            [N, length] and every agent's [N, agents, width] to [N, size]. It replaces the encoder
            of a central critic.
        parts: `(settings, shapes) -> module` from a dict of [N, *shape] to [N, size]. It replaces
            the encoder for a Dict or Tuple observation, which is otherwise flattened. `shapes` has
            each entry's shape by its key, and nested keys are joined by "/".
        entities: `(settings, shapes, widths) -> module` for an observation that holds lists of
            entities. It is given the other parts, as for `parts`, and a dict of each list's rows
            [N, R, width] and which of them are there (bool [N, R]). R is 1 or more, and may
            change from call to call.
        communication: `(settings, width) -> module` over the agents that share the policy, between
            the encoder and the memory, in the actor and in the critic. For K steps it is given
            their features [K, agents, width], who is present (bool [K, agents]) and their raw
            observations [K, agents, ...], and gives [K, agents, size]. The number of agents may be
            another than in training.
        interchangeable: It treats all agents alike, so `model.agent_id=auto` does not tell it
            which one it is.
    """

    settings: type
    encoder: Callable[[Any, Shape], Any]
    memory: Callable[[Any, int], Any] | None = None
    critic: Callable[[Any, int, Shape], Any] | None = None
    parts: Callable[[Any, dict[str, Shape]], Any] | None = None
    entities: Callable[[Any, dict[str, Shape], dict[str, int]], Any] | None = None
    communication: Callable[[Any, int], Any] | None = None
    interchangeable: bool = False
