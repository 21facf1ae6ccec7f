"""Reads whatever of some run folders is whole. They may come from a stranger."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from marl.checkpoints import finding, migrations
from marl.checkpoints.run_folder import CONFIG, METRICS, read_file, read_metrics
from marl.config import validation
from marl.config.directions import DIVERGED
from marl.errors import UserError
from marl.markers import as_typed

# Beyond this, a sum of squares overflows.
LARGEST = 1e100
SCORE = "evaluation/score"
# A fresh evaluation of a run's last checkpoint is added to its last line under these names.
FINAL_SCORE, FINAL_EPISODES = "final/score", "final/episodes"
CAP, AGAINST, GREEDY = "evaluation.max_episode_steps", "evaluation.against", "evaluation.greedy"
GREEDY_SHARE = "evaluation/greedy"
# YAML's fast loader has no limit of its own, and would overflow the stack.
DEEPEST = 100
NESTING: dict[type, int] = dict.fromkeys((yaml.MappingStartEvent, yaml.SequenceStartEvent), 1)
NESTING |= dict.fromkeys((yaml.MappingEndEvent, yaml.SequenceEndEvent), -1)

_typed = lru_cache(maxsize=4096)(as_typed)
_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=repr).encode


@dataclass(frozen=True, eq=False)
class Run:
    """One run, as a report sees it.

    Attributes:
        path: Its folder, or the curves file that stands for it.
        config: Each dotted key's value, as text. Empty if config.yaml cannot be read.
        rows: The logged lines by rising `env_steps`, with only their finite numbers.
        finished: It reached one of its `stop` limits, or has none that is known.
        conditions: How it played for the report's metric, and against whom.
    """

    name: str
    path: Path
    config: dict[str, str]
    rows: list[dict[str, float]]
    finished: bool
    conditions: dict[str, str] = field(default_factory=dict)

    @property
    def diverged(self) -> bool:
        return bool(self.last(DIVERGED))

    @property
    def env_steps(self) -> int:
        return int(self.rows[-1]["env_steps"]) if self.rows else 0

    def curve(self, metric: str, along: str = "env_steps") -> np.ndarray:
        """[2, points]: `along`, and the metric."""
        # An evaluation that ran beside training is logged later than the step that it judges.
        own = f"evaluation/{along}" if metric.startswith("evaluation/") else along
        rows = [row for row in self.rows if metric in row and along in row]
        points = [(row.get(own, row[along]), row[metric]) for row in rows]
        return np.array(points, float).reshape(-1, 2).T

    def last(self, metric: str) -> float | None:
        return next((row[metric] for row in reversed(self.rows) if metric in row), None)

    def score(self, metric: str) -> float | None:
        """What it is ranked by: the metric's last value, or a fresh evaluation in its place."""
        fresh = self.last(FINAL_SCORE) if metric == SCORE else None
        return self.last(metric) if fresh is None else fresh


def logged_keys(runs: Iterable[Run]) -> list[str]:
    return list(dict.fromkeys(key for run in runs for row in run.rows for key in row))


def places_in(given: Any) -> list[str]:
    """The value of `runs=`, as a list."""
    listed = given if isinstance(given, list | tuple) else [given]
    if not listed:
        raise UserError("runs=[] names no run. Give runs=FOLDER, or runs=[A,B].")
    return list(dict.fromkeys(validation.build(list[str], listed, "runs")))


def read_runs(places: Sequence[str]) -> list[Run]:
    return [_read(name, path) for name, path in find_runs(places)]


def find_runs(places: Sequence[str]) -> list[tuple[str, Path]]:
    """Each run once, named by its path from the folder that holds them all."""
    found: dict[Path, Path] = {}
    for place in places:
        folders = [run for path in finding.matching(place) for run in finding.runs_at(path)]
        if not folders:
            raise UserError(
                f"There is no run at {place}: no {METRICS} is in it or under it. "
                "Give runs=FOLDER, with a run's folder or one that holds runs."
            )
        for folder in folders:
            found.setdefault(folder.resolve(), Path(os.path.abspath(folder)))
    if not found:
        return []
    root = os.path.commonpath([folder.parent for folder in found.values()])
    return [(str(folder.relative_to(root)), folder) for folder in found.values()]


def _read(name: str, path: Path) -> Run:
    config = read_config(path)
    try:
        lines = read_metrics(path)
    except (OSError, RecursionError):
        lines = []
    numbers = [{key: value for key, value in line.items() if is_number(value)} for line in lines]
    by_step = {row["env_steps"]: row for row in numbers if "env_steps" in row}
    rows = [by_step[step] for step in sorted(by_step)]
    finished = bool(rows) and reached_stop(config.get("stop"), rows, path)
    return Run(name, path, without_usual(dict(flat(config))), rows, finished)


def without_usual(config: Mapping[str, str]) -> dict[str, str]:
    """Leaves out what only says what would happen anyway, and so sets no run apart."""
    frozen = any(key.startswith("players.") for key in config)
    usual = {GREEDY: "false"} | ({} if frozen else {AGAINST: "random"})
    return {key: value for key, value in config.items() if usual.get(key) != value}


def read_config(path: Path) -> dict[str, Any]:
    try:
        config: dict[str, Any] = {}
        # Runs have most of their sections in common, and YAML is slow to read.
        for section in re.split(rb"(?<=\n)(?=\w+:\s)", read_file(path, CONFIG)):
            config |= json.loads(_as_json(section)) or {}
        return migrations.config_file(config)
    except (OSError, RecursionError, yaml.YAMLError, *migrations.MALFORMED):
        return {}


@lru_cache(maxsize=256)
def _as_json(text: bytes) -> str:
    depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += NESTING.get(type(event), 0)
        # marl writes no aliases, and a few lines of them can stand for billions of values.
        if isinstance(event, yaml.AliasEvent) or depth > DEEPEST:
            raise ValueError(event)
    return json.dumps(yaml.load(text, yaml.CSafeLoader), default=str)


def flat(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each dotted key and its value, as an override would spell them."""
    leaves = validation.flat(section, prefix, spelt=lambda name: _typed(str(name)))
    for key, value in leaves.items():
        if not isinstance(value, Mapping):
            yield key, _typed(value if isinstance(value, str) else _compact(value))


def reached_stop(stop: Any, rows: Sequence[Mapping[str, float]], path: Path) -> bool:
    limits = {k: v for k, v in stop.items() if is_number(v)} if isinstance(stop, dict) else {}
    reached = {
        "env_steps": rows[-1]["env_steps"],
        "score": max(r.get(SCORE, -LARGEST) for r in rows),
    }
    if not limits or any(value >= limits.get(key, LARGEST) for key, value in reached.items()):
        return True
    # The time that `stop.minutes` limits is kept only in checkpoints.
    try:
        latest = finding.checkpoints_of(path)[-1]
        return bool(finding.read_manifest(latest)["progress"]["elapsed"] >= 60 * limits["minutes"])
    except (UserError, LookupError, TypeError, OSError):
        return False


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < LARGEST
