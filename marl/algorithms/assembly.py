"""Puts a run's learner and sampler together, from its description."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from marl.algorithms.learner import Learner
from marl.algorithms.per_group import PerGroupLearner
from marl.algorithms.plugin import plugin_of
from marl.algorithms.teacher import Teacher
from marl.algorithms.teacher_learner import with_imitation
from marl.envs.batched import BatchedEnv
from marl.envs.spaces import is_picture
from marl.models.policy import Policy
from marl.players.seating import Seating
from marl.rollouts.sampler import Sampler
from marl.rollouts.team_rewards import Sharing, TeamRewards
from marl.run_spec import RunSpec

# Spreading the copies' phases may cost this many batches of env steps, or for pictures the second.
PHASE_BATCHES = (32, 2)


def make_learner(
    run_spec: RunSpec, policies: Mapping[str, Policy], index: int = 0
) -> Learner | PerGroupLearner:
    """What trains all the `policies`, ready to update. `index` is as for a `Learner`."""
    learners = []
    for part in run_spec.parts():
        load = plugin_of(part).learner
        assert load is not None
        kind = load() if part.teacher is None else with_imitation(load())
        learners.append(kind(part, policies, index))
        learners[-1].build()
    return PerGroupLearner(learners) if run_spec.sampling.groups else learners[0]


def make_sampler(
    run_spec: RunSpec,
    env: BatchedEnv,
    policies: Mapping[str, Policy],
    seating: Seating,
    rng: np.random.Generator,
) -> Sampler:
    """The sampler of a run, with its team rewards, its teacher and its spread phases."""
    if run_spec.takes_turns:
        env.spec = replace(env.spec, turn_based=True)
    teacher = None if run_spec.teacher is None else partial(Teacher, run_spec)
    choosers: dict[str, Any] = {}
    for part in run_spec.parts():
        if (make := plugin_of(part).chooser) is not None:
            own = {name: policies[name] for name in part.policy_specs}
            choosers |= dict.fromkeys(own, make(part, own, *rng.spawn(1)))
    sampler = Sampler(env, policies, seating, rng, team_rewards(run_spec), teacher, choosers)
    sampler.spread_phases(phase_steps(run_spec))
    return sampler


def phase_steps(run_spec: RunSpec) -> int:
    """Over how many steps the copies' first episodes are spread, before any learning."""
    game = run_spec.game
    pictures = any(is_picture(s.observation.network_shape) for s in run_spec.policy_specs.values())
    # Finding an episode's length would take an emulator seconds, and a JAX game a compilation.
    costly = game.is_packaged and (pictures or game.plugin.batched is not None)
    if costly or not run_spec.sampling.spread_phases:
        return 0
    longest = game.longest_episode or math.inf
    most = PHASE_BATCHES[pictures] * run_spec.rollout_length
    return int(min(longest, most)) if longest > run_spec.rollout_length else 0


def team_rewards(run_spec: RunSpec) -> TeamRewards:
    """What the learners learn from, for one batch of games."""
    spec, config, sharing = run_spec.game.spec, run_spec.config, []
    users = [f"competition={config.competition.name}"] * (config.competition.name != "none")
    for part in run_spec.parts():
        if any(one.joint and len(one.agents) > 1 for one in part.policy_specs.values()):
            users.append("A policy whose agents hear each other")
        for name, learners in part.teams.items() if part.shares_rewards else ():
            if len(team := [spec.agents.index(agent) for agent in spec.teams[name]]) > 1:
                own = [spec.agents.index(agent) for agent in learners]
                mean, gamma = (
                    config.env.reward != "team_sum",
                    getattr(part.settings, "gamma", 1),
                )
                # RLlib's own algorithms value each agent alone.
                pools = [own] if plugin_of(part).learner else [[column] for column in own]
                sharing += [Sharing(pool, team, mean, gamma) for pool in pools]
        if config.env.reward != "own":
            users.append(f"env.reward={config.env.reward}")
        elif plugin_of(part).reward == "team" or (part.shares_rewards and len(spec.teams) == 1):
            users.append(part.sampling.name)
    frozen = [column for column, agent in enumerate(spec.agents) if agent not in run_spec.learners]
    return TeamRewards(sharing, users[-1] if users else None, frozen, run_spec.game.faults)
