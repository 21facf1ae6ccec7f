"""SMAX's rules, as compiled loops over the copies. `units` is [copies, allies + enemies]."""

import math
from typing import Any

import numpy as np
from numba import njit

# Each field of a unit's kind, and the package's table of it.
TABLES = {
    "speed": "velocities",
    "damage": "attacks",
    "reach": "attack_ranges",
    "sight": "sight_ranges",
    "radius": "radiuses",
    "health": "health",
    "reload": "weapon_cooldowns",
}
KIND = np.dtype([("type", "i4"), *((name, "f4") for name in TABLES)])
# Only enemies have a goal, and a victim: the ally whom they are shooting, or -1.
_NUMBERS = ("x", "y", "health", "cooldown", "goal_x", "goal_y")
UNIT = np.dtype([("action", "i4"), ("victim", "i4"), *((name, "f4") for name in _NUMBERS)])
# The actions are these headings, then STOP, then a shot at each rival. Enemies count backwards.
HEADINGS, STOP = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)], np.float32), 4
# How many numbers show another unit, and a unit itself. The last six are flags for its type.
OTHER, OWN, TYPES = 13, 10, 6


@njit(cache=True)
def aim(units: np.ndarray, kinds: np.ndarray, allies: int) -> np.ndarray:
    """Each enemy keeps a victim that is in reach, or takes the nearest.

    Gives [copies, enemies, headings]: how many of the places that it may go to lie each way.
    """
    votes = np.zeros((len(units), len(kinds) - allies, STOP), np.int64)
    for copy, army in enumerate(units):
        for who in range(allies, len(army)):
            enemy, own = army[who], votes[copy, who - allies]
            victim, nearest = -1, kinds[who].reach
            for ally in range(allies - 1, -1, -1):
                distance = _distance(enemy, army[ally])
                if army[ally].health > 0 and distance < kinds[who].sight:
                    own[_heading(army[ally].x - enemy.x, army[ally].y - enemy.y)] += 1
                    if ally == enemy.victim and distance < kinds[who].reach:
                        victim, nearest = ally, 0
                    elif distance < nearest:
                        victim, nearest = ally, distance
            enemy.victim = victim
            if not own.sum():
                own[_heading(enemy.goal_x - enemy.x, enemy.goal_y - enemy.y)] = 1
    return votes


@njit(cache=True)
def fight(
    units: np.ndarray,
    kinds: np.ndarray,
    allies: int,
    ticks: int,
    tick: float,
    field: np.ndarray,
    walls_kill: bool,
) -> np.ndarray:
    """Everyone repeats its action in each tick, all at once. Gives who fired."""
    fired = np.zeros(units.shape, np.bool_)
    harm, pushes = np.zeros(len(kinds)), np.zeros((len(kinds), 2))
    for copy, army in enumerate(units):
        for _ in range(ticks):
            harm[:] = 0
            for who, unit in enumerate(army):
                shot = unit.action - STOP - 1
                target = allies + shot if who < allies else allies - 1 - shot
                ready = shot >= 0 and unit.cooldown <= 0 and 0 <= target < len(army)
                if ready and _within(unit, army[target], kinds[who].reach):
                    harm[target] += kinds[who].damage
                    unit.cooldown, fired[copy, who] = kinds[who].reload, True
                else:
                    unit.cooldown -= tick
            for who, unit in enumerate(army):
                if unit.health > 0:
                    if 0 <= unit.action < STOP:
                        unit.x += HEADINGS[unit.action, 0] * kinds[who].speed * tick
                        unit.y += HEADINGS[unit.action, 1] * kinds[who].speed * tick
                    unit.x, unit.y = min(max(unit.x, 0), field[0]), min(max(unit.y, 0), field[1])
                    crushed = walls_kill and not (0 < unit.x < field[0] and 0 < unit.y < field[1])
                    unit.health = 0 if crushed else max(unit.health - harm[who], 0)
            _push_apart(army, kinds, pushes)
    return fired


@njit(cache=True)
def spread(units: np.ndarray, kinds: np.ndarray) -> None:
    pushes = np.zeros((len(kinds), 2))
    for army in units:
        _push_apart(army, kinds, pushes)


@njit(cache=True)
def observe(
    rows: np.ndarray,
    units: np.ndarray,
    kinds: np.ndarray,
    field: np.ndarray,
    see_enemy_actions: bool,
    seen: np.ndarray,
    legal: np.ndarray,
    state: np.ndarray,
) -> None:
    """`seen` and `legal` are [allies, copies, ...]. Whoever is dead or out of sight is all 0."""
    allies, count = len(seen), len(kinds)
    shown = np.zeros((count, OTHER), np.float32)
    for copy in rows:
        army = units[copy]
        shown[:], state[copy, : count * OWN] = 0, 0
        for who, unit in enumerate(army):
            kind, out = kinds[who], shown[who]
            out[0], out[6] = unit.health / kind.health, min(max(unit.cooldown / kind.reload, 0), 1)
            out[OTHER - TYPES + kind.type] = 1
            if (who < allies or see_enemy_actions) and unit.action > STOP:
                out[5] = unit.action / (STOP + (count - allies if who < allies else allies))
            elif (who < allies or see_enemy_actions) and 0 <= unit.action < STOP:
                out[3], out[4] = HEADINGS[unit.action, 0], HEADINGS[unit.action, 1]
            if unit.health > 0:
                own = state[copy, who * OWN :]
                own[0], own[1], own[2], own[3] = out[0], unit.x, unit.y, unit.cooldown
                own[OWN - TYPES + kind.type] = 1
        for who in range(allies):
            unit, kind, out, may = army[who], kinds[who], seen[who, copy], legal[who, copy]
            out[:], may[:], may[STOP] = 0, False, True
            if unit.health <= 0:
                continue
            may[:STOP] = True
            for other in range(count):
                if other != who and _within(unit, army[other], kind.sight):
                    at = (other - (other > who)) * OTHER
                    for feature in range(OTHER):
                        out[at + feature] = shown[other, feature]
                    out[at + 1] = (army[other].x - unit.x) / kind.sight
                    out[at + 2] = (army[other].y - unit.y) / kind.sight
                    if other >= allies:
                        may[STOP + 1 + other - allies] = _within(unit, army[other], kind.reach)
            own = out[-OWN:]
            own[0], own[3], own[OWN - TYPES + kind.type] = shown[who, 0], shown[who, 6], 1
            own[1], own[2] = unit.x / field[0], unit.y / field[1]


@njit(cache=True)
def _push_apart(army: np.ndarray, kinds: np.ndarray, pushes: np.ndarray) -> None:
    """Each of two living units that overlap gives way by half of the overlap."""
    pushes[:] = 0
    for who, unit in enumerate(army):
        for other in range(who if unit.health > 0 else 0):
            x, y = unit.x - army[other].x, unit.y - army[other].y
            room = kinds[who].radius + kinds[other].radius
            if x * x + y * y < room * room and army[other].health > 0:
                share = max(room / (math.sqrt(x * x + y * y) + 1e-6) - 1, 0) / 2
                pushes[who, 0] += x * share
                pushes[who, 1] += y * share
                pushes[other, 0] -= x * share
                pushes[other, 1] -= y * share
    for who, unit in enumerate(army):
        unit.x += pushes[who, 0]
        unit.y += pushes[who, 1]


@njit(cache=True)
def _distance(unit: Any, other: Any) -> float:
    x, y = unit.x - other.x, unit.y - other.y
    return math.sqrt(x * x + y * y)


@njit(cache=True)
def _within(unit: Any, other: Any, distance: float) -> bool:
    return unit.health > 0 and other.health > 0 and _distance(unit, other) < distance


@njit(cache=True)
def _heading(x: float, y: float) -> int:
    """The first of those that lead furthest towards this offset."""
    best = max(abs(x), abs(y))
    return 0 if y == best else 1 if x == best else 2 if -y == best else 3
