"""The one place where Ray is started: on loopback, and contacting nothing outside.

Left to itself, Ray listens on the routable address, and its API server asks cloud metadata
addresses about the machine even with usage statistics off. Call `prepare` before importing Ray.
"""

import atexit
import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from marl.config.resources import cores
from marl.errors import UserError
from marl.rllib import compat
from marl.rllib.cleanup import JOB_SIGNALS, stop_node, temp_folder, watch
from marl.rllib.cluster_address import PRIVATE, find_cluster, joining

SECONDS_TO_START = 120
QUIET = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # A library that would start Ray by itself gets an error.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "TUNE_DISABLE_AUTO_INIT": "1",
}
PREFERRED = {
    "RAY_agent_register_timeout_ms": str(1000 * SECONDS_TO_START),
    "RAY_ROTATION_MAX_BYTES": str(10 * 2**20),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    # A run with no remote runners needs no workers.
    "RAY_enable_worker_prestart": "0",
    # Ray would give its workers a lower priority than this process, which waits for them.
    "RAY_worker_niceness": "0",
    # Only the dashboard reads these, and the record of tasks grows with the run.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_BACKEND_LOG_LEVEL": "fatal",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    # RLlib would import these wherever they are installed, which takes seconds.
    "RLLIB_TEST_NO_JAX_IMPORT": "1",
    "RLLIB_TEST_NO_TF_IMPORT": "1",
}


def prepare() -> None:
    """Import Ray so that it can only start quietly. No process is started."""
    os.environ.update(QUIET)
    for name, value in PREFERRED.items():
        os.environ.setdefault(name, value)
    compat.keep_quiet()


def start(address: str | None = None, cpus: int = 0) -> None:
    """Join the cluster at `address`, or start a private Ray that ends with this process.

    A private Ray has room for at least `cpus` actors. If this process is connected already,
    nothing changes.
    """
    found = None if address is None else find_cluster(address)
    prepare()
    import ray

    if ray.is_initialized():
        return
    silent = {"log_to_driver": False, "logging_level": logging.CRITICAL}
    if found is None:
        # Runners can then import whatever this process can, and no stranger's file that lies here.
        path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        with _launching() as folder, _muted(), compat.environment(path), _own_sigterm():
            ray.init(
                "local",
                include_dashboard=False,
                # Runners and learners take turns, so a core can hold one of each.
                num_cpus=max(2 * cores(), cpus),
                resources={PRIVATE: 1},
                _temp_dir=folder,
                job_config=compat.job_without_working_folder(),
                **silent,
            )
        node = compat.own_node()
        watch(node)
        node.kill_all_processes = lambda **options: stop_node(node)
        # Exit handlers run last first, so Ray stops before its folder goes.
        atexit.register(ray.shutdown)
    else:
        with joining(found), _muted(), _own_sigterm():
            ray.init(found, **silent)
    prepare()


def require_room(cpus: int, gpus: float) -> None:
    """Refuse work that the cluster could never place, for which Ray would wait for ever."""
    import ray

    present = ray.cluster_resources()
    for kind, wanted in (("CPU", cpus), ("GPU", gpus)):
        if wanted > present.get(kind, 0):
            raise UserError(
                f"This needs {wanted:g} {kind}s, and the Ray cluster has {present.get(kind, 0):g}. "
                "Lower resources.*, or add nodes."
            )


def start_node(
    cpus: int,
    head: Any = None,
    environment: Mapping[str, str] | None = None,
    *,
    address: str | None = None,
    gpus: int | None = None,
) -> Any:
    """A node of a cluster for `ray.address`, which contacts only that and ends with this process.

    Args:
        head: The head node, or its HOST:PORT. With none this is the head, and its `gcs_address`
            is the cluster's.
        address: This machine's IP address, at which other machines reach the node. With none the
            node is on loopback.
        gpus: How many it offers. With none, all that Ray finds.
    """
    if address is not None and compat.interface_of(address) is None:
        raise UserError(f"{address} is no IP address of this machine. Give the node's own.")
    head_address = find_cluster(head) if isinstance(head, str) else head and head.gcs_address
    prepare()
    import ray

    with _launching() as folder:
        parameters = ray._private.parameter.RayParams(
            gcs_address=head_address,
            node_ip_address=address,
            num_cpus=cpus,
            num_gpus=gpus,
            include_dashboard=False,
            node_manager_port=0,
            temp_dir=folder,
            env_vars=dict(environment or {}),
        )
        ray._private.authentication.authentication_token_setup.ensure_token_if_auth_enabled()
        node = ray._private.node.Node(parameters, head=head is None, shutdown_at_exit=False)
    watch(node)
    atexit.register(stop_node, node)
    return node


@contextlib.contextmanager
def _launching() -> Iterator[str]:
    """Gives Ray's temp folder. Processes started in here inherit a deafness to `JOB_SIGNALS`."""
    folder = temp_folder()
    with contextlib.ExitStack() as stack:
        stack.enter_context(compat.patient_start(SECONDS_TO_START))
        if sys.platform != "win32":
            numbers = {signal.Signals[f"SIG{name}"] for name in JOB_SIGNALS}
            before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield str(folder)


@contextlib.contextmanager
def _own_sigterm() -> Iterator[None]:
    """Ray makes SIGTERM end the process at once. A handler that saves first is put back."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    """Ray's C++ side writes to standard error until its log files are open."""
    sys.stderr.flush()
    usual = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(usual, 2)
        os.close(usual)
