"""Othello without the joystick: a move is a square."""

from typing import Any

import numpy as np

from marl import EnvPlugin, GameSpec
from marl_plugins.othello_board.boards import ACTION_NAMES, AGENTS, PLANES
from marl_plugins.othello_board.drawing import clickable
from marl_plugins.othello_board.game import OthelloBoard
from marl_plugins.othello_board.lookahead import OthelloLookahead
from marl_plugins.othello_board.rules import Rules
from marl_plugins.othello_board.twin import OthelloTwin
from marl_plugins.search.rules import square_symmetries

_DEFAULTS = {
    "algorithm": {
        "ppo": {
            # The twin's moves cost less than a second pass over old ones.
            "epochs": 1,
            "batch_env_steps": 8192,
            "minibatches": 16,
            "lr": 1.5e-3,
            # A late win is as good as an early one.
            "gamma": 1.0,
            # One result says little about each of thirty moves, so the critic is trusted more.
            "gae_lambda": 0.7,
            # Self-play soon settles on a few lines unless it is made to vary them.
            "entropy": 0.05,
            "entropy_end": 0.0,
        }
    },
    "model": {"planes": 16, "hidden": [256, 256]},
}


def _make(render_mode: str | None = None, **kwargs: Any) -> OthelloBoard:
    return OthelloBoard(Rules(**kwargs), render_mode)


def _twin(
    spec: GameSpec,
    size: int,
    rng: np.random.Generator,
    render_mode: str | None = None,
    **kwargs: Any,
) -> OthelloTwin:
    return OthelloTwin(spec, size, rng, Rules(**kwargs))


def _scores(env: OthelloBoard) -> dict[str, float]:
    scores = env.unwrapped.board.scores()[:, 0]
    return {f"score/{agent}": float(score) for agent, score in zip(AGENTS, scores, strict=True)}


othello_board = EnvPlugin(
    make=_make,
    arguments=lambda: vars(Rules()) | {"render_mode": None},
    twin=_twin,
    groups=lambda agents: {"player": agents},
    teams=lambda agents: {"first": agents[:1], "second": agents[1:]},
    has_winner=True,
    metrics=_scores,
    perfect_information=True,
    symmetries=lambda **_: square_symmetries(8, len(PLANES), other_actions=1),
    rules=lambda render_mode=None, **kwargs: OthelloLookahead(Rules(**kwargs)),
    action_names=lambda **_: ACTION_NAMES,
    text=lambda env, _: env.unwrapped.as_text(),
    board=lambda env, _: clickable(env.unwrapped.board),
    interchangeable=True,
    defaults=_DEFAULTS,
)
