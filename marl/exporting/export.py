"""`marl export`: one ONNX file for each policy of a checkpoint."""

import json
import re
from collections.abc import Mapping
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from marl import files
from marl.checkpoints.checkpoint import Checkpoint, load
from marl.envs.spec import GameSpec
from marl.errors import UserError
from marl.exporting import MARK, conversion
from marl.exporting.graph import Move
from marl.models.spec import AgentSpaces
from marl.players.trained import Trained


def export(
    checkpoint: str,
    path: Path,
    seat: str | None,
    trust: bool,
    agents: int | None = None,
    mixture: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Writes `path`, or where there are several models, STEM_NAME.onnx beside it for each."""
    conversion.require_extra()
    saved = load(checkpoint, trust)
    if bool(saved.contents.record.population.payoffs) if mixture is None else mixture:
        raise UserError(
            f"The mixture of {saved.name} cannot be one ONNX model, and a single policy may be far "
            "weaker.\nPublish the run to keep it whole, or add mixture=false for its latest policy."
        )
    game = saved.game.changed(env or {}).spec
    moves = _moves(saved, game, seat, agents)
    paths = [path] if len(moves) == 1 else _paths(path, [name for name, _ in moves])
    models = [conversion.convert(move, _properties(saved, game, move)) for _, move in moves]
    written = []
    for target, model, (_, move) in zip(paths, models, moves, strict=True):
        with files.replacing(target) as draft:
            draft.write_bytes(model.SerializeToString())
        written.append(
            {
                "path": target,
                "agents": move.agents,
                "inputs": conversion.signature(model.graph.input),
                "outputs": conversion.signature(model.graph.output),
            }
        )
    return {"env": game.name, "checkpoint": saved.path, "models": written}


def _moves(
    saved: Checkpoint, game: GameSpec, seat: str | None, agents: int | None
) -> list[tuple[str, Move]]:
    """A named move for each policy, or for each kind of agent where their spaces differ.

    A joint policy plays `agents` agents as its own in turn: by default, as many as `game` has.
    """
    policies = saved.contents.policies
    wanted = game.agents if seat is None else game.seat(seat)
    moves = []
    for name, weights in policies.items():
        kinds: list[list[str]] = []
        own = [agent for agent in weights.policy_spec.agents if agent in game.agents]
        fitted = {}
        for agent in (agent for agent in own if agent in wanted):
            # This refuses a game whose spaces have changed since training.
            fitted[agent], _ = Trained(saved.name, policies).choose(game, agent)
            alike = [
                kind
                for kind in kinds
                if fitted[kind[0]].policy_spec.agents[kind[0]] == AgentSpaces.of(game, agent)
                and fitted[kind[0]].policy_spec.observation == fitted[agent].policy_spec.observation
                and game.action_spaces[kind[0]] == game.action_spaces[agent]
            ]
            if alike:
                alike[0].append(agent)
            else:
                kinds.append([agent])
        if kinds and weights.policy_spec.joint and kinds != [own]:
            raise UserError(
                f"The agents of {name} talk to each other, so they are exported together and need "
                "the same spaces. Leave out seat=, or train with a policy for each kind of agent."
            )
        if kinds and weights.policy_spec.joint:
            group = next(members for members in game.groups.values() if own[0] in members)
            added = set(group) - set(saved.contents.record.spaces)
            kinds = [list(islice(cycle(own), agents or len(own) + len(added)))]
        moves += [
            (name if len(kinds) == 1 else kind[0], Move(fitted[kind[0]].build(), game, kind))
            for kind in kinds
        ]
    if not moves:
        trained = [agent for weights in policies.values() for agent in weights.policy_spec.agents]
        raise UserError(
            f"{saved.name} has no policy for {seat or game.name}. It trained {', '.join(trained)}."
        )
    if agents and not any(move.policy.policy_spec.joint for _, move in moves):
        raise UserError(
            f"The policies of {saved.name} play each agent alone, so their files serve any number "
            "of them. Leave out agents=."
        )
    return moves


def _paths(path: Path, names: list[str]) -> list[Path]:
    # The names come from the checkpoint, and must not lead to another folder or to one file.
    names = [re.sub(r"[^\w-]", "_", name)[:60] for name in names]
    if len({name.lower() for name in names}) < len(names):
        names = [f"{index}_{name}" for index, name in enumerate(names)]
    paths = (path.with_stem(f"{path.stem}_{name}") for name in names)
    return [files.output_path(str(one), "onnx", MARK) for one in paths]


def _properties(saved: Checkpoint, game: GameSpec, move: Move) -> dict[str, str]:
    agent = move.agents[0]
    return {
        "env": game.name,
        "agents": json.dumps(move.agents),
        "head": move.policy.policy_spec.head,
        "observation_space": str(game.observation_spaces[agent])[:200],
        "action_space": str(game.action_spaces[agent])[:200],
        "env_steps": str(saved.contents.record.progress.env_steps),
    }
