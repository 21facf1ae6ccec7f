"""Refuses resources that this machine lacks, for which Ray would wait for ever."""

from marl.config.resources import cores
from marl.errors import UserError


def require_cores(address: str | None, **counts: int) -> None:
    """Before a local Ray starts. Runners and learners take turns, so they can share cores."""
    for key, count in counts.items():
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
