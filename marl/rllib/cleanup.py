"""Sees that no Ray process or file outlives its command."""

import atexit
import contextlib
import functools
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil

from marl.errors import UserError

TEMP_PREFIX = "marl-ray-"
# Slurm, systemd, `timeout` and a closing terminal send these to every process of a job, and saving
# needs Ray alive.
JOB_SIGNALS = ("TERM", "HUP", "USR1", "USR2")


@functools.cache
def temp_folder() -> Path:
    """A folder with a short path, for Ray's sockets and logs. Those of killed runs are cleared.

    Ray opens it to every user, so it lies in a private one, which is removed with it.
    """
    root = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir())
    if len(str(root)) > 16 and sys.platform != "win32" and Path("/tmp").is_dir():
        root = Path("/tmp")
    for stale in root.glob(f"{TEMP_PREFIX}*"):
        owner = re.fullmatch(rf"{TEMP_PREFIX}(\d+)", stale.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(stale, ignore_errors=True)
    private = root / f"{TEMP_PREFIX}{os.getpid()}"
    # One that is there already may be anybody's, so it is never used.
    shutil.rmtree(private, ignore_errors=True)
    try:
        private.mkdir(mode=0o700)
    except OSError as error:
        raise UserError(
            f"Could not make {private} for Ray: {error.strerror}. Try again, or set RAY_TMPDIR."
        ) from None
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    (private / "ray").mkdir()
    return private / "ray"


def watch(node: Any) -> None:
    """Clear up even after `kill -9`, when Ray's agents would spend a minute trying to report it."""
    node.watchdog = None
    if sys.platform == "win32":
        return  # There, Ray ties its processes to this one with a job object.
    # Workers follow their raylet by themselves, and the id of one that ends may be used again.
    lasting = []
    for process in _processes_of(node):
        with contextlib.suppress(psutil.Error):
            if re.search(r"Agent|agent(/main)?\.py", " ".join(process.cmdline()[:3])):
                lasting.append(str(process.pid))
    script, private = 'read line; kill -9 "$@"; rm -rf "$0"', temp_folder().parent
    node.watchdog = subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' {' '.join(JOB_SIGNALS)}; {script}", private, *lasting],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def stop_node(node: Any) -> None:
    """Kill a node's processes and their workers. Ray's own way lets the workers linger."""
    if node.watchdog is not None and node.watchdog.poll() is None:
        node.watchdog.kill()
        node.watchdog.communicate()
    for process in _processes_of(node):
        with contextlib.suppress(psutil.Error):
            process.kill()
    for one in itertools.chain(*node.all_processes.values()):
        one.process.wait()
    node.all_processes.clear()


def _processes_of(node: Any) -> list[psutil.Process]:
    found = []
    for one in itertools.chain(*node.all_processes.values()):
        with contextlib.suppress(psutil.Error):
            if one.process.poll() is None:
                root = psutil.Process(one.process.pid)
                found += [root, *root.children(recursive=True)]
    return found
