import shutil
from pathlib import Path

import pytest
import tiny_games
from in_process import SMALL, train_small

import marl

CUE = ("env.factory=tiny_games:Cue", *SMALL, "stop.env_steps=200", "run_dir=run")


@pytest.mark.parametrize("fault", ["observation", "reward"])
def test_nan_stops_the_run_and_names_the_agent(refused, fault):
    error = refused("train", *CUE, f"env.kwargs.fault={fault}")
    assert "a_1" in error and fault in error and "NaN" in error


def test_a_game_that_raises_shows_its_own_traceback_once_and_frees_the_run_dir(cli):
    outcome = cli("train", *CUE, "env.kwargs.fault=raises")
    assert outcome.status == 1
    assert outcome.err.count("ZeroDivisionError: the game's own bug") == 1
    assert "tiny_games.py" in outcome.err and not Path("run").exists()


def test_a_game_trains_from_a_file_and_its_checkpoint_needs_trust(refused):
    shutil.copy(tiny_games.__file__, "my game é.py")
    run = train_small("env.factory=my game é.py:Cue", steps=1)
    # This process trusts the folder that it trained in.
    copy = shutil.copytree(run.path, "from a stranger")
    assert "trust=true" in refused("evaluate", f"checkpoint={copy}")
    assert "trust=true" in refused("resume", f"run_dir={copy}", "stop.env_steps=99")
    assert marl.load(run.path, trust=True).make_env().possible_agents == ["a_0", "a_1"]
