"""Hydra as its users know it, and the order in which defaults and files lie."""

import logging
import textwrap
import time
from pathlib import Path

import pytest
import yaml

from marl import UserError, registry
from marl.composition import compose, composing

TINY = [
    "env=matrix",
    "stop.env_steps=16",
    "algorithm.num_envs=4",
    "evaluation.episodes=0",
    "loggers=[]",
    "resources.threads=1",
]
GAME = """
    import argparse
    import marl
    from tiny_games import Cue

    argparse.ArgumentParser().parse_args()
    TASK = {"gamma": 0.5, "tau": 0.5, "ppo": {"lr": 0.25, "epochs": 7}, "mappo": {"epochs": 8}}
    plugin = marl.EnvPlugin(make=Cue, defaults={"algorithm": TASK, "stop": {"env_steps": 77}})
"""


def write(**files):
    for name, text in files.items():
        path = Path(name.replace("__", "/") + ("" if name.endswith(".py") else ".yaml"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))


def stored(folder):
    return yaml.safe_load(Path(folder, "config.yaml").read_text())


@pytest.mark.parametrize("how", [["--config-dir", "conf"], ["hydra.searchpath=[file://conf]"]])
def test_a_users_own_option_builds_on_a_plugin_and_beats_the_games_defaults(how):
    write(conf__algorithm__slow="defaults: [mappo, _self_]\nlr: 1e-5", **{"game.py": GAME})
    found = compose(["env.factory=game.py:plugin", "algorithm=slow", *how]).algorithm
    assert [found[key] for key in ("name", "lr", "gamma", "epochs")] == ["mappo", 1e-5, 0.5, 8]
    with pytest.raises(UserError, match="Did you mean 'slow'"):
        compose(["env=rps", "algorithm=slo", *how])


@pytest.mark.parametrize(
    "text",
    [
        "defaults: [train, {override algorithm: mappo}, {override env: rps}, _self_]",
        "defaults: [{algorithm: mappo}, {env: rps}, _self_]",
        "defaults: [train]\nenv: rps\nalgorithm: mappo",
        "env: rps\nalgorithm: {name: mappo}",
        "defaults: [base]",
    ],
)
def test_a_primary_config_of_ones_own(text):
    write(conf__mine=f"{text}\nseed: 3\nrun_dir: here", conf__base="env: rps\nalgorithm: mappo")
    same, mine = ["env=rps", "seed=3", "run_dir=here"], ["-cd", "conf", "--config-name=mine"]
    assert compose([*mine, "algorithm.lr=1"]) == compose(
        [*same, "algorithm=mappo", "algorithm.lr=1"]
    )
    changes = ["algorithm=iql", "competition=league"]
    assert compose([*changes, *mine]) == compose([*same, *changes])


def test_an_experiment_builds_on_the_file_beside_it():
    write(
        deep__base="env: rps\nalgorithm: {name: mappo, lr: '${base_lr}'}\nbase_lr: 0.5\nseed: 1",
        deep__child="defaults: [base]\nenv: matrix\nseed: 2",
        experiments__base="seed: 99",
    )
    config = compose(["+experiment=deep/child.yaml", "base_lr=0.25", "+my.note=x"])
    assert (config.env.name, config.algorithm["name"], config.seed) == ("matrix", "mappo", 2)
    assert config.algorithm["lr"] == 0.25
    assert config.extra == {"base_lr": 0.25, "my": {"note": "x"}}
    assert compose(["experiment=deep/child.yaml", "algorithm.lr=1"]).algorithm["lr"] == 1


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("sed=1", "Did you mean 'seed'"),
        ("lr=1", "Did you mean 'algorithm.lr'"),
        ("+algoritm.lr=1", "Did you mean 'algorithm.lr'"),
        ("my.note=x", "+my.note=VALUE"),
        ("experiment=stray.yaml", "stray.yaml, line 2"),
        ("--config-dir nowhere", "not a folder"),
        ("--config-name nothing", "--config-dir"),
        ("--frobnicate", "--frobnicate"),
        ("-m seed=0,1 hydra/sweeper=optuna", "marl sweep"),
        ("algorithm=mine.py", "path/to/file.py:NAME"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(refused, words, reason):
    write(stray="seed: 1\nlr: 0.1")
    assert reason in refused("train", "env=rps", *words.split())
    assert not Path("runs").exists()


def test_a_missing_launcher_names_the_command_that_installs_it(refused, monkeypatch):
    monkeypatch.setitem(composing.LAUNCHERS, "absent", "absent")
    assert 'pip install "marl-arena[launchers]"' in refused("train", "-m", "hydra/launcher=absent")


def test_a_games_defaults_apply_however_it_is_named_and_to_every_algorithm():
    mine = """
        import dataclasses, marl
        @dataclasses.dataclass(frozen=True)
        class Settings(marl.AlgorithmPlugin.based_on("ippo").settings):
            bonus: float = 2.0
        mine = marl.AlgorithmPlugin.based_on("ippo", settings=Settings)
    """
    write(**{"game.py": GAME, "mine.py": mine})
    live = registry.register(registry.load("env", "game.py:plugin"))
    for game in ("env.factory=game.py:plugin", "env=game.py:plugin", f"env.factory={live}"):
        config = compose([game, "algorithm=mine.py:mine"])
        found = [config.algorithm[key] for key in ("name", "gamma", "lr", "epochs", "bonus")]
        assert found == [f"{Path('mine.py').resolve()}:mine", 0.5, 0.25, 7, 2.0]
        assert "tau" not in config.algorithm and config.stop.env_steps == 77
    config = compose(["env=game.py:plugin", "algorithm=iql", "stop.minutes=1"])
    assert (config.algorithm["gamma"], config.algorithm["tau"]) == (0.5, 0.5)
    assert config.stop.env_steps is None


def test_hydra_names_the_runs_folder_from_any_key(cli):
    words = [
        "hydra.run.dir=out/${algorithm.name}_${algorithm.epochs}",
        "hydra.output_subdir=.hydra",
    ]
    outcome = cli("train", *TINY, *words, "+my.folder=${hydra:runtime.output_dir}")
    assert outcome.status == 0, outcome.err
    assert stored("out/ippo_4")["extra"]["my"]["folder"] == str(Path("out/ippo_4").resolve())
    assert "env=matrix" in Path("out/ippo_4/.hydra/overrides.yaml").read_text()


def test_a_multirun_that_a_file_describes_with_relative_paths(cli):
    many = """
        algorithm: {num_envs: 4}
        hydra:
          mode: MULTIRUN
          job: {chdir: true}
          sweeper: {params: {seed: "3,4"}}
          sweep: {dir: "jobs_${now:%Y}", subdir: "${hydra.job.override_dirname}"}
    """
    shared = "env: {factory: 'game.py:plugin'}\nstop: {env_steps: 16}\nevaluation: {episodes: 0}"
    write(**{"game.py": GAME}, experiments__shared=shared)
    write(
        experiments__many="defaults: [shared]\nwarm_start: first\ntrust: true"
        + textwrap.dedent(many)
    )
    assert cli("train", "experiment=shared", "algorithm.num_envs=4", "run_dir=first").status == 0
    outcome = cli("train", "experiment=many")
    assert outcome.status == 0, outcome.err
    for seed in (3, 4):
        assert stored(f"jobs_{time.strftime('%Y')}/experiment=many,seed={seed}")["seed"] == seed


def test_cfg_and_info_show_without_training(cli, monkeypatch, caplog):
    # Hydra prints --info through the root logger, which it leaves changed.
    monkeypatch.setattr(logging.root, "handlers", [])
    caplog.set_level(logging.WARNING)
    assert cli("train", "env=rps", "--cfg", "job", "-p", "env.name").out == "rps\n"
    assert "algorithm/mappo" in cli("train", "--info", "env=rps", "algorithm=mappo").out
    assert "marl_conf" in cli("train", "--info", "searchpath").out
    assert not list(Path().iterdir())


def test_one_file_imports_the_private_parts_of_hydra():
    sources = Path(registry.__file__).parent.rglob("*.py")
    users = [path.name for path in sources if "hydra._" in path.read_text("utf-8")]
    assert users == ["hydra_internals.py"]
