"""Decides how a new policy reads a game's observations and state. Its checkpoint records that."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gymnasium import spaces

from marl.envs.spaces import IMAGE_SIDE, ObservationCodec, is_picture, leaves
from marl.envs.spec import GameSpec
from marl.errors import UserError
from marl.models.input_layout import InputSpec, Part, Statistics, lists_among
from marl.models.spec import ModelConfig, StateSource


def observation_input(
    codecs: Sequence[ObservationCodec], ids: int, model: ModelConfig
) -> InputSpec:
    """For agents that share a policy, and that it tells apart as `ids` identities, if any."""
    shape, plugin = max(codec.shape for codec in codecs), model.load()[0]
    parts = {parts_of(codec, model, plugin.entities is not None) for codec in codecs}
    if (listed := any(map(lists_among, parts))) and len(parts) > 1:
        raise UserError(
            f"With model={model.name}, agents share a policy only if their observations have the "
            "same entries and sizes. Use sharing=group, or pad their lists alike."
        )
    if listed or len({(codec.dtype, codec.scale) for codec in codecs}) > 1:
        spec = _standardized(shape, codecs, model)
    else:
        spec = replace(_array_input(codecs, model), shape=shape)
    if len(shape) == 3:
        # In binary, since a plane for each agent would soon outweigh the picture.
        planes, sides = max(ids - 1, 0).bit_length(), list(shape)
        sides[0 if spec.channels_first else 2] += planes
        return replace(spec, shape=tuple(sides), identity_planes=planes)
    shape = (shape[0] + ids,)
    dtype: Any = "float32" if ids and spec.dtype == "uint8" else spec.dtype
    spec = replace(spec, shape=shape, dtype=dtype)
    found = parts.pop()
    if not listed and (parts or len(found) < 2 or plugin.parts is None):
        return spec
    if ids:
        found += (Part("agent_id", shape[0] - ids, (ids,), 1.0),)
    return replace(spec, parts=found)


def state_input(
    game: GameSpec, by_agent: bool, model: ModelConfig
) -> tuple[StateSource, InputSpec]:
    """What a central critic or a mixer sees, and how. `by_agent` asks for a row for each agent."""
    codecs = list(game.observation_codecs.values())
    if game.state_size and not by_agent:
        return "state", _floats((game.state_size,), game.state_dtype, "robust", model)
    alike = len({(codec.shape, codec.dtype, codec.scale) for codec in codecs}) == 1
    if alike and len(codecs[0].shape) == 3 and not by_agent:
        spec = _array_input(codecs, model)
        shape = list(spec.shape)
        shape[0 if spec.channels_first else 2] *= len(codecs)
        return "channels", replace(spec, shape=tuple(shape))
    lengths = [math.prod(codec.shape) for codec in codecs]
    shape_of_all = (len(codecs), max(lengths)) if by_agent else (sum(lengths),)
    return "rows" if by_agent else "joined", _standardized(shape_of_all, codecs, model)


def _floats(
    shape: tuple[int, ...], dtype: Any, statistics: Statistics | None, model: ModelConfig
) -> InputSpec:
    """Networks compute in float32, so float64 is kept only as far as the normaliser."""
    if statistics is None or not model.normalize_observations:
        return InputSpec(shape, "float32", 1.0, False)
    return InputSpec(shape, dtype, 1.0, True, statistics=statistics)


def _standardized(
    shape: tuple[int, ...], codecs: Sequence[ObservationCodec], model: ModelConfig
) -> InputSpec:
    """For the values of all these codecs in one array of floats."""
    dtype = "float64" if any(codec.dtype == "float64" for codec in codecs) else "float32"
    if not all(map(_is_small, codecs)):
        return _floats(shape, dtype, "robust", model)
    return _floats(shape, dtype, "faint" if any(c.fractional for c in codecs) else None, model)


def _is_small(codec: ObservationCodec) -> bool:
    """Its values lie in [-1, 1] as they are. Bytes that may reach 255 often stay far below."""
    return codec.unit_range and codec.scale == 1


def _array_input(codecs: Sequence[ObservationCodec], model: ModelConfig) -> InputSpec:
    codec = codecs[0]
    # The codec turns round the pictures whose layout is plain, and leaves the rest as they come.
    first = codec.shape == codec.space.shape and _channels_first(codec.shape, model)
    spec = replace(_standardized(codec.shape, codecs, model), channels_first=first)
    if codec.dtype != "uint8":
        return spec
    spec = replace(spec, dtype="uint8", scale=codec.scale)
    if spec.normalize and is_picture(spec.network_shape):
        return replace(spec, normalize=False, by_peak=True)
    return spec


def _channels_first(shape: tuple[int, ...], model: ModelConfig) -> bool:
    if len(shape) != 3:
        return False
    if model.channels_first is not None:
        return model.channels_first
    return shape[0] != shape[1] == shape[2] > 2 or shape[0] < IMAGE_SIDE <= min(shape[1:])


def parts_of(whole: ObservationCodec, model: ModelConfig, lists: bool) -> tuple[Part, ...]:
    """The leaves of a space, as Gymnasium orders them. With `lists`, entities keep their axis."""
    parts, start = [], 0
    for name, shape, scale in _shapes(whole, lists):
        parts.append(Part(name, start, shape, scale, _channels_first(shape, model)))
        start += math.prod(shape)
    for rows, mask in lists_among(parts).items():
        if mask is not None and mask.shape != rows.shape[:1]:
            raise UserError(
                f"The observation's {mask.name} does not have one number for each row of "
                f"{rows.name}. Declare it as MultiBinary({rows.shape[0]}), or rename it."
            )
    return tuple(parts)


def _shapes(whole: ObservationCodec, lists: bool) -> Iterator[tuple[str, tuple[int, ...], float]]:
    most = whole.max_entities
    for name, leaf in leaves(whole.space):
        codec = ObservationCodec(leaf, whole.largest_one_hot, most)
        declared = tuple(map(int, leaf.shape or ()))
        if lists and declared[-1:] == (0,):
            continue
        if lists and isinstance(leaf, spaces.Sequence):
            yield name, (most, spaces.flatdim(leaf.feature_space)), 1.0
            yield f"{name}_mask", (most,), 1.0
        elif len(codec.shape) == 3:
            yield name, declared if len(declared) == 3 else codec.shape, codec.scale
        elif lists and len(declared) == 2 and isinstance(leaf, spaces.Box | spaces.MultiBinary):
            yield name, declared, codec.scale
        else:
            yield name, codec.shape, codec.scale
