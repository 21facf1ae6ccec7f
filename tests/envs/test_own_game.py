"""Whole runs on games of other people's habits, and the examples of docs/own-game.md."""

import re
import shlex
from pathlib import Path

import pytest
from games.habit_games import draw_globally
from games.habit_play import lamps
from gymnasium.spaces import Box, Discrete, Tuple
from in_process import SMALL, returns, train_small

import marl
from marl import registry
from marl.composition import compose
from marl.envs.game import Game

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "own-game.md").read_text()
BATCHED, PLUGIN = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def factory(make):
    return f"env.factory={registry.register(make)}"


def test_the_game_written_as_arrays_reaches_its_optimum():
    Path("guess.py").write_text(BATCHED)
    assert returns(train_small("env.factory=guess.py:Guess", steps=2000))["left"] > 0.9


def test_the_plugins_defaults_apply_through_a_factory(monkeypatch):
    monkeypatch.syspath_prepend(DOCS / "example_plugin")
    Path("with_plugin.py").write_text(PLUGIN)
    ppo, vdn = (
        compose(["env.factory=with_plugin.py:signal", f"algorithm={name}"])
        for name in ("mappo", "vdn")
    )
    assert (ppo.algorithm["gamma"], vdn.algorithm["gamma"], ppo.algorithm["lr"]) == (0.9, 0.9, 1e-3)
    assert Game(ppo.env).spec.teams == {"pair": ("sender", "receiver")}


def test_the_wrappers_command_stacks_two_frames_with_an_indicator():
    (command,) = re.findall(r"marl train (.*env\.wrappers.*)", PAGE)
    spec = Game(compose(shlex.split(command)).env).spec
    assert spec.observation_codecs["agent_0"].shape == (2 * (18 + 3),)


def test_rivals_with_one_stem_learn_tuple_actions_and_log_their_info():
    make = lamps(
        moves=Tuple([Discrete(2), Box(1, 3, (1,), int)]),
        press=lambda action: action[1][0] - 1,
        pay=lambda hits: hits - hits[::-1],
        tell=lambda env, index: {"round": env.round},
    )
    with pytest.warns(UserWarning, match="team of one"):
        run = train_small(factory(make), "algorithm=happo", steps=2500)
    # Four hits, less a random rival's third of four.
    assert returns(run, "players.a_1=random")["a_0"] == pytest.approx(4 - 4 / 3, abs=0.4)
    assert run.metrics["game/round"] == 4


def test_one_seed_gives_one_run_of_a_game_that_draws_globally():
    game = factory(lamps(draw=draw_globally("numpy")))
    runs = [marl.load(train_small(game, steps=400).path).path for _ in range(2)]
    first, second = ((path / "policies.safetensors").read_bytes() for path in runs)
    assert first == second


def test_training_refuses_a_fault_before_it_makes_a_folder(refused):
    make = lamps(moves=Box(-1e6, 1e6, (1,)), press=sum)
    assert "bounds" in refused("train", factory(make), *SMALL, "run_dir=run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"level": 0}, "is always 0"), ({"rounds": -1}, "No episode has ended")],
)
def test_training_says_once_that_it_cannot_learn(cli, changes, words):
    outcome = cli("train", factory(lamps(**changes)), *SMALL, "stop.env_steps=400")
    assert outcome.status == 0 and outcome.err.count(words) == 1
