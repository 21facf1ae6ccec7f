"""A folder's name stays the text that was typed."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marl.composition import compose
from marl.composition.composing import composed
from marl.config.overrides import parse, settings_from
from marl.evaluation.settings import EvaluateSettings, TournamentSettings
from marl.reports.settings import ReportSettings
from marl.sweeps.grammar import read_space

ODD = ["20260105_0930", "007", "1e3", "1.10", "100_000", "nan", "True"]


@pytest.mark.parametrize("name", ODD)
def test_every_command_reads_it_as_text(name):
    assert settings_from(ReportSettings, [f"runs={name}"]).runs == name
    assert settings_from(ReportSettings, [f"runs=[a, {name}]"]).runs == ["a", name]
    players = f"players=[{name},{{who:{name},name:{name},simulations:5}}]"
    entrant = {"who": name, "name": name, "simulations": 5}
    assert settings_from(TournamentSettings, [players]).players == [name, entrant]
    seats = [f"players.a={name}", f"players={{b:{name},c:{{who:{name},weight:2}}}}"]
    seated = {"a": name, "b": name, "c": {"who": name, "weight": 2}}
    assert settings_from(EvaluateSettings, seats).players == seated
    swept = read_space([f"warm_start={name},b"]).lists["warm_start"]
    assert [parse(f"x={text}").value() for text in swept] == [name, "b"]


def test_training_reads_it_as_text():
    keys = "run_dir", "warm_start", "players.player_0", "evaluation.against"
    config = compose(["env=rps", *(f"{key}=007" for key in keys), "teacher={who:007,greedy:true}"])
    found = config.run_dir, config.warm_start, config.players["player_0"], config.evaluation.against
    assert found == ("007",) * 4 and config.teacher == {"who": "007", "greedy": True}
    assert composed(["env=rps", "hydra.run.dir=1.10"]).hydra.run.dir == "1.10"


@pytest.mark.parametrize("name", ["a,b", "[old]", "range(3)", "int(3)"])
def test_a_folder_that_exists_may_look_like_a_list_or_a_sweep(name):
    Path(name).mkdir()
    assert settings_from(ReportSettings, [f"runs={name}"]).runs == name


def test_under_any_key_a_date_is_text_and_other_text_is_left_alone():
    value = parse("env.kwargs={map:20260105_0930,host:h:80,n:[1_000,'1_0, 2',2.5],b:true}").value()
    assert value == {"map": "20260105_0930", "host": "h:80", "n": [1000, "1_0, 2", 2.5], "b": True}


@given(st.integers() | st.floats(allow_nan=False))
def test_numbers_stay_numbers(number):
    assert parse(f"env.kwargs.n={number:_}").value() == number
    assert parse(f"players={{who:mcts,n:{number!r}}}").value()["n"] == number
