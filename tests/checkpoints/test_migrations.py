"""No old run or sweep may pick up one of today's defaults.

format_N/defaults.json holds what that release composed, for each of its algorithms and models.
If a test here fails because you added a key or changed a default, say in
marl/checkpoints/migrations/ what the earlier releases did.
"""

import functools
import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import yaml

import marl
from marl import UserError, files
from marl.checkpoints import finding, migrations, run_folder
from marl.checkpoints.format import Manifest
from marl.composition import compose
from marl.config import validation
from marl.config.validation import flat
from marl.sweeps import checks
from marl.sweeps import state as states
from marl.sweeps.as_begun import Trials

HERE = Path(__file__).parent
RELEASED = {
    int(file.parent.name.removeprefix("format_")): json.loads(file.read_text())
    for file in sorted(HERE.glob("format_*/defaults.json"))
}
CHECKPOINTS = sorted(HERE.glob("format_*/*/checkpoints/step_*"))


@functools.cache
def today(words):
    return files.plain(asdict(compose(words.split())))


def stored_sweep(version, change=lambda data: None):
    folder = Path(shutil.copytree(HERE / f"format_{version}" / "sweep", "sweep"))
    data = json.loads((folder / "sweep.json").read_text())
    change(data)
    (folder / "sweep.json").write_text(json.dumps(data))
    return folder


@pytest.mark.parametrize("version", RELEASED)
def test_an_upgraded_config_leaves_no_key_to_a_default(version):
    for words, stored in RELEASED[version].items():
        upgraded = migrations.config(stored, version)
        assert flat(upgraded).keys() == flat(today(words)).keys(), words
        assert migrations.config_file(stored) == upgraded, words
        assert migrations.config_file(today(words)) == today(words)


@pytest.mark.parametrize("version", RELEASED)
def test_a_trial_gets_the_defaults_of_the_release_that_began_its_sweep(version):
    for words, stored in RELEASED[version].items():
        then = migrations.comparable(migrations.config(stored, version))
        trial = migrations.trial(today(words), version, {"env", "algorithm", "model"}, then)
        assert migrations.comparable(trial) == then, words


def test_an_upgraded_manifest_leaves_no_key_to_a_default():
    for folder in [*CHECKPOINTS, *finding.shipped().values()]:
        written = finding.read_manifest(folder)
        if written["format_version"] < migrations.FORMAT_VERSION:
            upgraded = migrations.manifest(written)
            built = asdict(validation.build(Manifest, upgraded))
            assert flat(built).keys() == flat(upgraded).keys(), folder


def test_a_file_that_was_written_by_hand_is_left_alone():
    config = {"env": {"name": "rps"}, "evaluation": {"against": "random"}}
    assert migrations.config_file(config) == config


def test_an_old_sweep_keeps_its_recipe_under_the_new_name():
    def change(data):
        data["space"]["fixed"].append("experiment=rps_adaptive")

    folder = stored_sweep(2, change)
    states.read(folder).write(folder)
    assert "experiment=rps" in states.read(folder).space.fixed


def test_an_old_sweep_keeps_a_number_that_its_recipe_has_changed_since():
    state = states.read(stored_sweep(2, lambda data: data["config"].update({"algorithm.tau": 0.3})))
    assert Trials(state.space, compose, state).config(state.first).algorithm["tau"] == 0.3


def test_an_old_sweep_is_the_same_though_it_stored_keys_as_text(monkeypatch):
    def change(data):
        data["space"]["fixed"] += [
            "callbacks=[{callback:a,rates:{0:1,50:inf}}]",
            "players.agent_0={who:random,table:{1:2},word:'${oc.env:WORD}'}",
        ]
        data["config"] |= {
            "callbacks": '[{"callback": "a", "rates": {"0": 1, "50": null}}]',
            "players.agent_0.who": "random",
            "players.agent_0.table.1": 2,
            "players.agent_0.word": "open",
        }

    def check():
        config = Trials(state.space, compose, state).config(state.first)
        checks.check_same(Path("sweep"), state, replace(state, config=checks.identity(config)))

    state = states.read(stored_sweep(2, change))
    monkeypatch.setenv("WORD", "open")
    check()
    state.space.fixed.append("callbacks=[{callback:a,rates:{0:1,60:inf}}]")
    with pytest.raises(UserError, match="another sweep"):
        check()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": migrations.FORMAT_VERSION + 1}, "newer than"),
        ({"format_version": -1}, "damaged"),
        ({"begun_in": 0}, "damaged"),
        ({"config": None}, "damaged"),
        ({"space": []}, "damaged"),
    ],
)
def test_a_sweep_that_cannot_be_read_is_refused(change, message):
    with pytest.raises(UserError, match=message):
        states.read(stored_sweep(2, lambda data: data.update(change)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "last"),
    [
        (1, {"algorithm.name": "qmix", "algorithm.gamma": 0.8, "algorithm.spread_phases": False}),
        (2, {"algorithm.name": "qmix", "checkpoints.mode": "max"}),
    ],
)
def test_a_sweep_of_each_release_resumes_to_its_end(cli, version, last):
    """That release wrote it. It is cut back to a finished trial and a half-done one, of three."""
    folder = stored_sweep(version)
    before = states.read(folder)
    begun = run_folder.read_metrics(folder / "trial_001")
    assert [trial.state for trial in before.trials] == ["finished", "unfinished"]
    outcome = cli("resume", "run_dir=sweep")
    assert outcome.status == 0, outcome.err
    after = states.read(folder)
    assert [trial.state for trial in after.trials] == ["finished"] * 3
    assert (after.trials[0], after.begun_in) == (before.trials[0], version)
    rows = run_folder.read_metrics(folder / "trial_001")
    assert rows[: len(begun) - 1] == begun[:-1] and rows[-1]["env_steps"] == 480
    old, new = (marl.load(folder / name).contents.record for name in ("trial_000", "trial_002"))
    assert new.game_teams == old.game_teams
    kept = {
        "model.agent_id": False,
        "algorithm.reward_scale": 1.0,
        "env.reward": "own",
        "env.largest_one_hot": None,
        "checkpoints.best": old.config["checkpoints"]["best"],
    }
    assert (kept | last).items() <= flat(new.config).items()
    assert yaml.safe_load((folder / "best.yaml").read_text())["model"]["agent_id"] is False
    assert cli("resume", "run_dir=sweep").status == 0
