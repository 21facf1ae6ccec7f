"""Multi-agent reinforcement learning on any PettingZoo game.

The names here are the whole public interface. Each is imported when it is first used, so that
`import marl` loads neither Ray nor torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from marl.algorithms.actor_critic.maddpg import MADDPGLearner as MADDPGLearner
    from marl.algorithms.actor_critic.masac import MASACLearner as MASACLearner
    from marl.algorithms.actor_critic.settings import MADDPGSettings as MADDPGSettings
    from marl.algorithms.actor_critic.settings import MASACSettings as MASACSettings
    from marl.algorithms.learner import Learner as Learner
    from marl.algorithms.plugin import AlgorithmPlugin as AlgorithmPlugin
    from marl.algorithms.ppo.batch import ActorOutput as ActorOutput
    from marl.algorithms.ppo.batch import Minibatch as Minibatch
    from marl.algorithms.ppo.batch import TrainBatch as TrainBatch
    from marl.algorithms.ppo.learner import PPOLearner as PPOLearner
    from marl.algorithms.ppo.settings import PPOSettings as PPOSettings
    from marl.algorithms.q_learning.learner import IQLLearner as IQLLearner
    from marl.algorithms.q_learning.learner import QMIXLearner as QMIXLearner
    from marl.algorithms.q_learning.learner import VDNLearner as VDNLearner
    from marl.algorithms.q_learning.settings import QMIXSettings as QMIXSettings
    from marl.algorithms.q_learning.settings import QSettings as QSettings
    from marl.algorithms.replay.batch import ReplayBatch as ReplayBatch
    from marl.api import evaluate as evaluate
    from marl.api import report as report
    from marl.api import resume as resume
    from marl.api import rllib_config as rllib_config
    from marl.api import sweep as sweep
    from marl.api import tournament as tournament
    from marl.api import train as train
    from marl.checkpoints.checkpoint import load as load
    from marl.command import Command as Command
    from marl.config.arguments import check_arguments as check_arguments
    from marl.config.validation import Range as Range
    from marl.deferred_imports import deferring as deferring
    from marl.envs.batched import BatchedEnv as BatchedEnv
    from marl.envs.batched import NoTwin as NoTwin
    from marl.envs.opponent import Opponent as Opponent
    from marl.envs.opponent import Seat as Seat
    from marl.envs.opponent import Turn as Turn
    from marl.envs.plugin import EnvPlugin as EnvPlugin
    from marl.envs.sequence_form import GameTree as GameTree
    from marl.envs.sequence_form import NoTree as NoTree
    from marl.envs.spec import GameSpec as GameSpec
    from marl.errors import UserError as UserError
    from marl.errors import notice as notice
    from marl.files import output_path as output_path
    from marl.files import replacing as replacing
    from marl.models.plugin import ModelPlugin as ModelPlugin
    from marl.models.policy import Policy as Policy
    from marl.registry import require_extra as require_extra
    from marl.stats.equilibria import solve_zero_sum as solve_zero_sum
    from marl.stats.intervals import mean_interval as mean_interval
    from marl.training.active_run import ActiveRun as ActiveRun
    from marl.training.callback import Callback as Callback

_HOMES = {
    "ActiveRun": "training.active_run",
    "ActorOutput": "algorithms.ppo.batch",
    "AlgorithmPlugin": "algorithms.plugin",
    "BatchedEnv": "envs.batched",
    "Callback": "training.callback",
    "Command": "command",
    "EnvPlugin": "envs.plugin",
    "GameSpec": "envs.spec",
    "GameTree": "envs.sequence_form",
    "IQLLearner": "algorithms.q_learning.learner",
    "Learner": "algorithms.learner",
    "MADDPGLearner": "algorithms.actor_critic.maddpg",
    "MADDPGSettings": "algorithms.actor_critic.settings",
    "MASACLearner": "algorithms.actor_critic.masac",
    "MASACSettings": "algorithms.actor_critic.settings",
    "Minibatch": "algorithms.ppo.batch",
    "ModelPlugin": "models.plugin",
    "NoTree": "envs.sequence_form",
    "NoTwin": "envs.batched",
    "Opponent": "envs.opponent",
    "PPOLearner": "algorithms.ppo.learner",
    "PPOSettings": "algorithms.ppo.settings",
    "Policy": "models.policy",
    "QMIXLearner": "algorithms.q_learning.learner",
    "QMIXSettings": "algorithms.q_learning.settings",
    "QSettings": "algorithms.q_learning.settings",
    "Range": "config.validation",
    "ReplayBatch": "algorithms.replay.batch",
    "Seat": "envs.opponent",
    "TrainBatch": "algorithms.ppo.batch",
    "Turn": "envs.opponent",
    "UserError": "errors",
    "VDNLearner": "algorithms.q_learning.learner",
    "check_arguments": "config.arguments",
    "deferring": "deferred_imports",
    "evaluate": "api",
    "load": "checkpoints.checkpoint",
    "mean_interval": "stats.intervals",
    "notice": "errors",
    "output_path": "files",
    "replacing": "files",
    "report": "api",
    "require_extra": "registry",
    "resume": "api",
    "rllib_config": "api",
    "solve_zero_sum": "stats.equilibria",
    "sweep": "api",
    "tournament": "api",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'marl' has no attribute '{name}'")
    return getattr(importlib.import_module(f"marl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
