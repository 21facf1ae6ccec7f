"""The Python functions, and the examples of docs/python.md and docs/config.md."""

import io
import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

import marl
from marl import registry
from marl.composition import compose
from marl.config.overrides import parse, written
from marl.sweeps.grammar import written_as_sweep
from marl.training import running

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language):
    """The blocks of a page. Those that begin with a file's name are written to that file."""
    text = (DOCS / page).read_text("utf-8")
    found = []
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if name := re.match(r"# (\S+\.(py|yaml))\n", block):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(block)
        elif kind == language:
            found.append(block)
    return found


@pytest.mark.parametrize("sweeps", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_examples_run_as_in_a_notebook(sweeps):
    cells, names = examples("python.md", "python"), {"__name__": "notebook", "marl": marl}
    for cell in [cells[1], cells[-1]] if sweeps else cells[:-1]:
        exec(cell, names)
    assert names["mine"].env_steps == 300
    if sweeps:
        assert {one["values"]["algorithm.lr"] for one in names["found"]["trials"]} == {1e-3, 3e-3}
        assert names["best"]["episodes"] == 5
    else:
        assert len(names["table"]["players"]) == 3 and Path("rps.html").is_file()
        assert marl.load(names["mine"]).make_env().possible_agents == ["agent_0", "agent_1"]
        assert callable(marl.report) and callable(marl.sweep)


def test_training_under_the_users_own_hydra_application(monkeypatch):
    examples("python.md", "python")
    words = [
        "rate=0.125",
        "hydra.run.dir=job",
        "hydra/job_logging=none",
        "hydra/hydra_logging=none",
    ]
    monkeypatch.setattr(sys, "argv", ["app.py", *words])
    runpy.run_path(str(Path("app.py").resolve()), run_name="__main__")
    algorithm = yaml.safe_load(Path("job/config.yaml").read_text())["algorithm"]
    assert (algorithm["name"], algorithm["lr"]) == ("mappo", 0.125)


def test_the_config_pages_commands_compose():
    lines = "".join(examples("config.md", "sh")).splitlines()
    commands = [shlex.split(line)[2:] for line in lines if "slow" in line or "base_lr" in line]
    commands.append(shlex.split(lines[-1])[2:])
    rates = [compose(words).algorithm["lr"] for words in commands]
    assert rates == [1e-3, 1e-5, 1e-5, 1e-5]


def test_the_reference_of_keys_is_current_and_explains_each():
    page = runpy.run_path(str(DOCS / "config_reference.py"))["page"]()
    assert page == (DOCS / "config.md").read_text("utf-8"), "Run: python docs/config_reference.py"
    assert not [line for line in page.splitlines() if line.endswith("|  |")]


@pytest.fixture
def config_of(monkeypatch):
    """What `marl.train` would train."""

    def capture(*arguments, **keys):
        seen = []
        monkeypatch.setattr(running, "train", lambda config, *_, **__: seen.append(config) or ".")
        marl.train(*arguments, **keys)
        return seen[0]

    return capture


def test_every_form_of_overrides_gives_one_config(config_of):
    words = ["env=rps", "algorithm=mappo", "algorithm.lr=3e-4", "model.hidden=[8]", "run_dir=a, b"]
    nested = {"env": "rps", "algorithm": {"name": "mappo", "lr": 3e-4}, "model": {"hidden": [8]}}
    dotted = {"algorithm": "mappo", "algorithm.lr": np.float64(3e-4), "model.hidden": (8,)}
    wanted = compose(words)
    assert config_of(nested, run_dir=Path("a, b")) == wanted
    assert config_of(dotted, env="rps", run_dir="a, b") == wanted
    own = OmegaConf.create(nested | {"run_dir": "${where}", "where": "a, b"})
    with pytest.warns(UserWarning, match="where"):
        config = config_of(own)
    assert (config.run_dir, config.extra) == ("a, b", {"where": "a, b"})
    assert config.algorithm == wanted.algorithm


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("env=rps seed=1", "as a list"),
        ({"env": "rps", "algorithm.lrr": 1}, "Did you mean 'algorithm.lr'"),
        ({"env": "rps", "nonsense": 1}, "Unknown key 'nonsense'"),
        ({"env.kwargs.board": object()}, "env.kwargs.board holds a value of type object"),
        ([3], "list of key=value"),
    ],
)
def test_bad_overrides_are_refused(overrides, reason):
    with pytest.raises(marl.UserError, match=reason):
        marl.train(overrides)


def test_a_script_that_trains_as_it_is_imported_is_stopped():
    Path("script.py").write_text("import marl\nmarl.train(env='rps')\nGame = None\n")
    with pytest.raises(marl.UserError, match="__main__"):
        registry.load("env", "script.py:Game")


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text("aé 1,='\\\"[:"),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.text("a/:,", min_size=1, max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(VALUES)
def test_a_python_value_reaches_the_config_unchanged(value):
    assert repr(parse(f"key={written(value, 'key')}").value()) == repr(value)


def test_a_list_is_swept_unless_the_setting_is_a_list():
    assert written_as_sweep(np.array([1, 2]), "seed") == "1,2"
    assert written_as_sweep([8, 8], "model.hidden") == "[8,8]"
    assert written_as_sweep([[8], [4, 4]], "model.hidden") == "[8],[4,4]"
    assert written_as_sweep("interval(0,1)", "algorithm.gamma") == "interval(0,1)"


def test_every_command_is_a_function_and_stays_one():
    import marl.exploiting.exploit
    import marl.exporting.export
    import marl.playing.play

    for name in set(registry.built_in("command")) - {"rps"}:
        assert callable(getattr(marl, name)), name


def test_a_plugins_command_is_called_by_its_words():
    assert marl.call("rps solve", a=5)["value"] == pytest.approx(2)
    for words, reason in [("rps slove", "Did you mean 'solve'"), ("list all", "no command 'all'")]:
        with pytest.raises(marl.UserError, match=reason):
            marl.call(words)


def test_a_function_gives_what_its_command_writes_and_prints_nothing(cli, capsys):
    def result_of(*words):
        assert cli(*words, "output=result.json").status == 0
        return json.loads(Path("result.json").read_text())

    words = ["env=rps", "players.player_0=rock"]
    found, installed = marl.exploit(words, output="found.json"), marl.list()
    assert capsys.readouterr().out == ""
    assert found["exploitability"] == 1
    assert json.loads(Path("found.json").read_text()) == result_of("exploit", *words)
    assert installed == result_of("list")


def test_a_game_that_is_an_object_can_be_checked():
    from tiny_games import Cue

    assert marl.check(env=lambda: Cue(), steps=20)["ok"]


def test_a_policy_is_exported_from_python():
    (model,) = marl.export("trained:rps", seat="player_0", onnx="rps.onnx")["models"]
    assert Path(model["path"]).samefile("rps.onnx")


def test_a_person_plays_from_python(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("paper\n" * 3))
    game = {"name": "rps", "kwargs": {"max_cycles": 3}}
    result = marl.play(env=game, seat="player_0", players={"player_1": "rock"}, episodes=1)
    assert result["returns"] == {"player_0": [3], "player_1": [-3]}
