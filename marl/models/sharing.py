"""Decides which agents share a policy, and makes each policy's spec."""

import math
from collections.abc import Collection, Mapping

from marl.envs.spec import GameSpec, Partition
from marl.errors import UserError, notice
from marl.models.input_layout import InputSpec, lists_among
from marl.models.input_specs import observation_input, parts_of, state_input
from marl.models.spec import AgentSpaces, Critic, Head, ModelConfig, PolicySpec

# A one-hot for each of more agents would make time and memory grow with the square of their number.
LONGEST_IDENTITY = 64


def share(game: GameSpec, sharing: str | Mapping[str, str], learners: Collection[str]) -> Partition:
    """The learning agents of each policy. A map's keys are seats; the rest share by group."""
    owner = {agent: group for group, agents in game.groups.items() for agent in agents}
    if sharing == "all":
        owner = dict.fromkeys(game.agents, "shared")
    elif sharing == "none":
        owner = {agent: agent for agent in game.agents}
    elif isinstance(sharing, Mapping):
        # An agent's own entry wins over its group's.
        for seat in sorted(sharing, key=lambda seat: -len(game.seat(seat))):
            owner |= dict.fromkeys(game.seat(seat), sharing[seat])
    policies: Partition = {}
    for agent in game.agents:
        if agent in learners:
            policies[owner[agent]] = (*policies.get(owner[agent], ()), agent)
    return policies


def make_policy_spec(
    game: GameSpec,
    agents: tuple[str, ...],
    model: ModelConfig,
    head: Head,
    critic: Critic,
    needs_state: bool,
    interchangeable: bool = False,
) -> PolicySpec:
    """The policy for `agents`, with the head and the critic that an algorithm asks for.

    `interchangeable` says that the game's plugin or the algorithm treats the agents alike.
    """
    plugin, _ = model.load()
    if model.previous and plugin.memory is None:
        raise UserError("model.previous feeds a model's memory. Use model=gru or model=lstm.")
    if plugin.critic is not None and not needs_state:
        raise UserError(f"model={model.name} is for a central critic. Use algorithm=mappo.")
    seen = (parts_of(codec, model, lists=True) for codec in game.observation_codecs.values())
    if plugin.entities is not None and not any(map(lists_among, seen)):
        raise UserError(
            f"model={model.name} reads lists of entities, and no observation of {game.name} has "
            "one. Declare each as a Sequence or a Box of shape (rows, numbers), or use model=auto."
        )
    fits = {agent: AgentSpaces.of(game, agent) for agent in agents}
    groups = {name for name, members in game.groups.items() if set(members) & set(agents)}
    pictures = all(len(fit.observation_shape) == 3 for fit in fits.values())
    told = model.agent_id
    if told == "auto":
        told = len(groups) > 1 or not (interchangeable or plugin.interchangeable)
    # The same numbers mean different things to different groups, so the policy is told who it is.
    identified = len(agents) > 1 and (told or (len(groups) > 1 and not pictures))
    codecs = [game.observation_codecs[agent] for agent in agents]
    shapes = {codec.shape for codec in codecs}
    if len(shapes) > 1 and any(len(shape) > 1 for shape in shapes):
        raise _cannot_share(fits)
    ids = len(agents) * identified
    crowded = ids > LONGEST_IDENTITY and model.agent_id == "auto" and not pictures
    bits = (ids - 1).bit_length() * crowded
    observation = observation_input(codecs, bits or ids, model)
    choices, action_size = _actions(fits)
    source, state = state_input(game, bool(plugin.critic), model) if needs_state else (None, None)
    joint = plugin.communication is not None
    if joint:
        _check_joint(game, agents, model, observation)
    waits = game.turn_based or game.may_wait
    if critic == "team" and (joint or waits or source == "rows" or len(agents) == 1):
        critic = "central"
    shared = model.share_encoder
    if shared is None:
        shared = len(observation.richest_shape) == 3
    return PolicySpec(
        agents=fits,
        observation=observation,
        identified=identified,
        choices=choices,
        action_size=action_size,
        head=head,
        critic=critic,
        shared_encoder=shared and critic == "own",
        state=state,
        state_source=source,
        model=model,
        joint=joint,
        identity_bits=bits,
        unitless=True,
    )


def _check_joint(
    game: GameSpec, agents: tuple[str, ...], model: ModelConfig, observation: InputSpec
) -> None:
    if game.turn_based:
        raise UserError(
            f"model={model.name} lets agents that move together talk, and {game.name} is "
            "turn-based. Use model=auto."
        )
    if max(model.settings.get("position") or [0]) >= (length := math.prod(observation.shape)):
        raise UserError(f"model.position must be under {length}, the length of an observation.")
    if len(agents) == 1:
        notice(
            f"{agents[0]} has a policy of its own, so model={model.name} gives it nobody to hear. "
            "Agents talk within a policy: see sharing."
        )
    elif not game.teams_known:
        notice(
            f"With model={model.name}, the agents of one policy see each other's observations, and "
            f"the teams of {game.name} are not known. If some are rivals, give env.teams."
        )
    elif not any(set(agents) <= set(team) for team in game.teams.values()):
        raise UserError(
            f"model={model.name} would show rivals each other's observations, as "
            f"{', '.join(agents)} share a policy. Part them with sharing={{TEAM:NAME}}."
        )


def _cannot_share(fits: Mapping[str, AgentSpaces]) -> UserError:
    kinds = {fit: agent for agent, fit in fits.items()}
    differences = "; ".join(f"{agent} has {fit}" for fit, agent in list(kinds.items())[:2])
    return UserError(f"These agents cannot share a policy: {differences}. Use sharing=group.")


def _actions(fits: Mapping[str, AgentSpaces]) -> tuple[tuple[int, ...], int]:
    kinds = {(fit.choices, fit.action_shape) for fit in fits.values()}
    if len(kinds) > 1 and any(shape for _, shape in kinds):
        raise _cannot_share(fits)
    choices, shape = max(kinds)
    return choices, math.prod(shape)
