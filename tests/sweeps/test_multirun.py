"""`marl train -m`."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

# Importing it resets logging. Inside a test, that makes absl close pytest's own standard error.
import submitit  # noqa: F401
from forked_commands import forked
from scale_games import ECHO

from marl.checkpoints import finding, run_folder
from marl.composition.composing import composed
from marl.sweeps.grammar import read_space

SHORT = [*ECHO[:-1], "stop.env_steps=128", "run_dir=all runs"]


def config_of(job):
    return finding.read_manifest(finding.find(f"all runs/{job}"))["config"]


def test_each_combination_is_a_run(cli):
    Path("a.py").write_text(f"from {ECHO[0][12:].replace(':', ' import ')} as Game")
    Path("b.py").write_text("from a import Game")
    swept = ["algorithm=ippo,mappo", "env.factory=a.py:Game,b.py:Game"]
    assert (
        cli("train", *SHORT[1:], "-m", *swept, "resources.threads=1", "output=out.json").status == 0
    )
    runs = [
        (one["algorithm"]["name"], one["env"]["factory"][-9]) for one in map(config_of, range(4))
    ]
    assert runs == [("ippo", "a"), ("ippo", "b"), ("mappo", "a"), ("mappo", "b")]
    assert [run["env_steps"] for run in json.loads(Path("out.json").read_text())["runs"]] == [
        128
    ] * 4


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_launcher_runs_the_jobs_elsewhere_and_reports_the_one_that_fails(cli, launcher, tmp_path):
    (trail := tmp_path / "trail").mkdir()
    words = [
        f"hydra/launcher={launcher}",
        f"env.kwargs.trail={trail}",
        "env.kwargs.fault=raise,null",
    ]
    words += ["hydra.launcher.n_jobs=2"] if launcher == "joblib" else []
    outcome = cli("train", "-m", *SHORT, *words)
    assert outcome.status == 1 and outcome.err.endswith("1 of 2 jobs failed, as shown above.\n")
    assert "failed: ZeroDivisionError: the game broke" in outcome.out
    assert finding.find("all runs/1").name == finding.folder_name(128)
    assert config_of(1)["resources"]["threads"] == 1
    workers = {path.name for path in trail.iterdir()}
    assert workers and str(os.getpid()) not in workers


@pytest.mark.parametrize(
    ("word", "reason"),
    [
        ("algorithm.gamma=0.9,7", "at most 1"),
        ("algorithm.lrr=1,2", "algorithm.lr'"),
        ("algorithm=ippo,mapo", "mappo"),
        ("algorithm.lr=interval(0.1,1)", "marl sweep"),
        ("seed=range(0,1000000)", "over 1,000"),
        ("hydra/launcher=joblb", "hydra/launcher"),
    ],
)
def test_a_bad_job_is_refused_before_the_first_one_runs(refused, word, reason):
    assert reason in refused("train", "-m", *SHORT, word)
    assert not Path("all runs").exists()


def test_a_job_that_slurm_starts_again_goes_on_with_its_run(cli, refused, monkeypatch):
    words = ["train", *SHORT[:-2], "run_dir=all runs/0", "resources.threads=1"]
    assert cli(*words, "stop.env_steps=128").status == 0
    begun = run_folder.read_metrics(Path("all runs/0"))
    assert "already holds a run" in refused(*words, "stop.env_steps=256")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert "another run" in refused(*words, "stop.env_steps=256", "seed=1")
    assert cli(*words, "stop.env_steps=256").status == 0
    *earlier, last = run_folder.read_metrics(Path("all runs/0"))
    assert earlier == begun and last["env_steps"] == 256


def test_submitit_requeues_at_the_time_limit_unless_told_not_to():
    words = ["hydra/launcher=submitit_slurm", "hydra.launcher.max_num_timeout=0"]
    assert composed(words[:1]).hydra.launcher.max_num_timeout == 1000
    assert composed(words).hydra.launcher.max_num_timeout == 0


def test_a_comma_parts_two_paths_unless_it_is_in_a_files_name():
    Path("a,b").mkdir()
    space = read_space(["warm_start=a,b", "env.factory=x.py:one,y.py:two"])
    assert space.fixed == ["warm_start=a,b"]
    assert space.lists == {"env.factory": ["'x.py:one'", "'y.py:two'"]}


@pytest.mark.slow
def test_a_multirun_whose_job_hangs_names_what_is_left():
    Path("hang.py").write_text(
        "import contextlib, time, marl\n"
        "class Hang(marl.Callback):\n"
        "    def on_log(self, run, metrics):\n"
        "        while True:\n"
        "            with contextlib.suppress(KeyboardInterrupt):\n"
        "                open('held', 'w').close(), time.sleep(60)\n"
    )
    before = "from marl.training import watchdog; watchdog.GRACE_SECONDS = 0.2"
    words = [*SHORT, "callbacks=[hang.py:Hang]", "seed=0,1"]
    with forked("train", "-m", *words, before=before) as command:
        command.until(Path("held").exists)
        command.signal(signal.SIGTERM)
        assert command.status() == 143, command.err
    assert "Job 0 is unfinished: seed=0\nJob 1 never ran: seed=1\n" in command.out


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [[], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]])
def test_an_interrupted_multirun_names_what_is_left_and_goes_on(cli, refused, launcher):
    Path("hold.py").write_text(
        "import os, time, marl\n"
        "class Hold(marl.Callback):\n"
        "    def on_log(self, run, metrics):\n"
        "        if run.config.seed and run.iteration == 1 and not os.path.exists('free'):\n"
        "            open(f'held_{run.config.seed}', 'w').close()\n"
        "            run.interrupted.wait()\n"
    )
    words = [*SHORT, "stop.env_steps=256", "callbacks=[hold.py:Hold]", "seed=0,1,2,3", *launcher]
    held = [1, 2] if launcher else [1]
    with forked("train", "-m", *words) as command:
        command.until(lambda: all(Path(f"held_{seed}").exists() for seed in held))
        command.signal(signal.SIGTERM)
        assert command.status() == 143, command.err
    out = command.out
    assert "Job 1 is unfinished: seed=1\n" in out and "Job 3 never ran: seed=3\n" in out
    assert "Job 0 is" not in out and "marl resume run_dir=" in out
    assert all(finding.find(f"all runs/{job}").name == finding.folder_name(128) for job in held)
    if not launcher:
        Path("free").touch()
        first = run_folder.read_metrics(Path("all runs/0"))
        assert "not an empty folder" in refused("train", "-m", *words, "algorithm.lr=0.1")
        assert "trust=true" in refused("resume", f"run_dir={shutil.copytree('all runs', 'copy')}")
        assert cli("resume", "run_dir=all runs").status == cli("train", "-m", *words).status == 0
        logs = [run_folder.read_metrics(Path(f"all runs/{job}")) for job in range(4)]
        assert [[row["env_steps"] for row in log] for log in logs] == [[0, 128, 256]] * 4
        assert logs[0] == first
