"""A game gets its arguments as they were given, in training and ever after."""

import collections
import json
import math
import random
import shlex
from dataclasses import asdict
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import yaml
from games import argument_games
from games.argument_games import Orchard, Season
from in_process import SMALL

import marl
from marl import files
from marl.checkpoints import migrations
from marl.config import overrides
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.errors import GameError
from marl.evaluation.settings import EvaluateSettings
from marl.reports.runs import flat

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
GAMES = "games.argument_games"
TRAINING = [*SMALL, f"env.factory={GAMES}:Orchard", "stop.env_steps=1", "evaluation.episodes=2"]
WORDS = [
    "env.kwargs={prices:{7:1},season:WINTER,gate:[2,3],stock:inf}",
    f"env.wrappers=[{{wrapper:{GAMES}:Bonus,table:{{true:1}},season:winter}}]",
]
YAML = f"""
env:
  kwargs: {{prices: {{7: 1}}, season: WINTER, gate: [2, 3], stock: .inf}}
  wrappers: [{{wrapper: "{GAMES}:Bonus", table: {{true: 1}}, season: WINTER}}]
"""
PYTHON = {
    "env.kwargs": {"prices": {7: 1}, "season": Season.WINTER, "gate": (2, 3), "stock": math.inf},
    "env.wrappers": [{"wrapper": f"{GAMES}:Bonus", "table": {True: 1}, "season": Season.WINTER}],
}
TEXTS = ["", "7", "true", "null", "a.b", "a b", "é", "x:y", "it's", "[", "1e3", "50%", "~", "\\"]
KEYS = [*TEXTS, -3, 0.5, 1e-9, False, None, (1, 2), (0.5, ("a", None)), (), math.inf, Path("a/b")]
SINGLES = [*KEYS, 2**70, 1.0, -math.inf, math.nan, range(1, 9, 2), {1}, frozenset({(1, 2)})]
SINGLES += [np.arange(6, dtype=np.float32).reshape(2, 3), np.array([math.inf]), np.zeros((0, 2))]


def made(factory="Orchard", **kwargs):
    return Game(EnvConfig(factory=f"{GAMES}:{factory}", kwargs=kwargs)).make()


def pay(run, *words):
    return marl.evaluate(run, ["episodes=2", *words])["agents"]["picker_0"]["returns"][0]


def any_value(rng, depth):
    kind = rng.choice(["single", list, tuple, dict] if depth else ["single"])
    if kind == "single":
        return rng.choice(SINGLES)
    items = [any_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return dict(zip(rng.sample(KEYS, 3), items, strict=False)) if kind is dict else kind(items)


def test_any_argument_comes_back_from_an_override_a_manifest_and_a_config_file():
    rng = random.Random(0)
    for value in [*SINGLES, dict.fromkeys(KEYS, 1), *(any_value(rng, 3) for _ in range(30))]:
        pairs = overrides.dotted({"env": {"kwargs": {"any": value}}})
        words = [f"{key}={overrides.written(item, key)}" for key, item in pairs]
        env = EnvConfig(**overrides.settings_from(EvaluateSettings, words).env)
        stored = files.plain(asdict(env))
        manifest, file = json.dumps(stored, allow_nan=False), yaml.dump(stored, sort_keys=False)
        for data in json.loads(manifest), yaml.safe_load(file):
            assert repr(made(**data["kwargs"]).any) == repr(value)
            assert EnvConfig(**data) == env


@pytest.mark.parametrize(
    "source", ["words", pytest.param("file", marks=pytest.mark.slow), "python"]
)
def test_later_commands_play_the_game_that_was_trained(source):
    Path("orchard.yaml").write_text(YAML)
    words = {"words": WORDS, "file": ["experiment=orchard.yaml"], "python": []}[source]
    run = marl.train([*TRAINING, *words], **(PYTHON if source == "python" else {}))
    assert run.metrics["evaluation/score"] == pay(run) == 11_111
    assert pay(run, "env.kwargs.prices.7=2") == pay(run, "env.kwargs.prices={7:2}") == 11_112
    resumed = marl.resume(run, [f"stop.env_steps={run.env_steps + 1}"])
    assert resumed.env_steps > run.env_steps and resumed.metrics["evaluation/score"] == 11_111
    again = marl.train([f"experiment={run.path / 'config.yaml'}", "run_dir=again"])
    assert again.metrics["evaluation/score"] == 11_111


def test_a_report_takes_an_argument_from_python_for_the_one_that_was_typed():
    given = {"prices": {7: 1}, "gate": (2, 3), "season": Season.WINTER}
    shown = dict(flat(files.plain(EnvConfig(kwargs=given).kwargs)))
    assert shown == {"prices.7": "1", "gate": "[2,3]", "season": "WINTER"}


@pytest.mark.slow
def test_a_remote_runner_and_a_sweep_get_them_too():
    run = marl.train([*TRAINING, "resources.runners=1"], **PYTHON)
    assert run.metrics["return/agent/picker_0"] == 11_111
    swept = {"env.kwargs.gate": [(2, 3), (4, 5)], "env.kwargs.prices": [{7: 1}, {7: 2}]}
    result = marl.sweep([*TRAINING, "env.kwargs.season=WINTER"], **swept)
    assert [trial["score"] for trial in result["trials"]] == [112, 111, 12, 11]
    best = marl.train([f"experiment={result['best']['experiment']}"])
    assert best.metrics["evaluation/score"] == 112


@pytest.mark.parametrize("factory", ["Orchard", "Passes", "forwards", "in_turns"])
@pytest.mark.parametrize("season", ["WINTER", "winter", "Season.WINTER", Season.WINTER])
def test_an_enum_is_found_where_the_argument_is_passed_on(factory, season):
    assert made(factory, season=season).unwrapped.pay == 10


def test_a_registered_game_gets_its_enum():
    class Registered(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(2)])

        def __init__(self, season=Season.SPRING):
            seen.append(season)

    seen = []
    gymnasium.register("Orchard-v0", Registered)
    for season in "WINTER", Season.WINTER:
        Game(EnvConfig(id="Orchard-v0", kwargs={"season": season})).make()
    assert seen == [Season.WINTER] * 2


def test_declared_types_are_followed_at_every_depth():
    given = {"seasons": {"WINTER": ["spring"]}, "by_number": {"3": 1.5}, "folder": "maps"}
    found = made("declares", **given, either="WINTER", walls=[[1, 2], [3, 4]]).any
    seasons = {Season.WINTER: [Season.SPRING]}
    assert found == (seasons, {3: 1.5}, Path("maps"), "WINTER", ((1, 2), (3, 4)))


def test_a_game_that_changes_its_argument_changes_no_other_copy():
    game = Game(EnvConfig(factory=f"{GAMES}:uses_up", kwargs={"queue": [1, 2]}))
    assert [game.make().any, game.make().any, game.config.kwargs] == [2, 2, {"queue": [1, 2]}]


@pytest.mark.parametrize(
    ("kwargs", "cause"),
    [
        ({"any": [print]}, "env.kwargs.any holds a value of type builtin_function"),
        ({"any": collections.defaultdict(int)}, "defaultdict"),
        ({"any": {1: "a", "1": "b"}}, "spelt alike"),
        ({"any": {(Season.WINTER, 1): 0}}, "has the key"),
        ({"any": Season.WINTER}, "Annotate the parameter with Season"),
        ({"season": "WINTR"}, "Did you mean 'WINTER'"),
        ({"any": ["__array__", "object", [1], 0]}, "cannot be read"),
        ({"any": {"__text__(%70ath)": "secrets"}}, "cannot be read"),
    ],
)
def test_what_cannot_be_stored_or_read_is_refused_at_the_start(kwargs, cause):
    with pytest.raises(marl.UserError, match=cause):
        marl.train([*TRAINING, "run_dir=run"], **{"env.kwargs": kwargs})
    assert not Path("run").exists()


@pytest.mark.parametrize("factory", ["has_a_bug", "has_a_bug_and_needs"])
def test_a_games_own_bug_is_not_blamed_on_its_arguments(factory):
    with pytest.raises(GameError, match=r"(?s)argument_games\.py.*has no len"):
        made(factory, rows=4)


def test_an_argument_that_a_game_cannot_take_is_named():
    with pytest.raises(marl.UserError, match="refused rows=3: rows must be even\n"):
        made("wants_even_rows", rows=3)
    with pytest.raises(marl.UserError, match=r"refused rows=a: .*argument_games\.py, line"):
        made("wants_even_rows", rows="a")


def test_a_game_registered_with_the_old_gym_is_told_so():
    pytest.importorskip("gym").register("OldOrchard-v0", entry_point=Orchard)
    with pytest.raises(marl.UserError, match=r"(?s)old package gym.*env\.factory"):
        Game(EnvConfig(id="OldOrchard-v0")).make()


def test_the_next_command_works_as_printed_and_films_a_game_with_no_render_mode(cli):
    words = [*TRAINING, f"env.factory={argument_games.__file__}:Orchard", "run_dir=it's [a], run"]
    printed = cli("train", *words, "env.kwargs.gate=[2,3]").out.partition("Next: marl ")[2]
    assert cli(*shlex.split(printed), "video=clip.gif").status == 0
    assert Path("clip.gif").is_file()


def test_an_old_run_of_overcooked_v2_keeps_its_view_of_the_whole_kitchen():
    env = {"name": "jaxmarl", "kwargs": {"task": "overcooked_v2_demo", "negative_rewards": True}}
    kwargs = migrations.config({"env": env, "algorithm": {"name": "ippo"}}, 2)["env"]["kwargs"]
    assert kwargs["agent_view_size"] is None and kwargs["negative_rewards"]
    assert migrations.config({"env": env}, 3)["env"] == env


def test_an_old_run_that_gave_an_enums_name_keeps_the_game_that_got_text():
    env = {"factory": "games.argument_games:Orchard", "kwargs": {"season": "WINTER"}}
    old = migrations.config({"env": env, "algorithm": {"name": "ippo"}}, 2)["env"]
    assert [Game(EnvConfig(**one)).make().unwrapped.pay for one in (old, env)] == [0, 10]


def test_a_quoted_marker_cannot_hide_the_name_of_code_from_the_rule_of_trust():
    hidden = {"wrapper": "__text__(games.argument_games%3AOrchard)"}
    assert EnvConfig(wrappers=[hidden]).wrappers[0]["wrapper"] == hidden["wrapper"]
