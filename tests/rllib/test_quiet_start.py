"""The guard for `ray_start`, which leans on Ray's private parts."""

import json
import os
import re
import socket
import sys
from pathlib import Path

import psutil
import pytest
from scale_games import ECHO
from scale_processes import PATIENCE, alive, family, listening, started, until

from marl.rllib import ray_start

LOG_LIMIT = 100_000
SCRIPT = f"""
import json, sys
from unittest import mock
import ray
from ray._private.node import Node
from marl.rllib import cleanup, compat
from marl.rllib import ray_start

# As in a user's program that imported Ray first.
originals = [getattr(Node, name) for name in compat.NOT_STARTED]
ray_start.prepare()
facts = {{"replaced": [method not in vars(Node).values() for method in originals]}}
with mock.patch.object(ray, "init") as init:
    try:
        ray.put(1)
    except ray.exceptions.RaySystemError:
        pass
    from ray.tune.tune import _ray_auto_init
    _ray_auto_init("")
facts["started_itself"] = init.called
ray_start.start()

@ray.remote
class Talker:
    def talk(self):
        for _ in range(20 * {LOG_LIMIT} // 1000):
            print("x" * 999, flush=True)

    def path(self):
        return sys.path

talker = Talker.remote()
facts["path"] = ray.get(talker.path.remote())
ray.get(talker.talk.remote())
facts["token"] = ray._raylet.get_authentication_mode() == ray._raylet.AuthenticationMode.TOKEN
print(json.dumps(facts | {{"folder": str(cleanup.temp_folder())}}), flush=True)
sys.stdin.read()
"""


@pytest.mark.slow
def test_ray_starts_quietly_on_loopback_and_dies_with_a_killed_command():
    clean = {name: value for name, value in os.environ.items() if name not in ray_start.QUIET}
    environment = clean | {"RAY_ROTATION_MAX_BYTES": str(LOG_LIMIT)}
    with started(sys.executable, "-P", "-c", SCRIPT, env=environment) as process:
        line = process.stdout.readline()
        assert line, process.communicate()
        facts, children = json.loads(line), family(process.pid)
        assert all(facts["replaced"]) and facts["token"] and not facts["started_itself"]
        assert str(Path.cwd()) not in facts["path"]
        commands = " ".join(" ".join(child.cmdline()) for child in children)
        assert "raylet" in commands and "Talker" in commands
        assert "dashboard.py" not in commands and "monitor.py" not in commands
        assert listening([psutil.Process(process.pid), *children]) == {"127.0.0.1"}

        folder = Path(facts["folder"])
        assert folder.parent.stat().st_mode & 0o777 == 0o700
        logs = sum(path.stat().st_size for path in folder.glob("session_2*/logs/worker-*"))
        assert LOG_LIMIT / 2 < logs < 3 * LOG_LIMIT

        process.kill()
        until(lambda: not alive(children))
        assert process.communicate() == ("", "")
    assert not folder.parent.exists()


@pytest.mark.slow
def test_a_run_in_one_process_starts_no_ray_and_loads_none_of_its_heavy_dependencies():
    script = f"""
import sys, marl
marl.train({[*ECHO, "stop.env_steps=128"]})
print(sys.modules["ray"].is_initialized(), {{"pandas", "ray.data", "jax"}} & set(sys.modules))
"""
    with started(sys.executable, "-c", script) as process:
        out, err = process.communicate(timeout=PATIENCE)
    assert out.endswith("False set()\n"), (out, err)


def test_only_one_file_starts_ray():
    root = Path(__file__).parents[2]
    call = re.compile(r"ray\.init\(|cluster_utils|node\.Node\(")
    folders = ("marl", "plugins", "tests", "benchmarks")
    sources = [path for folder in folders for path in (root / folder).rglob("*.py")]
    starting = [path.name for path in sources if call.search(path.read_text("utf-8"))]
    assert sorted(starting) == ["ray_start.py", Path(__file__).name]


def test_an_address_where_nothing_listens_is_refused_and_leaves_no_run(refused):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        error = refused("train", *ECHO, f"ray.address={address}", "run_dir=run")
    assert f"No Ray cluster answers at {address}" in error
    assert not Path("run").exists()


@pytest.mark.parametrize("address", ["local", "127.0.0.1", "ray://127.0.0.1:1", "127.0.0.1:99999"])
def test_an_address_of_another_form_is_refused(refused, address):
    assert "is not HOST:PORT" in refused("train", *ECHO, f"ray.address={address}")
