"""Builds a new run from its config: its description, and the checkpoint of its step 0."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from marl import files
from marl.algorithms.run_checks import make_run_spec
from marl.algorithms.teacher import check as check_teacher
from marl.checkpoints.checkpoint import Checkpoint
from marl.checkpoints.format import Contents, Policies, Population, Progress, Record
from marl.checkpoints.player_loader import PlayerLoader
from marl.config.training import TrainConfig
from marl.envs.game import Game
from marl.envs.teams import Teams
from marl.errors import UserError, notice
from marl.models.input_layout import outline
from marl.models.weights import Weights, arrays_of, new_policy
from marl.players.seating import Seating, check_players, players_of, seated
from marl.run_spec import RunSpec
from marl.training.evaluation_plan import (
    fitted_to_endless,
    opponents,
    task_players,
    with_best_metric,
)
from marl.training.league import anchors

ACTOR: tuple[str, ...] = ("actor.", "action_head.", "decoder.", "log_std")
ACTOR += ("normalizers.observation.", "normalizers.previous.")


def new_run(
    config: TrainConfig, game: Game, frozen: Seating | None = None, callbacks: Sequence[object] = ()
) -> tuple[RunSpec, Contents]:
    """Check a config against its game, open every player that it names, and make the weights."""
    spec, loader = game.spec, PlayerLoader(config.trust)
    frozen = loader.seating(spec, config.players) if frozen is None else frozen
    run_spec = make_run_spec(fitted_to_endless(config, game), game, seated(frozen))
    rivals = opponents(run_spec)
    check_players(spec, [*frozen, *rivals, anchors(run_spec)])
    teacher = (
        [] if config.teacher is None else loader.pools(spec, config.teacher, run_spec.learners)
    )
    run_spec = with_teacher(run_spec, teacher)
    if config.warm_start is None:
        policies = untrained(run_spec)
    else:
        saved = loader.open(config.warm_start)
        specs = {name: weights.policy_spec for name, weights in saved.contents.policies.items()}
        run_spec = run_spec.starting_from(specs)
        policies = _warm(untrained(run_spec), saved)
    run_spec = with_best_metric(run_spec, policies, callbacks)
    record = Record(
        config=files.plain(asdict(run_spec.config)),
        spaces={
            agent: {
                "observation": str(spec.observation_spaces[agent])[:200],
                "action": str(spec.action_spaces[agent])[:200],
            }
            for agent in spec.agents
        },
        teams={team: list(agents) for team, agents in run_spec.teams.items()},
        game_teams=Teams({team: list(own) for team, own in spec.teams.items()}, spec.team_source),
        progress=Progress(),
        score=None,
        frozen=frozen,
        rivals=rivals,
        teacher=teacher,
        tasks=task_players(run_spec, policies, frozen, rivals),
        population=Population(),
    )
    return run_spec, Contents(record, policies, {})


def with_teacher(run_spec: RunSpec, seating: Seating) -> RunSpec:
    """The run with the one teacher who sits in the learners' seats of `seating`, if any does."""
    teachers = {player.key: player for _, player in players_of(seating)}
    if len(teachers) > 1:
        raise UserError(
            "The teacher is a mixture of several players. Name one, as in "
            "'teacher={who:CHECKPOINT,mixture:false}'."
        )
    if teachers:
        run_spec = replace(run_spec, teacher=teachers.popitem()[1])
        check_teacher(run_spec)
    return run_spec


def untrained(run_spec: RunSpec, generation: int = 0) -> Policies:
    seeds = run_spec.weight_seeds(generation)
    return {
        name: Weights(policy_spec, arrays_of(new_policy(policy_spec, seed)))
        for (name, policy_spec), seed in zip(run_spec.policy_specs.items(), seeds, strict=True)
    }


def _warm(policies: Policies, saved: Checkpoint) -> Policies:
    """Each policy takes the weights of the one that played its first known agent."""
    sources = {
        agent: weights
        for weights in saved.contents.policies.values()
        for agent in weights.policy_spec.agents
    }
    warmed = dict(policies)
    for name, fresh in policies.items():
        known = [agent for agent in fresh.policy_spec.agents if agent in sources]
        if known:
            warmed[name] = _adopt(fresh, sources[known[0]], known[0], saved.name)
        else:
            notice(f"{saved.name} has no policy for {name}, which starts untrained.")
    if all(warmed[name] is policies[name] for name in policies):
        raise UserError(
            f"warm_start={saved.name} plays {', '.join(sources)}, and none of them learns here. "
            "Use a checkpoint of the same game."
        )
    return warmed


def _adopt(fresh: Weights, source: Weights, agent: str, origin: str) -> Weights:
    wanted, had = fresh.policy_spec, source.policy_spec
    resized = had.resized(wanted.seen_parts)
    then: object = (resized or had).agents[agent]
    now: object = wanted.agents[agent]
    if resized is None and had.observation.lists and wanted.observation.lists:
        then, now = outline(had.seen_parts), outline(wanted.seen_parts)
    if then != now:
        raise UserError(
            f"warm_start={origin} has other spaces: {agent} had {then}, and here has {now}.\n"
            "Use the env and the arguments that it was trained with."
        )

    def shapes(weights: Weights, actor: bool) -> dict[str, tuple[int, ...]]:
        return {k: v.shape for k, v in weights.arrays.items() if k.startswith(ACTOR) == actor}

    activations = [policy_spec.model.settings.get("activation") for policy_spec in (wanted, had)]
    if (
        shapes(fresh, True) != shapes(source, True)
        or wanted.head != had.head
        or (None not in activations and activations[0] != activations[1])
    ):
        raise UserError(
            f"warm_start={origin} has another network for {agent} (model={had.model.name}). "
            "Use the model settings, sharing and kind of algorithm in its config.yaml."
        )
    if len(set(map(wanted.identity, wanted.agents))) < len(wanted.agents) and had.identified:
        notice(
            f"{origin} tells {len(set(map(had.identity, had.agents)))} agents apart, and here "
            f"there are {len(wanted.agents)}. The new ones take those identities in turn."
        )
    if shapes(fresh, False) == shapes(source, False):
        return Weights(wanted, source.arrays)
    notice(f"The critic of {origin} does not fit this run, so only its actor is used.")
    return Weights(wanted, fresh.arrays | {k: source.arrays[k] for k in shapes(source, True)})
