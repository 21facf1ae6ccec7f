"""Refuses work that could never be placed, for which Ray would wait for ever."""

from marl.config.resources import cores
from marl.errors import UserError, notice


def require_cores(runners: int, learners: int, address: str | None, evaluating: int = 0) -> None:
    """Before a local Ray starts. Runners and learners take turns, so they can share cores."""
    for key, count in (
        ("runners", runners),
        ("learners", learners),
        ("evaluation_runners", evaluating),
    ):
        if address is None and count > cores():
            raise UserError(
                f"resources.{key}={count} needs {count} cores, and this machine has {cores()}. "
                f"Use at most {cores()}, or join a cluster with ray.address."
            )


def require_gpus(gpus: float, learners: int, address: str | None) -> None:
    if gpus > max(1, learners):
        raise UserError(
            f"resources.gpus={gpus:g} needs a learner for each GPU. Raise resources.learners."
        )
    if 0 < gpus < learners > 1:
        raise UserError(
            f"resources.learners={learners} needs a whole GPU for each, since they cannot sum "
            f"gradients on a shared one. Use resources.gpus={learners}, or one learner."
        )
    if gpus and (address is None or not learners):
        import torch

        if gpus > (present := torch.cuda.device_count()):
            raise UserError(
                f"resources.gpus={gpus:g}, and torch sees {present} GPUs on this machine. "
                "Use fewer, or install a CUDA build of torch."
            )


def require_cluster(cpus: int, gpus: float) -> None:
    """After connecting."""
    import ray

    present = ray.cluster_resources()
    for kind, wanted in (("CPU", cpus), ("GPU", gpus)):
        if wanted > present.get(kind, 0):
            raise UserError(
                f"This needs {wanted:g} {kind}s, and the Ray cluster has {present.get(kind, 0):g}. "
                "Lower resources.*, or add nodes."
            )


def require_one_node(cpus: float, gpus: float) -> None:
    """For a single process, which the cluster's sums do not help."""
    import ray

    sizes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if not any(size.get("CPU", 0) >= cpus and size.get("GPU", 0) >= gpus for size in sizes):
        raise UserError(
            f"A run needs {cpus:g} CPUs and {gpus:g} GPUs on one node, and no node of the Ray "
            "cluster has both. Lower resources.threads or resources.gpus."
        )


def note_if_busy(cpus: int) -> None:
    """On a shared cluster, Ray waits in silence for other jobs to end."""
    import ray

    if cpus > (free := ray.available_resources().get("CPU", 0)):
        notice(f"Waiting for {cpus} CPUs of the Ray cluster, which has {free:g} free.")
