"""Runs that a release wrote. These files never change: a later format must still open them."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import marl
from marl.checkpoints import run_folder
from marl.checkpoints.migrations import FORMAT_VERSION
from marl.players.seating import players_of

HERE = Path(__file__).parent
RUNS = sorted(path.parent for path in HERE.glob("format_*/*/config.yaml"))
RECORDED = [
    (file.parent, *key.split(" greedy="), actions)
    for file in sorted(HERE.glob("format_*/actions.json"))
    for key, actions in json.loads(file.read_text()).items()
]
actions_of = runpy.run_path(str(HERE / "recorded_play.py"))["actions_of"]


def test_every_format_has_its_runs():
    assert {run.parent.name for run in RUNS} == {f"format_{n + 1}" for n in range(FORMAT_VERSION)}


@pytest.mark.parametrize(
    ("folder", "name", "greedy", "actions"),
    RECORDED,
    ids=[f"{folder.name}/{name} greedy={greedy}" for folder, name, greedy, _ in RECORDED],
)
def test_it_takes_the_actions_that_its_release_took(folder, name, greedy, actions):
    played = actions_of(name if name.startswith("trained:") else folder / name, greedy == "True")
    np.testing.assert_allclose(played, actions, atol=1e-5)


@pytest.mark.parametrize("stored", RUNS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_earns_what_it_did_and_resumes(cli, stored):
    run = Path(shutil.copytree(stored, "run"))
    result = marl.evaluate(["checkpoint=run", "episodes=2", "greedy=true"])
    for agent, returns in json.loads((run / "returns.json").read_text()).items():
        assert result["agents"][agent]["returns"] == pytest.approx(returns, abs=1e-4)
    before, old = run_folder.read_metrics(run), marl.load("run").contents
    outcome = cli("resume", "run_dir=run", f"stop.env_steps={before[-1]['env_steps'] + 1}")
    assert outcome.status == 0, outcome.err
    assert run_folder.read_metrics(run)[:-1] == before
    new = marl.load("run").contents
    assert new.record.progress.iteration == old.record.progress.iteration + 1
    assert describe(new) == describe(old)


def describe(contents):
    """How its policies read their inputs, and who else it holds."""
    seatings = [*contents.record.frozen, *contents.record.rivals]
    specs = {name: weights.policy_spec for name, weights in contents.policies.items()}
    return specs, [(agent, player.key) for agent, player in players_of(seatings)]
