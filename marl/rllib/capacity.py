"""Refuses work that a cluster could never place, for which Ray would wait for ever."""

from marl.errors import UserError, notice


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
