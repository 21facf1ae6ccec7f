"""SuperSuit's preprocessing, run once on the screen that the agents share."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import supersuit

from marl_plugins.atari.console import Console
from marl_plugins.atari.resizing import resized
from marl_plugins.atari.settings import Preprocessing

# From the screen, and the height and width that are wanted, to a picture of that size.
Crop = Callable[[np.ndarray, int, int], np.ndarray]


def preprocessed(
    console: Console, settings: Preprocessing, crop: Crop | None = None
) -> gymnasium.Env[Any, Any]:
    """The console in SuperSuit's wrappers, with `crop`, if there is one, in place of the resize.

    Pictures come out as [channels, height, width], and rewards as a pair: raw, and to learn from.
    """
    env: Any = console
    is_picture = len(env.observation_space.shape) == 3
    if is_picture:
        shrink = crop or (resized if settings.resize else None)

        def planes(frame: np.ndarray, _space: Any = None) -> np.ndarray:
            if shrink is not None:
                frame = shrink(frame, settings.height, settings.width)
            # Whole planes move through the stack far faster than interleaved channels do.
            return frame.transpose(2, 0, 1)

        shape = planes(np.zeros(env.observation_space.shape, np.uint8)).shape
        space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        env = supersuit.observation_lambda_v0(env, planes, lambda _: space)
    env = supersuit.frame_stack_v2(env, settings.frame_stack, stack_dim=0)
    limit = 1 if settings.clip_rewards else np.inf
    return supersuit.reward_lambda_v0(
        env, lambda raw: (raw, np.minimum(np.maximum(raw, -limit), limit))
    )
