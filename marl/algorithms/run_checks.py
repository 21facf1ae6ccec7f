"""Makes a run's spec from its config and game, and refuses what cannot work before it starts."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from marl import registry
from marl.algorithms.memory_estimate import require_memory
from marl.algorithms.plugin import (
    AlgorithmPlugin,
    load_algorithm,
    plugin_of,
    sections_by_agent,
    split_algorithm,
)
from marl.config import capacity
from marl.config.sampling import ChosenSampling
from marl.config.training import TrainConfig
from marl.envs.game import Game
from marl.envs.spaces import is_picture
from marl.errors import UserError
from marl.models.sharing import make_policy_spec, share
from marl.models.spec import ModelConfig, Objective, PolicySpec
from marl.rollouts.partners import team_of
from marl.run_spec import RunSpec

# The copies of a game that has a twin, and the fewest and the most of one that has none.
TWIN_COPIES = 256
FEWEST_COPIES = 8
MOST_COPIES = 64


def make_run_spec(
    config: TrainConfig,
    game: Game,
    frozen: Collection[str],
    stored: Mapping[str, PolicySpec] | None = None,
) -> RunSpec:
    """The spec for training every agent that is not `frozen`.

    A run that resumes gives its `stored` policies, which stay as they are.
    """
    resources = config.resources
    address = config.ray.address
    capacity.require_cores(address, runners=resources.remote_runners, learners=resources.learners)
    learners = tuple(agent for agent in game.spec.agents if agent not in frozen)
    if not learners:
        raise UserError("players.* freezes every seat, so nobody would learn. Leave one free.")
    sampling, _ = split_algorithm(config.algorithm)
    copies = sampling.num_envs or _copies(config, game, sampling.batch_env_steps)
    config = replace(config, algorithm=config.algorithm | {"num_envs": copies})
    by_agent = sections_by_agent(config.algorithm, game)
    for name in {sampling.name, *(section["name"] for section in by_agent.values())}:
        if sampling.groups and load_algorithm(name).playback:
            raise UserError(f"{name} does not play the game. Remove algorithm.groups.")
    policy_specs = _policy_specs(config, game, learners, by_agent)
    if stored is not None:
        agents = [{k: spec.agents for k, spec in one.items()} for one in (policy_specs, stored)]
        if agents[0] != agents[1]:
            raise UserError(
                f"The spaces of {game.name} are not those that the run was trained on. "
                "Install the version of the game that its manifest.json names."
            )
        policy_specs = dict(stored)
    chosen = ChosenSampling(**vars(replace(sampling, num_envs=copies)))
    sections = {name: by_agent[next(iter(spec.agents))] for name, spec in policy_specs.items()}
    team_rewarded = frozenset(
        name
        for name, section in sections.items()
        if config.env.reward != "own"
        or load_algorithm(section["name"]).reward != "own"
        or section.get("team_reward")
    )
    run_spec = RunSpec(config, game, chosen, policy_specs, sections, team_rewarded)
    run_spec = replace(run_spec, takes_turns=_takes_turns(run_spec))
    _check_competition(run_spec)
    if copies < (needed := max(resources.samplers, resources.learners)):
        raise UserError(
            f"algorithm.num_envs={copies} leaves a runner or a learner with no game. "
            f"Raise it to at least {needed}."
        )
    require_memory(run_spec)
    for part in run_spec.parts():
        plugin_of(part).check(part)
    capacity.require_gpus(resources.gpus, resources.learners, address)
    return run_spec


def with_config(run_spec: RunSpec, config: TrainConfig) -> RunSpec:
    """The same game, learning seats and teacher under another config, checked anew."""
    frozen = set(run_spec.game.spec.agents) - set(run_spec.learners)
    remade = make_run_spec(config, run_spec.game, frozen).starting_from(run_spec.policy_specs)
    return replace(remade, teacher=run_spec.teacher)


def _takes_turns(run_spec: RunSpec) -> bool:
    """Whether moves are kept open while their agents wait.

    In a game whose agents may wait and have not been seen to, they are unless the run needs its
    agents to move together. That run stops if one does wait.
    """
    spec = run_spec.game.spec
    if spec.turn_based or not spec.may_wait:
        return spec.turn_based
    in_turns = replace(spec, turn_based=True)
    return not any(
        plugin_of(part).refusal(in_turns, part.learners)
        or any(one.joint or one.critic == "team" for one in part.policy_specs.values())
        # In turns, nothing can estimate what a leaver's team would earn after a time limit.
        or (part.shares_rewards and run_spec.game.probe.left_early)
        for part in run_spec.parts()
    )


def _copies(config: TrainConfig, game: Game, batch_env_steps: int) -> int:
    """Many where they step as arrays. Otherwise, so few that each plays an episode in a batch."""
    if game.vectorized:
        return TWIN_COPIES
    pictures = any(is_picture(codec.shape) for codec in game.spec.observation_codecs.values())
    fitting = batch_env_steps // (game.longest_episode or math.inf)
    copies = min(max(fitting, FEWEST_COPIES), 2 * FEWEST_COPIES if pictures else MOST_COPIES)
    return max(int(copies), config.resources.samplers, config.resources.learners)


def _policy_specs(
    config: TrainConfig,
    game: Game,
    learners: tuple[str, ...],
    sections: Mapping[str, dict[str, Any]],
) -> dict[str, PolicySpec]:
    specs: dict[str, PolicySpec] = {}
    alike = (tuple(a for a in learners if sections[a] == sections[one]) for one in learners)
    for agents in dict.fromkeys(alike):
        own = _specs_of_one_algorithm(config, game, agents, sections[agents[0]])
        for name in own.keys() & specs.keys():
            raise UserError(
                f"algorithm.groups would train the policy {name} in two ways. "
                "Give its agents the same settings, or part them with sharing=none."
            )
        specs |= own
    return specs


def _specs_of_one_algorithm(
    config: TrainConfig, game: Game, agents: tuple[str, ...], section: dict[str, Any]
) -> dict[str, PolicySpec]:
    name, model = section["name"], ModelConfig.split(config.model)
    plugin, settings = load_algorithm(name), split_algorithm(section)[1]
    if reason := _refusal(plugin, config, game, agents):
        others = [one for one in registry.names("algorithm") if _can(one, config, game, agents)]
        raise UserError(
            f"{name} cannot train {game.name}: {reason}.\nUse one of: {', '.join(others)}."
        )
    if plugin.reward == "team" or plugin.shares == "team":
        game.require_teams(name)
    if config.env.reward != "own":
        game.require_teams(f"env.reward={config.env.reward}")
    sharing: Any = config.sharing
    if plugin.shares is not True:
        if sharing not in ("group", "none" if not plugin.shares else "group"):
            whom = "team one" if plugin.shares else "agent its own"
            raise UserError(f"{name} gives each {whom} policy. Remove sharing.")
        owners = {a: team for team, members in game.spec.teams.items() for a in members}
        sharing = owners if plugin.shares else "none"
    policies = share(game.spec, sharing, agents)
    parts = plugin.head, plugin.critic, plugin.needs_state
    alike = game.plugin.interchangeable or plugin.interchangeable
    specs = {
        policy: replace(
            make_policy_spec(game.spec, members, model, *parts, alike),
            objective=_objective(plugin, settings, config, game, members),
        )
        for policy, members in policies.items()
    }
    return {policy: plugin.policy(spec, settings) for policy, spec in specs.items()}


def _objective(
    plugin: AlgorithmPlugin, settings: Any, config: TrainConfig, game: Game, agents: tuple[str, ...]
) -> Objective | None:
    if not isinstance(gamma := getattr(settings, "gamma", None), int | float):
        return None
    in_company = any(len(team) > 1 and set(team) & set(agents) for team in game.spec.teams.values())
    pooled = plugin.reward != "own" and in_company
    reward = "team_mean" if pooled and config.env.reward == "own" else config.env.reward
    return Objective(gamma, reward, mixed=pooled and plugin.head == "q")


def _refusal(
    plugin: AlgorithmPlugin, config: TrainConfig, game: Game, learners: tuple[str, ...]
) -> str | None:
    if config.competition.name != "none" and not plugin.competes:
        return f"it does not work with competition={config.competition.name}"
    if config.resources.learners > 1 and not plugin.data_parallel:
        return "it has no data-parallel form, and resources.learners is over 1"
    if config.algorithm.get("groups") and plugin.learner is None:
        return "it is RLlib's own, which does not work with algorithm.groups"
    if ModelConfig.split(config.model).load()[0].communication and not plugin.joint:
        return f"it trains each move alone, and model={config.model['name']} needs whole steps"
    return plugin.refusal(game.spec, learners)


def _can(name: str, config: TrainConfig, game: Game, learners: tuple[str, ...]) -> bool:
    try:
        plugin = load_algorithm(name)
        return not plugin.playback and _refusal(plugin, config, game, learners) is None
    except UserError:
        return False


def _check_competition(run_spec: RunSpec) -> None:
    name, teams = run_spec.config.competition.name, run_spec.teams
    if name != "none":
        run_spec.game.require_teams(f"competition={name}")
    if name == "partners":
        team_of(run_spec.game, run_spec.learners, "competition=partners")
        if any(one.joint and len(one.agents) > 1 for one in run_spec.policy_specs.values()):
            raise UserError(
                "competition=partners needs agents that act alone, and these would hear their "
                "partner's observations. Use algorithm=ippo or mappo, with model=auto or gru."
            )
    elif name != "none" and (len(teams) < 2 or (name == "psro" and len(teams) > 2)):
        raise UserError(
            f"competition={name} needs {'' if name == 'psro' else 'at least '}two learning teams, "
            f"and there {'is only' if len(teams) == 1 else 'are'} {', '.join(teams)}. "
            "Use competition=none or partners, or name the sides with env.teams."
        )
    if (shares := sum(run_spec.config.competition.anchors.values())) > 1 + 1e-9:
        raise UserError(
            f"The shares in competition.anchors add up to {shares:g}. Keep their sum to 1 or less."
        )
