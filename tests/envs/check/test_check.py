import json
from pathlib import Path

import pytest

from marl import UserError
from marl.cli.commands.check import CheckSettings, command
from marl.config.env import EnvConfig
from marl.envs.check.twin import twin_mismatch
from marl.envs.game import Game

GAMES = Path(__file__).with_name("faulty_games.py")
TWINNED = EnvConfig(factory=f"{GAMES}:twinned", kwargs={"rounds": 3})


def check(env):
    result = command.run(CheckSettings(env, steps=30))
    command.show(result)
    return result


def dice(fault):
    return check(EnvConfig(factory=f"{GAMES}:Dice", kwargs={"fault": fault}))


def with_status(status, result):
    return {one["check"]: one for one in result["findings"] if one["status"] == status}


def test_a_sound_game_passes_with_its_speed(capsys):
    result = json.loads(json.dumps(dice(None)))
    assert result["ok"]
    assert {"spaces", "api", "observations", "masks", "seeding"} <= set(with_status("ok", result))
    assert not with_status("warning", result)
    assert list(result["env_steps_per_second"]) == ["reference"]
    assert "env steps a second" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["leduc_holdem", "tictactoe", "matrix", "simple_push"])
def test_built_in_games_pass(name):
    result = check(EnvConfig(name=name))
    assert result["ok"]
    has_twin = name != "leduc_holdem"
    assert ("twin" in with_status("ok", result)) == has_twin
    assert ("twin" in result["env_steps_per_second"]) == has_twin


@pytest.mark.parametrize(
    ("fault", "name", "words"),
    [
        ("no size", "spaces", "no fixed size"),
        ("raises", "play", "the dice fell off"),
        ("nan", "observations", "a_0's observation['observation'] holds NaN"),
        ("infinite reward", "rewards", "a_0 got a reward"),
        ("empty mask", "masks", "allows no legal action"),
        ("undrawn", "pictures", "Without a render_mode"),
    ],
)
def test_each_fault_is_found_and_has_a_fix(fault, name, words, capsys):
    result = dice(fault)
    finding = with_status("failed", result)[name]
    assert not result["ok"]
    assert words in finding["detail"]
    assert finding["fix"]
    assert f"Fix: {finding['fix']}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("fault", "name", "words"),
    [
        ("new space", "api", "exact same space"),
        ("too high", "observations", "outside its bounds"),
        ("late mask", "masks", "nobody got one at its start"),
        ("unseeded", "seeding", "a_0's observation"),
        ("leftover", "seeding", "a_0's observation"),
        ("endless", "endings", "No episode has ended"),
        ("unpaid", "rewards", "always 0"),
    ],
)
def test_a_fault_that_training_bears_is_a_warning(fault, name, words, monkeypatch):
    monkeypatch.setattr("marl.envs.probe.PATIENCE", 1)
    result = dice(fault)
    warnings = with_status("warning", result)
    assert result["ok"] and name not in with_status("ok", result)
    assert words in warnings[name]["detail"]


@pytest.mark.parametrize(
    "env", [EnvConfig(), EnvConfig(name="matrx"), EnvConfig(name="matrix", kwargs={"rounds": 0})]
)
def test_bad_input_is_an_error_and_not_a_finding(env):
    with pytest.raises(UserError):
        check(env)


def test_a_right_twin_has_no_mismatch():
    assert twin_mismatch(Game(TWINNED), 0) is None


@pytest.mark.parametrize(
    "fault", ["rewards", "observation", "terminated", "mask", "state", "metric"]
)
def test_a_wrong_twin_is_caught(fault, monkeypatch):
    game = Game(TWINNED)
    monkeypatch.setattr(game.plugin.twin, "fault", fault)
    assert fault in twin_mismatch(game, 0)
    assert list(with_status("failed", check(TWINNED))) == ["twin"]


def test_a_twin_that_resets_other_copies_is_caught(monkeypatch):
    game = Game(TWINNED)
    monkeypatch.setattr(game.plugin.twin, "fault", "resets all")
    assert "After a reset" in twin_mismatch(game, 0)


def test_a_particle_twin_with_slightly_wrong_physics_is_caught(monkeypatch):
    monkeypatch.setattr("marl_plugins.mpe.physics.DEFAULT_ACCELERATION", 5.01)
    assert twin_mismatch(Game(EnvConfig(name="simple_adversary")), 0) is not None


def test_a_game_with_no_twin_is_not_called_a_match():
    assert "has no twin" in twin_mismatch(Game(EnvConfig(name="simple")), 0)
