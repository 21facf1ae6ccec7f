"""A sweep's own seal, its trials' seals and its secrets, on this process's local Ray."""

import json
from pathlib import Path

import pytest
from scale_games import ECHO

from marl.sweeps import state as states

pytestmark = pytest.mark.slow

HOOK = """
import marl

class Hook(marl.Callback):
    def __init__(self, url):
        assert ":open-" + "sesame@" in url

    def on_start(self, run):
        pass
"""


def test_an_own_sweep_keeps_its_secrets_and_does_not_vouch_for_a_changed_trial(cli, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2-sesame")
    monkeypatch.setenv("MARL_PASSWORD_ME_TRACKER_INVALID", "")
    Path("hook.py").write_text(HOOK)
    Path("theirs.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w').close()")
    words = [*ECHO, "stop.env_steps=128", "sweep.parallel=1", "run_dir=sweep", "seed=0,1"]
    words += ["callbacks=[{callback:hook.py:Hook,url:'http://me:open-sesame@tracker.invalid'}]"]
    outcome = cli("sweep", *words, "+my.token=${oc.env:SECRET}", "output=sweep/result.json")
    assert outcome.status == 0 and "sesame" not in outcome.out + outcome.err, outcome
    stored = [path for path in Path("sweep").rglob("*") if path.is_file()]
    assert not [path for path in stored if b"sesame" in path.read_bytes()]

    state = states.read(Path("sweep"))
    for trial in state.trials:
        trial.scores = [None]
    state.write(Path("sweep"))
    for path in Path("sweep/trial_001").rglob("manifest.json"):
        manifest = json.loads(path.read_text())
        for policy in manifest["policies"].values():
            policy["model"]["name"] = "theirs.py:net"
        path.write_text(json.dumps(manifest))
    outcome = cli("resume", "run_dir=sweep")
    assert "trial_000 scores" in outcome.out, outcome
    assert "trial_001 failed" in outcome.err and "trust=true" in outcome.err
    assert not Path("ran").exists()
