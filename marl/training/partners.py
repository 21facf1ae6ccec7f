"""The partners of fictitious co-play (Strouse et al. 2021): existing runs, or new ones by seed."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from marl import files, seeds
from marl.algorithms.plugin import split_algorithm
from marl.algorithms.run_checks import make_run_spec
from marl.checkpoints import partners
from marl.checkpoints.checkpoint import Checkpoint, load
from marl.checkpoints.format import Contents
from marl.config import validation
from marl.config.training import Checkpointing, Competition, PeriodicEvaluation, Stop, TrainConfig
from marl.errors import Interrupted, Notice, UserError, notice
from marl.players.seating import Assignment, Scripted, check_players, seated
from marl.players.trained import Trained
from marl.run_spec import RunSpec
from marl.training.interruption import StopRequest

# In a run's folder, these hold the self-play runs that it trains with, and those that it does not.
POPULATION, HELD_OUT = FOLDERS = ("population", "held_out")
# A partner's run saves this often, so that some checkpoint lies near the middle of its learning.
CHECKPOINTS_IN_RUN = 20
# Makes the run of a config, or finishes it. The text says which partner that is.
PartnerTrainer = Callable[[TrainConfig, str], None]


def with_named_partners(run_spec: RunSpec, start: Contents) -> Contents:
    """A new run with a copy of the partners that exist. Resuming never reads their folders."""
    config = run_spec.config
    if config.competition.name == "partners":
        make_run_spec(partner_config(config), run_spec.game, seated(start.record.frozen))
        for name in config.competition.anchors:
            seats = dict.fromkeys(run_spec.learners, Scripted(name))
            check_players(run_spec.game.spec, [[Assignment(seats)]])
        met = [] if config.warm_start is None else [load(config.warm_start, config.trust)]
        named = config.competition.runs, config.competition.held_out_runs
        for kind, places in zip(FOLDERS, named, strict=True):
            start = _with(run_spec, start, kind, places or [], met)
    return start


def with_trained_partners(
    path: Path, run_spec: RunSpec, start: Contents, train: PartnerTrainer, request: StopRequest
) -> Contents:
    """The run with the partners that it still lacks, each of which is a run in its folder."""
    config, had = run_spec.config, start.record.population
    if config.competition.name != "partners":
        return start
    counts = {
        POPULATION: 0 if had.partners else config.competition.population,
        HELD_OUT: 0 if had.held_out else config.competition.held_out,
    }
    met: list[Checkpoint] = []
    for group, (kind, count) in enumerate(counts.items()):
        runs = [path / kind / str(index) for index in range(count)]
        files.require_no_way_out(path, runs)
        for index, run in enumerate(runs):
            seed = seeds.integer(config.seed, seeds.Stream.COMPETITION, group, index)
            place = f"{group * counts[POPULATION] + index + 1} of {sum(counts.values())}"
            with _as_part_of(request):
                train(replace(partner_config(config), seed=seed, run_dir=str(run)), place)
        start = _with(run_spec, start, kind, list(map(str, runs)), met)
    return start


@contextlib.contextmanager
def _as_part_of(request: StopRequest) -> Iterator[None]:
    """A signal that stops a partner's run stops the whole, and that one has finished is no news."""
    if request.is_set():
        raise KeyboardInterrupt
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The run has reached its limit", Notice)
        try:
            yield
        except Interrupted as stopped:
            request.received.append(stopped.status - 128)
            request.set()
            raise


def has_partner_runs(path: Path) -> bool:
    """Whether some partner's run has got going. Their folders are removed if none has."""
    for kind in FOLDERS:
        with contextlib.suppress(OSError):
            (path / kind).rmdir()
    return any((path / kind).exists() for kind in FOLDERS)


def partner_config(config: TrainConfig) -> TrainConfig:
    """Plain self-play from new weights, which opens no other run and is not evaluated."""
    changes, key = config.competition.partner, "competition.partner"
    own = validation.merged(
        {"algorithm": config.algorithm, "model": config.model, "stop": asdict(config.stop)}, changes
    )
    sampling, settings = split_algorithm(own["algorithm"], f"{key}.algorithm")
    stop = replace(validation.build(Stop, own["stop"], f"{key}.stop"), score=None)
    if not (stop.env_steps or stop.minutes):
        raise UserError(f"The partners' runs would never stop. Set {key}.stop.env_steps.")
    return replace(
        config,
        algorithm=vars(sampling) | vars(settings),
        model=own["model"],
        stop=stop,
        competition=Competition(),
        warm_start=None,
        teacher=None,
        evaluation=PeriodicEvaluation(episodes=0),
        checkpoints=Checkpointing(
            every_env_steps=stop.env_steps and max(1, stop.env_steps // CHECKPOINTS_IN_RUN),
            every_minutes=stop.minutes / CHECKPOINTS_IN_RUN if stop.minutes else 5.0,
            keep=1_000_000,
            best=None,
        ),
        loggers=[],
        resources=replace(config.resources, evaluation_runners=0),
    )


def _with(
    run_spec: RunSpec,
    start: Contents,
    kind: str,
    places: str | Sequence[str],
    met: list[Checkpoint],
) -> Contents:
    """`met` has the checkpoints that the agent learns from, and gains those of a population."""
    stages = partners.TO_TRAIN_WITH if kind == POPULATION else partners.TO_HOLD_OUT
    game, trust = run_spec.game, run_spec.config.trust
    found = partners.snapshots(places, stages, trust, taken=start.members)
    for saved in found.values():
        player = Trained(saved.name, saved.contents.policies)
        check_players(game.spec, [[Assignment(dict.fromkeys(run_spec.learners, player))]])
    if others := [saved.name for saved in found.values() if saved.env != game.config]:
        notice(f"{others[0]} was trained with other env settings than this run's.")
    old = start.record.population
    if kind == POPULATION:
        population = replace(old, partners=[*old.partners, *found])
        met += found.values()
    else:
        population = replace(old, held_out=[*old.held_out, *found])
    members = start.members | {name: saved.contents.policies for name, saved in found.items()}
    start = Contents(replace(start.record, population=population), start.policies, members)
    for name in population.held_out:
        akin = name in found and any(partners.of_one_run(found[name], one) for one in met)
        if akin or partners.was_trained_with(start, members[name]):
            raise UserError(
                f"The run of the held-out partner {name} is in the population too, or is the warm "
                "start, the teacher or a frozen player. Name other runs in competition.runs or "
                "competition.held_out_runs, or choose another seed."
            )
    return start
