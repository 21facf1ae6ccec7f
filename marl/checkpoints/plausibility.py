"""What a manifest of the right types can still get wrong, by damage or by design."""

import math
import re
from typing import Any

from marl.checkpoints.format import AssignmentEntry, Manifest
from marl.models.input_layout import InputSpec, Part
from marl.models.spec import AgentSpaces, PolicySpec

# Each is far more than training writes.
MOST_DEPTH = 32
MOST_MEMBERS = 2048
MOST_ASSIGNMENTS = 8192
MOST_STEPS = 10**12
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def flaw_in_text(value: Any, depth: int = 0) -> str | None:
    """For a manifest as it was parsed, whose names end up in messages on a terminal."""
    if depth > MOST_DEPTH:
        return "its manifest is nested absurdly deep"
    if isinstance(value, str) and CONTROL_CHARACTER.search(value):
        return "its manifest holds control characters"
    items = [*value, *value.values()] if isinstance(value, dict) else value
    if isinstance(items, list):
        return next(filter(None, (flaw_in_text(item, depth + 1) for item in items)), None)
    return None


def flaw(manifest: Manifest) -> str | None:
    pools = manifest.pools()
    sets = [manifest.policies, *manifest.members.values()]
    if len(sets) > MOST_MEMBERS or sum(map(len, pools)) > MOST_ASSIGNMENTS:
        return "its manifest lists absurdly many players"
    if not all(
        0 <= n < MOST_STEPS for n in (manifest.progress.env_steps, manifest.progress.iteration)
    ):
        return "its manifest gives an absurd number of steps"
    if not all(policies and all(map(_serves_its_agents, policies.values())) for policies in sets):
        return "its manifest asks for sizes that its own agents do not have"
    if not (all(_can_be_drawn(pool, manifest) for pool in pools) and _is_a_population(manifest)):
        return "its manifest contradicts itself"
    return None


def _serves_its_agents(policy_spec: PolicySpec) -> bool:
    """The weights vouch for the network's sizes, and the game for each agent's. This links them."""
    input_spec, fits = policy_spec.observation, list(policy_spec.agents.values())
    if not (fits and all(fit.observation_shape for fit in fits)):
        return False
    largest = max(fit.observation_shape for fit in fits)
    if any(fit.observation_shape != largest for fit in fits) and len(largest) != 1:
        return False
    sides = list(largest)
    sides[0 if input_spec.channels_first else -1] += policy_spec.identity_width
    identities, count = policy_spec.identities, policy_spec.identity_count
    return (
        input_spec.shape == tuple(sides)
        and all(len(fit.observation_shape) == len(largest) for fit in fits)
        and _can_be_read(input_spec)
        and bool(input_spec.identity_planes) == (policy_spec.identified and len(largest) == 3)
        and not (policy_spec.identified and len(largest) != 3 and input_spec.dtype == "uint8")
        and len(identities) == len(fits) * bool(count)
        and all(0 <= identity < count for identity in identities)
        and policy_spec.head
        not in (("deterministic", "squashed") if policy_spec.choices else ("q",))
        and all(_has_actions_of(policy_spec, fit) for fit in fits)
    )


def _can_be_read(input_spec: InputSpec) -> bool:
    pieces: list[InputSpec | Part] = [input_spec, *input_spec.parts]
    return (
        all(1e-30 < piece.scale < 1e30 for piece in pieces)
        and all(len(piece.shape) == 3 for piece in pieces if piece.channels_first)
        and all(input_spec.shape >= (part.place.stop,) for part in input_spec.parts)
        and not (input_spec.parts and len(input_spec.shape) > 1)
    )


def _has_actions_of(policy_spec: PolicySpec, fit: AgentSpaces) -> bool:
    choices = policy_spec.choices
    fewer = len(choices) == len(fit.choices) == 1 and fit.choices < choices
    return (
        (fewer or fit.choices == choices)
        and policy_spec.action_size == math.prod(fit.action_shape)
        and policy_spec.continuous_size >= 0
        and (policy_spec.head == "stochastic" or not (choices and policy_spec.continuous_size))
    )


def _can_be_drawn(pool: list[AssignmentEntry], manifest: Manifest) -> bool:
    entries = [entry for one in pool for entry in one.seats.values()]
    return (
        _are_weights([one.weight for one in pool])
        and all(one.seats and one.seats.keys() == pool[0].seats.keys() for one in pool)
        and all(entry.opponent or entry.member in manifest.members for entry in entries)
    )


def _is_a_population(manifest: Manifest) -> bool:
    population = manifest.population
    size = len(population.snapshots)
    rows = [*population.mixture.values(), *population.win_rates.values(), *population.payoffs]
    teams = set(manifest.teams) if size else set()
    return (
        bool(manifest.teams)
        and len(set(population.names) & set(manifest.members)) == len(population.names)
        and set(population.mixture) == set(population.win_rates) == teams
        and len(population.payoffs) in (0, size)
        and all(len(row) == size for row in rows)
        and all(map(_are_weights, population.mixture.values()))
        and all(0 <= rate <= 1 for row in population.win_rates.values() for rate in row)
    )


def _are_weights(weights: list[float]) -> bool:
    return 1e-300 < sum(weights) < 1e300
