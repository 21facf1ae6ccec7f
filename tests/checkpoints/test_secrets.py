"""A secret is stored as its reference, and read again from the environment."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from omegaconf import OmegaConf

import marl
from marl import files
from marl.composition import compose
from marl.composition.loader import resolved

SECRET, PASSWORD = "hunter2-sesame", "open-sesame"
SMALL = ["algorithm.num_envs=2", "algorithm.batch_env_steps=16", "evaluation.episodes=2"]
SMALL += ["stop.env_steps=16", "resources.threads=1"]
MINE = """
import marl
from marl_plugins.rps import rps

def game(token):
    if len(token) < 8:
        raise marl.UserError(f"{token} is no token.")
    open("../game", "w").write(token)
    return rps.make(max_cycles=2)

class Hook(marl.Callback):
    def __init__(self, url):
        self.url = url

    def on_start(self, run):
        open("../hook", "w").write(self.url)
"""
GAME = ["env.factory=mine.py:game", "env.kwargs.token=${oc.env:SECRET}"]
HOOK = f"callbacks=[{{callback:mine.py:Hook,url:'https://me:{PASSWORD}@tracker.invalid/a'}}]"


@pytest.fixture(autouse=True)
def with_secrets(monkeypatch):
    """In a folder in which no secret may appear. What the code was given is noted beside it."""
    Path("work").mkdir()
    monkeypatch.chdir("work")
    monkeypatch.setenv("SECRET", SECRET)
    monkeypatch.setenv("MARL_PASSWORD_ME_TRACKER_INVALID", "")
    Path("mine.py").write_text(MINE)


def leaks():
    return [p for p in Path().rglob("*") if p.is_file() and b"sesame" in p.read_bytes()]


def test_no_file_holds_a_secret_and_resuming_reads_it_again(cli, refused, monkeypatch):
    words = [*GAME, *SMALL, HOOK, "+my.token=${oc.env:SECRET}", "+my.header='Bearer ${my.token}'"]
    words += ["hydra.run.dir=run", "hydra.output_subdir=.hydra", "output=result.json"]
    outcome = cli("train", *words)
    assert outcome.status == 0 and "sesame" not in outcome.out + outcome.err
    assert Path("../game").read_text() == SECRET and PASSWORD in Path("../hook").read_text()
    stored = yaml.safe_load(Path("run/config.yaml").read_text())
    assert stored["extra"]["my"]["header"] == "Bearer ${oc.env:SECRET}"
    assert cli("report", "runs=run", "clip=false", "cross_play=false", "folder=false").status == 0
    assert Path("run/.hydra/overrides.yaml").exists() and not leaks()

    monkeypatch.delenv("SECRET")
    assert "export SECRET=" in refused("evaluate", "checkpoint=run")
    monkeypatch.setenv("SECRET", "another-sesame")
    monkeypatch.delenv("MARL_PASSWORD_ME_TRACKER_INVALID")
    resume = ["resume", "run_dir=run", "stop.env_steps=32"]
    assert "export MARL_PASSWORD_ME_TRACKER_INVALID=" in refused(*resume)
    monkeypatch.setenv("MARL_PASSWORD_ME_TRACKER_INVALID", "new-sesame")
    outcome = cli(*resume)
    assert outcome.status == 0 and "SECRET, which has changed" in outcome.err
    assert Path("../game").read_text() == "another-sesame"
    assert Path("../hook").read_text() == "https://me:new-sesame@tracker.invalid/a"
    assert not leaks()


def test_a_strangers_reference_reads_nothing(cli, refused):
    assert cli("train", "env=rps", *SMALL, "+my.token=${oc.env:SECRET}", "run_dir=run").status == 0
    shutil.copytree("run", "theirs")
    assert marl.load("theirs").config["extra"] == {"my": {"token": "${oc.env:SECRET}"}}
    assert "reads your environment" in refused("resume", "run_dir=theirs", "stop.env_steps=32")
    for path in Path("theirs").rglob("manifest.json"):
        manifest = json.loads(path.read_text())
        manifest["config"]["env"]["kwargs"]["a"] = "${oc.env:SECRET}"
        path.write_text(json.dumps(manifest))
    assert "reads your environment" in refused("evaluate", "checkpoint=theirs")


def test_messages_and_the_shown_config_hold_no_secret(cli, refused, monkeypatch):
    assert "sesame" not in cli("train", *GAME, HOOK, "--cfg", "job").out
    assert "sesame" not in refused("train", "env=rps", HOOK[:-1])
    assert "${oc.env:SECRET}" in refused("train", "env=rps", "algorithm.lr=${oc.env:SECRET}")
    monkeypatch.setenv("SECRET", "sesame")
    assert "${oc.env:SECRET} is no token" in refused("train", *GAME)


def test_marls_own_numbers_and_unused_defaults_are_stored_as_values(monkeypatch):
    monkeypatch.setenv("N", "3")
    words = ["seed=${oc.env:N}", "algorithm.lr=${oc.env:N}", "+my.a=${oc.env:UNSET_HERE,plain}"]
    config = compose(["env=rps", *words, "env.kwargs.max_cycles=${oc.decode:${oc.env:N}}"])
    kept = [config.seed, config.algorithm["lr"], config.env.kwargs, config.extra]
    assert files.plain(kept) == [3, 3.0, {"max_cycles": 3}, {"my": {"a": "plain"}}]


def test_runs_whose_variables_differ_have_different_configs(monkeypatch):
    first = compose(GAME).variables
    assert first == compose(GAME).variables
    monkeypatch.setenv("SECRET", "another-sesame")
    assert first != compose(GAME).variables


def test_a_secret_is_followed_through_a_programs_own_config():
    whole = {
        "keys": {"a": ["${oc.env:SECRET}"]},
        "marl": {"extra": "${keys}", "b": "${.extra.a.0}!"},
    }
    data = resolved(OmegaConf.create(whole).marl)
    assert data == {"extra": {"a": [SECRET]}, "b": f"{SECRET}!"}
    assert files.plain(data) == {"extra": whole["keys"], "b": "${oc.env:SECRET}!"}
