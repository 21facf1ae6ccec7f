"""The entry point of AlphaZero. Torch and Numba are imported only with a learner."""

import math
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
import psutil

from marl import AlgorithmPlugin, GameSpec, UserError
from marl_plugins.search import board
from marl_plugins.search.settings import AlphaZeroSettings


def _refusal(game: GameSpec, agents: tuple[str, ...]) -> str | None:
    if reason := board.refusal(game):
        return reason
    if len(agents) < 2:
        return "it learns by self-play, so both agents must learn, with the same settings"
    return None


def _policy(spec: Any, settings: AlphaZeroSettings) -> Any:
    if spec.model.load()[0].memory:
        raise UserError(
            f"Search judges each position alone, and model={spec.model.name} has a memory. "
            "Use model=auto."
        )
    return replace(spec, shared_encoder=spec.model.share_encoder is not False)


def _check(run_spec: Any) -> None:
    if run_spec.config.env.controller:
        raise UserError("alphazero trains on a game's own rules. Remove env.controller.")
    board.board_of(run_spec.game.spec)
    size = run_spec.settings.window * sum(
        math.prod(one.observation.shape) * np.dtype(one.observation.dtype).itemsize
        + 5 * sum(one.choices)
        for one in run_spec.policy_specs.values()
    )
    if size > (memory := psutil.virtual_memory().total) / 2:
        raise UserError(
            f"The window needs {size / 2**30:,.1f} GB, which is over half of this machine's "
            f"{memory / 2**30:,.1f}. Lower algorithm.window."
        )


alphazero = AlgorithmPlugin(
    family="alphazero",
    settings=AlphaZeroSettings,
    learner=lambda: resolve_name("marl_plugins.search.learner:AlphaZeroLearner"),
    chooser=lambda *given: resolve_name("marl_plugins.search.self_play:SelfPlay")(*given),
    critic="own",
    policy=_policy,
    refusal=_refusal,
    check=_check,
)
