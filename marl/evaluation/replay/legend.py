"""What a page needs to name the numbers of an agent's observations and actions."""

import math
from collections.abc import Sequence
from typing import Any

from gymnasium import spaces

from marl.envs.batched import BatchedEnv
from marl.envs.game import Game
from marl.envs.game_code import GameCode
from marl.envs.sequences import padded_space
from marl.envs.spaces import ObservationCodec, leaves
from marl.models.input_specs import _channels_first
from marl.models.spec import ModelConfig

Data = dict[str, Any]


def legend(game: Game, env: BatchedEnv, agent: str, model: ModelConfig) -> Data:
    """`model` is that of the agent's policy, which may say how a board's planes lie."""
    seen, done = game.spec.observation_codecs[agent], game.spec.action_codecs[agent]
    # A controller has the spaces of another env, and so that env's names.
    plugin, kwargs = game.spec.source.plugin, game.spec.source.arguments()
    actions: Sequence[str] = ()
    numbers: Sequence[str] = ()
    with GameCode(game.name):
        if plugin.action_names is not None and not done.shape:
            actions = plugin.action_names(**kwargs)
        if plugin.observation_names and plugin is game.plugin and not game.config.wrappers:
            numbers = plugin.observation_names(env.envs[0], agent) if hasattr(env, "envs") else ()
    parts = _parts(seen, model)
    if (len(numbers),) == seen.shape and len(parts) == 1:
        parts = [{"name": "", "start": 0, "shape": seen.shape, "names": [*map(str, numbers)]}]
    options = sum(done.choices)
    return {
        "name": agent,
        "parts": parts,
        "choices": done.choices,
        "actions": [*map(str, actions[:options])] if len(actions) >= options else [],
    }


def _parts(codec: ObservationCodec, model: ModelConfig) -> list[Data]:
    """Each has its `start` and `shape`. An image's `strides` go by row, column and plane."""
    if len(codec.shape) == 3:
        height, width, planes = codec.shape
        # A tape holds the last axis first.
        shape, strides = [height, width, planes], [width, 1, height * width]
        if codec.shape == codec.space.shape and _channels_first(codec.shape, model):
            shape, strides = shape[1:] + shape[:1], strides[1:] + strides[:1]
        return [{"name": "", "start": 0, "shape": shape, "strides": strides}]
    parts, start = [], 0
    for name, leaf in leaves(padded_space(codec.space, codec.max_entities)):
        own = ObservationCodec(leaf, codec.largest_one_hot)
        size = math.prod(own.shape)
        part: Data = {"name": name, "start": start, "shape": [size]}
        if isinstance(leaf, spaces.Discrete) and size == leaf.n:
            part["first"] = int(leaf.start)
        elif isinstance(leaf, spaces.Box | spaces.MultiBinary) and len(own.shape) == 3:
            first, second, third = (*map(int, leaf.shape), 1)[:3]
            shape, strides = [first, second, third], [second * third, third, 1]
            if len(leaf.shape) == 3 and _channels_first((first, second, third), model):
                shape, strides = shape[1:] + shape[:1], strides[1:] + strides[:1]
            part |= {"shape": shape, "strides": strides}
        elif isinstance(leaf, spaces.Box | spaces.MultiBinary) and leaf.shape:
            part["shape"] = [*map(int, leaf.shape)]
        parts.append(part)
        start += size
    return parts if (start,) == codec.shape else [{"name": "", "start": 0, "shape": codec.shape}]
