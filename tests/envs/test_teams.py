"""Teams are declared, or follow from an exact rule, or are not known."""

import shlex

import numpy as np
import pytest
from games.habit_games import Lamps, LampsInTurns
from games.habit_play import game_of, lamps, notices, verdict

from marl import EnvPlugin
from marl.composition import compose
from marl.envs.learnability import check_before_training
from marl.envs.teams import Teams, how_to_set

APART = {"a_0": ("a_0",), "a_1": ("a_1",)}
TOGETHER = {"a": ("a_0", "a_1")}
FOUR = ["a_0", "a_1", "a_2", "a_3"]


def lead(hits):
    return hits - hits[::-1]


def shared(hits):
    return np.full(len(hits), hits.sum())


class OneLeavesFirst(Lamps):
    """Those in play are paid the same, and a_0 is out after the first step."""

    def step(self, actions):
        observations, rewards, ended, cut, infos = super().step({"a_0": 0} | actions)
        first = self.round == 1
        ended["a_0"] |= first
        self.agents = self.agents and ["a_1"]
        parts = observations, dict.fromkeys(rewards, 1.0), ended, cut, infos
        return tuple({a: part[a] for a in actions} for part in parts)


@pytest.mark.parametrize(
    ("make", "teams", "source"),
    [
        (lamps(pay=shared), TOGETHER, "same_pay"),
        (lamps(pay=shared, possible_agents=["cat", "dog"]), {"team": ("cat", "dog")}, "same_pay"),
        (lamps(pay=np.ones_like, possible_agents=["p1", "p2"]), {"p": ("p1", "p2")}, "same_pay"),
        (lamps(pay=lead), APART, "zero_sum"),
        (lamps(pay=lambda hits: 1e-9 * lead(hits)), APART, "zero_sum"),
    ],
)
def test_an_exact_rule_gives_the_teams(make, teams, source):
    game = game_of(make)
    assert (game.spec.teams, game.spec.team_source) == (teams, source)
    assert not notices(check_before_training, game)


@pytest.mark.parametrize(
    "make",
    [
        Lamps,
        LampsInTurns,
        OneLeavesFirst,
        lamps(pay=np.zeros_like),
        lamps(pay=lambda hits: 1e-9 * hits),
        lamps(pay=lambda hits: shared(hits) - [0.001, 0]),
        lamps(pay=lambda hits: lead(hits) - 0.1),
        lamps(possible_agents=FOUR, pay=lambda hits: hits[0] * np.array([1, -1, 1, -1])),
    ],
)
def test_otherwise_they_are_not_known_and_nobody_is_put_together(make):
    spec = game_of(make).spec
    assert not spec.teams_known and all(len(team) == 1 for team in spec.teams.values())


def test_a_team_reward_needs_known_teams_in_training_and_in_marl_check():
    assert "env.teams=" in verdict(Lamps, reward="team_sum")[0]
    assert verdict(Lamps, reward="team_sum", teams={"a": ["a_0", "a_1"]}) == (None, [])


@pytest.mark.parametrize("names", [FOUR, [0, 1], [(0, 0), (0, 1)], ["it's?a=1", "null", "$x/y.z"]])
def test_the_overrides_in_a_refusal_can_be_pasted(names):
    game = game_of(lamps(possible_agents=names))
    words = [word.rstrip(".") for word in shlex.split(how_to_set(game.spec)) if "=" in word]
    for word, count in zip(words, (1, 2), strict=True):
        teams = compose(["env=matrix", word]).env.teams
        assert len(game_of(lamps(possible_agents=names), teams=teams).spec.teams) >= count
        assert sorted(a for team in teams.values() for a in team) == sorted(game.spec.agents)


def test_teams_that_are_given_are_not_questioned():
    game = game_of(lamps(pay=lead), teams={"a": ["a_0", "a_1"]})
    assert not notices(check_before_training, game) and game.spec.teams == TOGETHER


@pytest.mark.parametrize(
    ("recorded", "teams"),
    [(TOGETHER, TOGETHER), ({"a": ["a_0"]}, TOGETHER), (APART, APART)],
)
def test_a_checkpoint_keeps_the_teams_that_it_recorded(recorded, teams):
    plugin = EnvPlugin(make=lamps(pay=lead), teams=lambda agents: {"other": agents})
    assert game_of(plugin, Teams(recorded, "declared")).spec.teams == teams


def test_a_checkpoint_keeps_how_its_teams_were_found():
    for teams, source in (TOGETHER, "same_pay"), (APART, "unknown"):
        spec = game_of(lamps(pay=lead), Teams(teams, source)).spec
        assert (spec.teams, spec.team_source) == (teams, source)
