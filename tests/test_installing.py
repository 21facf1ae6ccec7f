"""The wheel, the tutorial's package, and other people's plugins."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from in_process import returns, train_small

from marl import registry

ROOT = Path(__file__).parents[1]
LITTER = shutil.ignore_patterns("__pycache__", "build", "*.egg-info")


@pytest.mark.slow
def test_the_wheel_trains_the_tutorials_game_on_a_remote_runner_from_any_folder():
    for name in ("marl", "conf", "plugins", "experiments"):
        shutil.copytree(ROOT / name, f"source/{name}", ignore=LITTER)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    shutil.copytree(ROOT / "docs/example_plugin", "example", ignore=LITTER)
    install = ["install", "-q", "--no-deps", "--no-build-isolation", "--no-index", "--no-compile"]
    subprocess.run(
        [sys.executable, "-m", "pip", *install, "--target=site", "./source", "./example"],
        check=True,
    )
    site = Path("site").resolve()
    for folder in ("marl", "conf", "plugins", "experiments"):
        package = "marl" if folder == "marl" else f"marl_{folder}"
        for file in Path("source", folder).rglob("*.*"):
            assert (site / package / file.relative_to(f"source/{folder}")).exists()
    program = f"""
        import sys
        from marl.cli.main import main
        small = ["algorithm.num_envs=16", "algorithm.batch_env_steps=256", "stop.env_steps=8000"]
        assert main(["check", "env=signal"]) == 0
        assert main(["train", "env=signal", *small, "resources.runners=1", "run_dir=run"]) == 0
        assert main(["evaluate", "checkpoint=run", "output=result.json"]) == 0
        assert main(["train", "experiment=benchmark_mpe", "stop.env_steps=1"]) == 0
        for name, module in list(sys.modules.items()):
            assert not name.startswith("marl") or module.__file__.startswith({str(site)!r}), name
    """
    Path("elsewhere").mkdir()
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        cwd="elsewhere",
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(line.startswith("Note: ") for line in done.stderr.splitlines()), done.stderr
    assert json.loads(Path("elsewhere/result.json").read_text())["agents"]["sender"]["mean"] > 0.9


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package with these entry points appear installed."""

    def add(package, **groups):
        info = tmp_path / "site" / f"{package}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        entries = "".join(f"[marl.{group}]\n{line}\n" for group, line in groups.items())
        (info / "entry_points.txt").write_text(entries)
        monkeypatch.syspath_prepend(tmp_path / "site")
        registry._installed.cache_clear()

    yield add
    registry._installed.cache_clear()


def test_a_broken_plugin_fails_only_when_chosen_and_names_its_package(install, cli, refused):
    install("shaky", envs="wobbly = not_there:env", commands="wobble = not_there:command")
    assert "wobbly" in cli("list").out
    assert cli("--help").status == cli("train", "env=rps", "--cfg", "job").status == 0
    assert "package shaky" in refused("train", "env=wobbly")
    assert "package shaky" in refused("wobble")


def test_two_plugins_with_one_name_are_both_named(install, refused):
    install("copycat", envs="rps = tiny_games:Cue")
    assert "copycat and marl-arena" in refused("train", "env=rps")


@pytest.mark.filterwarnings("ignore:All .* episodes had identical")
def test_algorithms_models_opponents_and_commands_come_in_by_the_same_door(install, cli):
    install(
        "extras",
        envs="cue = tiny_games:Cue",
        algorithms="reinforce = outside_plugins:reinforce",
        models="one_layer = outside_plugins:one_layer",
        opponents="contrary = outside_plugins:Contrary",
        commands="greet = outside_plugins:greet",
    )
    words = ["algorithm=reinforce", "model=one_layer", "model.width=4", "players.a_1=contrary"]
    run = train_small("env=cue", *words, "algorithm.lr=0.2", steps=6000)
    assert returns(run) == pytest.approx({"a_0": 1, "a_1": 0}, abs=0.05)
    assert cli("greet", "name=you", "output=said.json").out == "Hello, you\n"
    assert json.loads(Path("said.json").read_text()) == {"greeted": "you"}
