"""The numbers that a game puts in `info`, as metrics of an episode."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marl.config.env import Reduction
from marl.envs.plugin import TRAINING_REWARD
from marl.envs.spaces import MASK

# Ends the name of a metric's value in the episode's last report.
FINAL = "/final"
# A game that makes up new keys as it goes must not fill the logs.
MOST_NAMES = 64
# Leaves out NaN and infinity, and hashes and the like, which are no measure of anything.
LARGEST = 1e15
# A dict in `info`, and one of its keys.
Entry = tuple[dict[Any, Any], Any]


class ZeroIfUnset(np.ndarray):
    """The values of a flag or a sum: an episode that does not have this metric counts as 0."""


class Counted:
    """A number that has been counted. If `info` still holds it, it was not set anew."""


class _CountedFloat(Counted, float): ...


class _CountedInt(Counted, int): ...


class _CountedFlag(Counted, int): ...


@dataclass
class _Tally:
    """What one agent reported under one name, over the steps of an episode."""

    flag: bool = True
    total: float = 0.0
    most: float = -np.inf
    count: int = 0

    def add(self, number: Any) -> None:
        self.flag &= _is_flag(number)
        self.total += float(number)
        self.most = max(self.most, float(number))
        self.count += 1


@dataclass
class _Reports:
    """The infos of one episode. Their owner is an agent, or the key of an entry beside the agents'.

    Attributes:
        began: The batch's count of steps at the episode's start.
        latest, times: For each owner, the latest value of each key, and when it was reported.
        tallies: For each name that is reduced over the steps, each owner's tally.
    """

    began: int = 0
    latest: dict[Any, dict[Any, Any]] = field(default_factory=dict)
    times: dict[Any, dict[Any, int]] = field(default_factory=dict)
    tallies: dict[str, dict[Any, _Tally]] = field(default_factory=dict)


class InfoMetrics:
    """Follows the infos of a batch of envs, and reduces each episode's to its metrics.

    An agent's numbers are reduced over time, to the last unless `reductions` says otherwise, and
    the metric is their mean over the agents that gave any. An unset flag is false and an unset sum
    is 0, so those are means over all who took part. If infos are `lasting`, as in an `AECEnv`,
    each stays until the game replaces it.
    """

    def __init__(
        self, ids: Sequence[Any], size: int, reductions: Mapping[str, Reduction], lasting: bool
    ) -> None:
        self._lasting, self._now = lasting, 0
        self._tallied = {name: how for name, how in reductions.items() if how != "last"}
        self._columns = {agent: column for column, agent in enumerate(ids)}
        self._reports = [_Reports() for _ in range(size)]
        self._moves, self._last_alive = np.zeros((2, size, len(ids)), int)
        self._zero_if_unset: set[str] = set()

    def reset(self, row: int) -> None:
        self._reports[row] = _Reports(self._now)
        self._moves[row] = self._last_alive[row] = 0

    def begin_step(self, acting: np.ndarray, alive: np.ndarray) -> None:
        self._now += 1
        self._moves += acting
        self._last_alive[alive] = self._now

    def keep(self, row: int, infos: Mapping[Any, Any]) -> list[Entry]:
        """Take what one copy reports after a step or a reset.

        Returns the entries that must not be counted again.
        """
        reports, counted = self._reports[row], []
        for owner, info in infos.items():
            if type(info) is dict and not info:
                continue
            entries = info if type(info) is dict or isinstance(info, Mapping) else {owner: info}
            reports.latest.setdefault(owner, {}).update(entries)
            reports.times.setdefault(owner, {}).update(dict.fromkeys(entries, self._now))
            for name, number, key in list(_numbers(entries)) if self._tallied else ():
                if name not in self._tallied or isinstance(number, Counted):
                    continue
                # What reset() reports belongs to no step.
                if self._now > reports.began:
                    reports.tallies.setdefault(name, {}).setdefault(owner, _Tally()).add(number)
                if self._lasting and self._tallied[name] != "max":
                    counted.append(_entry(entries, key, name))
        return counted

    def metrics(self, rows: np.ndarray, own: Sequence[dict[str, float]]) -> dict[str, np.ndarray]:
        """Of the episodes in some copies, with the plugin's `own` metrics of each laid over."""
        found = [self._of(row) | more for row, more in zip(rows.tolist(), own, strict=True)]
        self._zero_if_unset.update(k for more in own for k, v in more.items() if _is_flag(v))
        names = dict.fromkeys(name for numbers in found for name in numbers)
        metrics = {}
        for name in names | dict.fromkeys(sorted(self._zero_if_unset)):
            zero, base = name in self._zero_if_unset, name.removesuffix(FINAL)
            values = [one.get(name, one.get(base, 0 if zero else np.nan)) for one in found]
            metrics[name] = np.array(values, float).view(ZeroIfUnset if zero else np.ndarray)
        return metrics

    def _of(self, row: int) -> dict[str, float]:
        reports, last_alive = self._reports[row], self._last_alive[row]
        if not reports.latest:
            return {}
        latest: dict[str, dict[Any, tuple[Any, int]]] = {}
        for owner, info in reports.latest.items():
            for name, number, key in _numbers(info):
                if name not in self._tallied and (name in latest or len(latest) < MOST_NAMES):
                    latest.setdefault(name, {})[owner] = number, reports.times[owner][key]
        took_part, found = last_alive > 0, {}
        left_early = (took_part & (last_alive < last_alive.max())).any()
        for name, said in latest.items():
            flag = all(_is_flag(number) for number, _ in said.values())
            values = {owner: float(number) for owner, (number, _) in said.items()}
            found[name] = self._mean(name, values, took_part if flag else None)
            if left_early:
                end = max(time for _, time in said.values())
                values = {owner: values[owner] for owner in said if said[owner][1] == end}
                present = took_part & (last_alive >= end)
                found[name + FINAL] = self._mean(name + FINAL, values, present if flag else None)
        for name, tallies in reports.tallies.items():
            how, flag = self._tallied[name], all(tally.flag for tally in tallies.values())
            values = {}
            for owner, tally in tallies.items():
                moves = self._moves[row, self._columns.get(owner, slice(None))].max()
                steps = max(tally.count, moves) if flag else tally.count
                reduced = {"sum": tally.total, "max": tally.most, "mean": tally.total / steps}
                values[owner] = reduced[how]
            found[name] = self._mean(name, values, took_part if flag or how == "sum" else None)
        return found

    def _mean(self, name: str, values: Mapping[Any, float], among: np.ndarray | None) -> float:
        """The agents in `among` that have no value count as 0, unless it is no agent's to give."""
        count = len(values)
        if among is not None:
            if len(self._zero_if_unset) < 2 * MOST_NAMES:
                self._zero_if_unset.add(name)
            if columns := [self._columns[owner] for owner in values if owner in self._columns]:
                count += int(among.sum() - among[columns].sum())
        return sum(values.values()) / count


def mark_counted(entries: Sequence[Entry]) -> None:
    """Call it once all have read them: agents may have one dict between them."""
    for info, key in entries:
        # An array may be one that the game writes into.
        if isinstance(info, dict) and not isinstance(number := info[key], np.ndarray):
            if isinstance(number, float | np.floating):
                info[key] = _CountedFloat(number)
            else:
                info[key] = _CountedFlag(number) if _is_flag(number) else _CountedInt(number)


def _entry(info: Any, key: Any, name: str) -> Entry:
    if isinstance(info[key], Mapping):
        return info[key], next(inner for inner in info[key] if f"{key}/{inner}" == name)
    return info, key


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_ | _CountedFlag)


def _numbers(info: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each number's name and value, and the key of `info` under which it lies."""
    for key, value in info.items():
        if key in (TRAINING_REWARD, MASK):
            continue
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if isinstance(value, int | float | np.integer | np.floating | np.bool_):
            if -LARGEST < value < LARGEST:
                yield f"{prefix}{key}", value, key
        elif isinstance(value, Mapping) and not prefix:
            yield from ((name, number, key) for name, number, _ in _numbers(value, f"{key}/"))
