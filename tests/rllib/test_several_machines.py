"""A real cluster on two hosts in network namespaces. Only the far one offers a GPU."""

import sys
from pathlib import Path

import pytest
import scale_games
from scale_games import ECHO, LENGTH
from scale_hosts import two_hosts
from scale_processes import PATIENCE, until

from marl.checkpoints import finding, run_folder

pytestmark = pytest.mark.slow
RUN = Path("run")
CHECKS = """
import shutil, sys
from marl import UserError
from marl.composition.composing import compose
from marl.rllib import node_checks, ray_start, tune
from marl.sweeps import checks, settings

shutil.copy(sys.argv[1], "/mnt/game.py")
shutil.copy(sys.argv[1], "/mnt/edited.py")
ray_start.start(sys.argv[2])
words = [f"ray.address={sys.argv[2]}", "resources.gpus=0.5"]
config = compose(["env.factory=/mnt/game.py:Echo", *words])
checks.check_configs([config], settings.SweepOptions())
print(tune.runs_at_once(config.resources, True))
for file in "game", "edited":
    try:
        node_checks.require_code(compose([f"env.factory=/mnt/{file}.py:Echo"]))
    except UserError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def cluster():
    with two_hosts() as (near, far), near.node(0) as address, far.node(1, address):
        yield near, far, address


def test_a_sweep_has_the_clusters_gpus_and_a_file_must_be_the_same_on_every_node(cluster):
    near, far, address = cluster
    far.run("touch", "/mnt/edited.py")
    status, out, err = near.run(sys.executable, "-c", CHECKS, scale_games.__file__, address)
    assert status == 0, err
    at_once, absent, other = out.splitlines()
    assert at_once == "2"
    assert absent.startswith("The node far (192.0.2.2") and "lacks /mnt/game.py" in absent
    assert "has another version of /mnt/edited.py" in other


def test_a_cut_off_learner_ends_the_run_saved_and_a_frozen_runner_is_left_out(cluster, tmp_path):
    near, far, address = cluster
    words = [*ECHO, "algorithm.lr=0.02", "stop.env_steps=1e9", "resources.learners=2"]
    common = [f"ray.address={address}", f"run_dir={tmp_path / RUN}"]

    def rows():
        return run_folder.read_metrics(RUN)

    with near.start("marl", "train", *words, *common, "resources.learner_timeout_seconds=5") as run:
        until(lambda: any(row.get("return/team/a", 0) > 0.9 * LENGTH for row in rows()), run)
        far.cable("down")
        _, err = run.communicate(timeout=PATIENCE)
    assert run.returncode == 2 and "A remote learner was lost" in err, err
    assert finding.steps_of(finding.find(RUN)) >= rows()[-2]["env_steps"] > 0
    far.cable("up")

    def batches_of(size):
        steps = [row["env_steps"] for row in rows()[-3:]]
        return steps[2] - steps[1] == steps[1] - steps[0] == size

    words = ["resources.learners=0", "resources.runners=2", "resources.runner_timeout_seconds=5"]
    before = len(rows())
    with near.start("marl", "resume", *words, *common, "trust=true") as run:
        until(lambda: len(rows()) > before + 3 and batches_of(128), run)
        far.freeze()
        until(lambda: batches_of(64), run)
