"""The entry points of magnetic mirror descent. Torch is imported only with a learner."""

from functools import partial
from pkgutil import resolve_name

from marl.algorithms.mmd.settings import MMDSettings
from marl.algorithms.plugin import AlgorithmPlugin
from marl.errors import UserError
from marl.run_spec import RunSpec


def _check(run_spec: RunSpec) -> None:
    discrete = not any(one.continuous_size for one in run_spec.policy_specs.values())
    if run_spec.settings.barrier and not discrete:
        raise UserError("algorithm.barrier needs discrete actions. Set it to 0.")


mmd = AlgorithmPlugin.based_on(
    "ippo",
    settings=MMDSettings,
    learner=partial(resolve_name, "marl.algorithms.mmd.learner:MMDLearner"),
    check=_check,
)
