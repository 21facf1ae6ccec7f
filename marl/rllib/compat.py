"""Every patch of Ray's, and every use of its private parts but the start of a node.

pyproject.toml bounds Ray's version for this file, and tests/rllib/test_quiet_start.py guards it.
"""

import contextlib
import gc
import importlib
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil

from marl import host
from marl.deferred_imports import deferring
from marl.errors import UserError

# Methods of Ray's Node. The first asks cloud metadata addresses about the machine, even with usage
# statistics off. The others serve an autoscaler, and logs that marl never shows.
NOT_STARTED = ("start_api_server", "start_monitor", "start_log_monitor")
# Importing RLlib imports these, for offline data and for Ray Train's own trainers.
NOT_NEEDED = ("pandas", "ray.data", "ray.train.v2._internal.execution.worker_group")


def keep_quiet() -> None:
    """Import Ray, and keep it on loopback, from starting by itself, and off the terminal."""
    import ray._private.node
    from ray._private import auto_init_hook, ray_constants

    # If the user's program imported Ray first, it has read the environment already.
    ray_constants.ENABLE_RAY_CLUSTER = False
    auto_init_hook.enable_auto_connect = False
    for method in NOT_STARTED:
        if not hasattr(ray._private.node.Node, method):
            raise UserError(
                f"Ray {ray.__version__} cannot be started quietly. Install the one marl asks for."
            )
        setattr(ray._private.node.Node, method, lambda *args, **kwargs: None)
    silence()


def silence() -> None:
    host.silence("ray", "ray.rllib", "ray.tune", "ray.train")


def import_rllib() -> None:
    """Import RLlib in half the time, by leaving what marl does not use until it is called."""
    with deferring(*NOT_NEEDED), contextlib.ExitStack() as stack:
        # An import makes many objects and no garbage.
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        import ray.rllib.algorithms  # noqa: F401


def let_tune_start_ray(start: Callable[[], None]) -> None:
    """Have a Tuner that finds no Ray call `start`, in place of Ray's own start."""
    module: Any = importlib.import_module("ray.tune.tune")
    module._ray_auto_init = lambda entrypoint: start()


def processes_optional() -> contextlib.AbstractContextManager[None]:
    """Lets RLlib work with no Ray processes, if none have been started.

    It puts its config and weights in Ray's store even where no remote runner would read them.
    """
    import ray

    return contextlib.nullcontext() if ray.is_initialized() else _replaced(ray, put=lambda x: x)


def patient_start(seconds: float) -> contextlib.AbstractContextManager[None]:
    """Ray gives its own node 30 seconds to start, which is too little on a busy machine."""
    from ray._private import services

    get_node, deadline = services.get_node, time.monotonic() + seconds

    def wait_for_node(*args: Any, **kwargs: Any) -> Any:
        while time.monotonic() < deadline:
            with contextlib.suppress(RuntimeError):
                return get_node(*args, **kwargs)
            time.sleep(0.1)
        raise UserError(
            f"Ray has not started in {seconds:g} s. Try again when the machine is less busy, or "
            "stay in one process with resources.runners=0."
        )

    return _replaced(services, get_node=wait_for_node)


def one_try_to_join() -> contextlib.AbstractContextManager[None]:
    """Ray would ask a server that is no Ray cluster again and again."""
    from ray._private import ray_constants

    return _replaced(ray_constants, NUM_REDIS_GET_RETRIES=1)


def interface_of(address: str) -> str | None:
    """The network interface of this machine that has an IP address."""
    cards = psutil.net_if_addrs().items()
    return next((name for name, own in cards if address in (one.address for one in own)), None)


def learners_on_loopback() -> contextlib.AbstractContextManager[None]:
    """Learners built in here talk on their nodes' addresses. On loopback they meet in a file.

    torch would talk on whatever a host's name stands for, which is often loopback. Its own meeting
    point listens on every address, and asks for no password.
    """
    import ray

    if not ray.is_initialized():
        return contextlib.nullcontext()
    local = ray.util.get_node_ip_address() in ("127.0.0.1", "::1")
    from ray.train.torch import config

    file = session_folder() / f"learners-{uuid.uuid4().hex}"

    def meet(**options: Any) -> None:
        from ray.train.torch.config import _setup_torch_process_group

        if os.name == "posix" and (interface := interface_of(ray.util.get_node_ip_address())):
            for library in ("GLOO", "NCCL") if local else ("GLOO",):
                os.environ.setdefault(f"{library}_SOCKET_IFNAME", interface)
        _setup_torch_process_group(**options | ({"init_method": f"file://{file}"} if local else {}))

    place = (lambda: ("127.0.0.1", 0)) if local else config.get_address_and_port
    return _replaced(config, get_address_and_port=place, _setup_torch_process_group=meet)


def job_without_working_folder() -> Any:
    """Ray puts the working folder first on a worker's import path, unless the job is a client's."""
    from ray.job_config import JobConfig

    return JobConfig(_client_job=True)


def own_node() -> Any:
    """The node that this process has started or joined."""
    import ray

    return ray._private.worker.global_worker.node


def session_folder() -> Path:
    """Where this node keeps Ray's files. A private Ray's is removed with it, even after a kill."""
    return Path(own_node().get_session_dir_path())


def remote_learners(group: Any) -> list[Any]:
    """A LearnerGroup's actors."""
    return list(group._workers or ())


def restart_runner(group: Any, index: int) -> None:
    """Kill one of an EnvRunnerGroup's remote runners, and leave it out until Ray has it back."""
    import ray

    ray.kill(group._worker_manager.actors()[index], no_restart=False)
    group._worker_manager.set_actor_state(index, healthy=False)


def kill_runners(group: Any) -> None:
    """End an EnvRunnerGroup's remote runners. Its own `stop` waits for ever for a hung one."""
    group._worker_manager.clear()


@contextlib.contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a while, as Tune takes some settings in no other way."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def _replaced(owner: Any, **attributes: Any) -> Iterator[None]:
    before = {name: getattr(owner, name) for name in attributes}
    vars(owner).update(attributes)
    try:
        yield
    finally:
        vars(owner).update(before)
