"""OpenSpiel's games, on `pyspiel` itself: `env=open_spiel env.kwargs.task=leduc_poker`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from marl import EnvPlugin, GameSpec, NoTree, NoTwin
from marl_plugins.open_spiel import teams, views
from marl_plugins.open_spiel.env import OpenSpielEnv, SimultaneousEnv, TurnBasedEnv
from marl_plugins.open_spiel.lookahead import OpenSpielLookahead, has_perfect_information
from marl_plugins.open_spiel.rules import load
from marl_plugins.open_spiel.table import table_of
from marl_plugins.open_spiel.twin import TableTwin

_DEFAULTS = {
    # A game's value is its undiscounted return.
    "algorithm": {"ppo": {"gamma": 1.0}},
    # One network plays every seat, and not every game's tensor says whose it is.
    "model": {"agent_id": True},
    "callbacks": ["exploitability"],
}


def _make(render_mode: str | None = None, **kwargs: Any) -> OpenSpielEnv:
    rules = load(**kwargs)
    return (SimultaneousEnv if rules.simultaneous else TurnBasedEnv)(rules, render_mode)


def _twin(spec: GameSpec, size: int, rng: np.random.Generator, **kwargs: Any) -> TableTwin:
    try:
        return TableTwin(spec, size, rng, table_of(load(**kwargs)))
    except NoTree as reason:
        raise NoTwin(f"{reason}.") from None


_ANY_TASK = EnvPlugin(
    make=_make,
    twin=_twin,
    tree=lambda **kwargs: table_of(load(**kwargs)).tree,
    rules=lambda **kwargs: OpenSpielLookahead(load(**kwargs)),
    groups=lambda agents: {"player": agents},
    use_state=False,
    text=views.text,
    move_name=views.move_name,
    defaults=_DEFAULTS,
)


def _for_task(**kwargs: Any) -> EnvPlugin:
    game = load(**kwargs).game
    # Where the stakes vary, as in poker, the mean return is the measure and not the share of wins.
    won_or_lost = game.utility_sum() == 0 and (game.min_utility(), game.max_utility()) == (-1, 1)
    short = game.max_game_length() <= 20
    sides, defaults = teams.count(game), _DEFAULTS
    if sides < game.num_players():
        # A team's best response cannot be calculated, so there is no exploitability to log.
        defaults = _DEFAULTS | {"env": {"reward": "team_mean"}, "callbacks": []}
    return replace(
        _ANY_TASK,
        teams=partial(teams.seated, sides),
        has_winner=won_or_lost and sides > 1,
        perfect_information=has_perfect_information(game),
        episodes=1000 if short else 100,
        defaults=defaults,
    )


open_spiel = EnvPlugin(for_kwargs=_for_task)
