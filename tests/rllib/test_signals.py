"""Stopping a run that has remote runners."""

import os
import signal
import tempfile
from pathlib import Path

import pytest
from scale_games import ECHO
from scale_processes import PATIENCE, alive, family, started, until

from marl.checkpoints import finding, run_folder
from marl.rllib.cleanup import TEMP_PREFIX

RUN = Path("run")


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


def terminate_as_slurm_does(process):
    for child in family(process.pid):
        child.terminate()
    process.terminate()


@pytest.mark.slow
def test_ctrl_c_and_sigterm_save_and_leave_nothing_behind():
    train = ["train", *ECHO, "resources.runners=1", "stop.env_steps=1e9"]
    for words, stop in ((train, press_ctrl_c), (["resume", "trust=true"], terminate_as_slurm_does)):
        wanted = len(run_folder.read_metrics(RUN)) + 2
        with started("marl", *words, f"run_dir={RUN}") as process:
            until(lambda n=wanted: len(run_folder.read_metrics(RUN)) >= n, process)
            children = family(process.pid)
            assert any("EnvRunner" in " ".join(child.cmdline()) for child in children)
            stop(process)
            out, err = process.communicate(timeout=PATIENCE)
        assert (process.returncode, err) == (130 if stop is press_ctrl_c else 143, "")
        steps = [row["env_steps"] for row in run_folder.read_metrics(RUN)]
        assert steps == list(range(0, steps[-1] + 1, 128))
        assert finding.checkpoints_of(RUN)[-1].name == finding.folder_name(steps[-1])
        first, *progress, last = out.splitlines()
        assert first.startswith("Training") and all("steps/s" in line for line in progress)
        assert last.startswith(f"Stopped and saved at {steps[-1]:,} env steps")
        assert not alive(children)
        for root in (tempfile.gettempdir(), "/tmp"):
            assert not Path(root, f"{TEMP_PREFIX}{process.pid}").exists()
