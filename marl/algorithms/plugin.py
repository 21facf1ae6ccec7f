"""The contract of a `marl.algorithms` entry point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from marl import registry
from marl.config import validation
from marl.config.sampling import Sampling, split_section
from marl.envs.batched import BatchedEnv
from marl.envs.game import Game
from marl.envs.spec import GameSpec
from marl.errors import UserError, unknown
from marl.models.spec import Critic, Head, PolicySpec
from marl.rollouts.team_rewards import Reward
from marl.run_spec import RunSpec


@dataclass(frozen=True, kw_only=True)
class AlgorithmPlugin:
    """A learning rule, as `algorithm=` names it.

    Attributes:
        family: The name under which a game keeps its defaults for algorithms like this one.
        settings: A dataclass, whose fields become `algorithm.*`. With the fields `num_envs` and
            `batch_env_steps` it gives those shared keys defaults of its own.
        learner: A subclass of `marl.Learner`, or a function that imports and gives one, so that
            a mistake in the config is found before torch is loaded.
        rllib: In place of `learner`: from the `RunSpec` to the config of one of RLlib's own
            algorithms, which then samples with RLlib's own runner.
        chooser: What chooses the learners' moves in training, if not their policies: from the
            `RunSpec`, the policies by name and a generator to a `marl.rollouts.buffer.Chooser`.
        playback: For learning offline: `(run_spec, size, rng) -> BatchedEnv`, which plays recorded
            episodes back. Rollouts then hold its `played` actions, and only evaluation plays the
            game.
        head: How the policy acts: "stochastic" (categorical or Gaussian), "q", "deterministic" or
            "squashed".
        critic: The value function inside each policy: "none", "own", "central", or "team", which is
            central and reads the state once for all the policy's agents.
        needs_state: Rollouts hold the global state. A central critic needs it.
        shares: False gives each agent a policy of its own, and "team" each team.
        reward: What an agent learns from under `env.reward=own`: its "own" reward, or its "team"'s
            mean, for which the teams must be known.
        joint: It trains on whole steps, as a model needs in which agents talk.
        interchangeable: Its agents take roles without being told who they are, so
            `model.agent_id=auto` does not tell them.
        policy: From a policy's spec and the settings to the spec that this algorithm needs.
        competes: It can train against past snapshots of itself.
        data_parallel: It keeps several learners in step.
        refusal: From a game and its learning agents to why it cannot train them, or None.
        check: Raises `UserError` for a `RunSpec` that cannot work.
    """

    family: str
    settings: type
    learner: Callable[[], type] | None = None
    rllib: Callable[[RunSpec], Any] | None = None
    chooser: Callable[..., Any] | None = None
    playback: Callable[[RunSpec, int, np.random.Generator], BatchedEnv] | None = None
    head: Head = "stochastic"
    critic: Critic = "none"
    needs_state: bool = False
    shares: bool | Literal["team"] = True
    reward: Reward = "own"
    joint: bool = False
    interchangeable: bool = False
    policy: Callable[[PolicySpec, Any], PolicySpec] = lambda spec, settings: spec
    competes: bool = False
    data_parallel: bool = False
    refusal: Callable[[GameSpec, tuple[str, ...]], str | None] = lambda game, agents: None
    check: Callable[[RunSpec], None] = lambda run_spec: None

    def __post_init__(self) -> None:
        if isinstance(learner := self.learner, type):
            object.__setattr__(self, "learner", lambda: learner)

    @staticmethod
    def based_on(name: str, **changes: Any) -> "AlgorithmPlugin":
        """An installed algorithm with some of its attributes replaced."""
        return replace(load_algorithm(name), **changes)


def load_algorithm(name: str) -> AlgorithmPlugin:
    plugin = registry.load("algorithm", name)
    if not isinstance(plugin, AlgorithmPlugin):
        raise UserError(
            f"The algorithm {name} is no marl.AlgorithmPlugin. Make one with "
            'marl.AlgorithmPlugin.based_on("ippo", settings=..., learner=...), and name that.'
        )
    return plugin


def plugin_of(run_spec: RunSpec) -> AlgorithmPlugin:
    return load_algorithm(run_spec.sampling.name)


def split_algorithm(section: dict[str, Any], key: str = "algorithm") -> tuple[Sampling, Any]:
    """The config's `algorithm` section as the shared keys, and its plugin's own settings."""
    return split_section(section, load_algorithm(section["name"]).settings, key)


def sections_by_agent(section: dict[str, Any], game: Game) -> dict[str, dict[str, Any]]:
    """The `algorithm` section that trains each agent. An agent's entry wins over its group's."""
    groups = section.get("groups", {})
    main: dict[str, Any] = section | {"groups": {}}
    sections = dict.fromkeys(game.spec.agents, main)
    for seat in sorted(groups, key=lambda seat: -len(game.spec.seat(seat))):
        sections |= dict.fromkeys(game.spec.seat(seat), _changed(main, groups[seat], seat))
    return sections


def _changed(main: dict[str, Any], changes: dict[str, Any], seat: str) -> dict[str, Any]:
    key, shared = f"algorithm.groups.{seat}", validation.keys(Sampling)
    for name in changes.keys() & shared.keys() - {"name"}:
        raise UserError(f"{key}.{name}: all groups play the same games. Set algorithm.{name}.")
    plugin = load_algorithm(changes.get("name", main["name"]))
    declared = validation.keys(plugin.settings)
    for name in changes.keys() - declared.keys() - {"name"}:
        raise unknown("key", f"{key}.{name}", (f"{key}.{one}" for one in (*declared, "name")))
    # Another family's settings mean other things, but the discount belongs to the task.
    related = plugin.family == load_algorithm(main["name"]).family
    inherited = declared.keys() if related else declared.keys() & {"gamma"}
    section = {name: value for name, value in main.items() if name in shared or name in inherited}
    if not related and {"updates", "batch_env_steps"} <= declared.keys():
        # As many gradient steps for each env step as the algorithm takes on its own.
        alone = plugin.settings()
        usual = alone.updates / alone.batch_env_steps
        section["updates"] = max(1, round(usual * main["batch_env_steps"]))
    split_algorithm(section | changes, key)
    return section | changes
