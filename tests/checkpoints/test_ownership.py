"""What this user made opens without trust=true, and nothing else passes for it."""

import json
import os
import shutil
import stat
from dataclasses import asdict
from pathlib import Path

import pytest
from forked_commands import forked

import marl
from marl.checkpoints import finding
from marl.sweeps import state as states
from marl.sweeps.settings import SweepOptions
from marl.sweeps.space import Space

SMALL = ["algorithm.num_envs=2", "algorithm.batch_env_steps=16", "evaluation.episodes=0"]
SMALL += ["stop.env_steps=16", "resources.threads=1", "env.kwargs.max_cycles=2"]
OWN_GAME = "env.factory=marl_plugins.rps:rps"
THEIRS = "open({!r}, 'w').close()"


@pytest.fixture
def ran(tmp_path):
    """Writes a stranger's theirs.py, and gives the file that running it would make."""
    Path("theirs.py").write_text(THEIRS.format(str(tmp_path / "ran")))
    return tmp_path / "ran"


@pytest.fixture
def run():
    return marl.train([OWN_GAME, *SMALL, "run_dir=run"], progress=False).path


def change(path, edit):
    data = json.loads(Path(path).read_text())
    edit(data)
    Path(path).write_text(json.dumps(data))


@pytest.mark.slow
def test_an_own_run_opens_in_another_process_also_when_renamed(run):
    run.rename("renamed")
    before = f"import os; os.environ['XDG_STATE_HOME'] = {os.environ['XDG_STATE_HOME']!r}"
    with forked("resume", "run_dir=renamed", "stop.env_steps=32", before=before) as command:
        assert command.status() == 0, command.err
    assert marl.load("renamed").env_steps == 32
    key = Path(os.environ["XDG_STATE_HOME"], "marl/key")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600


def test_a_copy_a_changed_manifest_and_another_users_run_need_trust(run, refused, ran, monkeypatch):
    assert "trust=true" in refused("evaluate", f"checkpoint={shutil.copytree(run, 'copy')}")
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(Path("another").absolute()))
        assert "trust=true" in refused("evaluate", "checkpoint=run")
    marl.load(run)
    manifest = finding.find(run) / "manifest.json"
    change(manifest, lambda data: data["config"]["env"].update(factory="theirs.py:game"))
    assert "trust=true" in refused("evaluate", "checkpoint=run")
    assert "trust=true" in refused("resume", "run_dir=run", "stop.env_steps=32")
    assert not ran.exists()


@pytest.mark.parametrize("source", ["own_game", "own_game.py"])
@pytest.mark.slow
def test_an_own_run_takes_no_code_from_the_folder_that_it_is_opened_in(source, tmp_path):
    mine, theirs, ran = tmp_path / "mine", tmp_path / "theirs", tmp_path / "ran"
    mine.mkdir(), theirs.mkdir()
    (mine / "own_game.py").write_text(
        "from marl_plugins.rps import rps\ntry: import optional_part\nexcept ImportError: pass"
    )
    for name in ("own_game.py", "optional_part.py"):
        (theirs / name).write_text(THEIRS.format(str(ran)))
    before = f"import os; os.environ['XDG_STATE_HOME'] = {os.environ['XDG_STATE_HOME']!r}"
    for folder, words in [
        (mine, ["train", f"env.factory={source}:rps", *SMALL, "run_dir=../run"]),
        (theirs, ["resume", "run_dir=../run", "stop.env_steps=32"]),
        (theirs, ["evaluate", "checkpoint=../run", "episodes=1"]),
    ]:
        with forked(*words, before=f"{before}; os.chdir({str(folder)!r})") as command:
            assert command.status() == 0, command.err
    assert not ran.exists()


def test_with_no_home_to_write_in_a_process_still_knows_its_own_runs(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("file").absolute()))
    assert marl.load(marl.train([OWN_GAME, *SMALL], progress=False)).env_steps == 16


def strangers_sweep(*fixed, started_in=".", point=None):
    space = Space(["env=rps", *SMALL, *fixed], {"seed": ["0", "1"]})
    trial = states.Trial(0, point or {"seed": "0"}, [None])
    state = states.SweepState(space, SweepOptions(), started_in, trial.point, {}, [trial], own=True)
    Path("sweep").mkdir()
    Path("sweep/sweep.json").write_text(json.dumps(asdict(state)))
    return ["sweep", *space.fixed, "seed=0,1", "run_dir=sweep"]


@pytest.mark.parametrize(
    "word",
    [
        "callbacks=[theirs.py:Hook]",
        "env.factory=theirs",
        "+my.note=${oc.env:HOME}",
        "env.preprocessing.level=../level",
    ],
)
def test_a_strangers_sweep_names_no_code_place_or_variable(word, refused, ran):
    strangers_sweep(word)
    assert refused("resume", "run_dir=sweep").count("trust=true") == 1
    assert not ran.exists()


def test_a_strangers_sweep_does_not_choose_the_working_folder(refused, tmp_path):
    Path("theirs").mkdir()
    Path("theirs/there.yaml").write_text("seed: 1")
    strangers_sweep("experiment=there.yaml", started_in=str(tmp_path / "theirs"))
    assert "there.yaml" in refused("resume", "run_dir=sweep")


def test_repeating_a_command_takes_no_override_from_a_strangers_trial(refused, ran):
    command = strangers_sweep(point={"seed": "0", "algorithm": "theirs.py:mine"})
    assert "trust=true" in refused(*command)
    assert not ran.exists()


@pytest.mark.parametrize("link", ["trial_000", "best.yaml", ".stop", "trial_001/checkpoints"])
def test_a_link_out_of_a_sweep_is_not_followed(link, refused, tmp_path):
    command = strangers_sweep()
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text("mine")
    Path("sweep/trial_001").mkdir()
    Path("sweep", link).symlink_to(tmp_path / "mine")
    for words in (["resume", "run_dir=sweep"], ["resume", "run_dir=sweep", "trust=true"], command):
        assert "is a link" in refused(*words)
    assert Path("mine/config.yaml").read_text() == "mine"


def test_a_sweep_is_own_until_it_is_changed_and_resuming_does_not_adopt_a_strangers():
    strangers_sweep()
    folder = Path("sweep")
    state = states.read(folder)
    state.write(folder)
    assert not state.own and not states.read(folder).own
    state.own = True
    state.write(folder)
    assert states.read(folder).own
    change("sweep/sweep.json", lambda data: data.update(started_in="/"))
    assert not states.read(folder).own
