"""A real cluster of two nodes on loopback, each with room for one runner."""

import os
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest
import scale_games
from scale_games import LENGTH, SMALL
from scale_processes import PATIENCE, alive, family, listening, started, until

from marl.checkpoints import run_folder
from marl.rllib.cluster_address import running_clusters

pytestmark = pytest.mark.slow
CLUSTER = """
import sys
from marl.rllib import cleanup, ray_start

head = ray_start.start_node(1, environment={"NODE_NAME": "head", "PYTHONPATH": sys.argv[1]})
other = ray_start.start_node(1, head, {"NODE_NAME": "other", "PYTHONPATH": ""})
print(head.gcs_address, other.node_id[:8], flush=True)
sys.stdin.readline()
cleanup.stop_node(other)
print("removed", flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder in which the game `echo` is installed. Only the head node has it."""
    folder = tmp_path_factory.mktemp("site")
    shutil.copy(scale_games.__file__, folder)
    (info := folder / "echo_game-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: echo-game\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[marl.envs]\necho = scale_games:Echo\n")
    return folder


@pytest.fixture(scope="module")
def cluster(site):
    with started(sys.executable, "-c", CLUSTER, site) as process:
        line = process.stdout.readline()
        assert line, process.communicate()
        process.address, process.other_node = line.split()
        yield process
        process.communicate(timeout=PATIENCE)


def test_auto_would_find_it(cluster):
    assert cluster.address in running_clusters()


def test_a_plugin_missing_on_a_node_is_named(cluster, site):
    words = ["env=echo", *SMALL, "resources.runners=2", f"ray.address={cluster.address}"]
    with started("marl", "train", *words, env=os.environ | {"PYTHONPATH": str(site)}) as process:
        _, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 2 and len(err.splitlines()) == 1
    assert f"{cluster.other_node}) lacks the env plugin 'echo'" in err


def test_training_goes_on_without_a_runner_and_then_without_a_node(cluster, tmp_path):
    # Neither node can import this game by name.
    game = shutil.copy(scale_games.__file__, tmp_path / "my game.py")
    (trail := tmp_path / "trail").mkdir()
    words = [f"env.factory={game.name}:Echo", f"env.kwargs.trail={trail}", *SMALL]
    words += ["resources.runners=2", f"ray.address={cluster.address}", "stop.env_steps=1e9"]

    def runners(node):
        return {int(path.name) for path in trail.iterdir() if path.read_text() == node}

    def batches():
        steps = [row["env_steps"] for row in run_folder.read_metrics(Path("run"))]
        return [after - before for before, after in zip([0, *steps], steps, strict=False)]

    def wait_for_batches_of(size):
        seen = len(batches())
        until(lambda: batches()[seen:][-3:] == [size] * 3, process)

    with started("marl", "train", *words, "algorithm.lr=0.02", "run_dir=run") as process:
        wait_for_batches_of(128)
        (first,), (second,) = runners("head"), runners("other")
        assert listening([*family(cluster.pid), psutil.Process(process.pid)]) == {"127.0.0.1"}

        psutil.Process(first).kill()
        wait_for_batches_of(64)
        until(lambda: runners("head") - {first}, process)
        wait_for_batches_of(128)

        on_other_node = psutil.Process(second)
        print(file=cluster.stdin, flush=True)
        assert cluster.stdout.readline() == "removed\n"
        wait_for_batches_of(64)
        assert not alive([on_other_node])
        until(lambda: len(batches()) > 40, process)

        process.send_signal(signal.SIGTERM)
        _, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 143
    assert [line.partition(".")[0] for line in err.splitlines()] == [
        "Note: A remote runner was lost"
    ]
    assert run_folder.read_metrics(Path("run"))[-1]["return/agent/a_0"] > 0.9 * LENGTH
    until(lambda: not any("EnvRunner" in child.name() for child in alive(family(cluster.pid))))
