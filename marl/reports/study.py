"""Sorts runs into tasks, and within each into methods, whose runs are seeds of one config."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl.config.directions import Mode, mode_of, sign
from marl.errors import unknown
from marl.reports.runs import AGAINST, CAP, GREEDY, SCORE, Run, logged_keys

# These change what a score means, so runs that differ in them are not compared directly.
GAME_KEYS = ("env.name", "env.factory", "env.id")
# The settings of the one of `evaluation.tasks` that the report's metric is of.
SCORED_ON = "scored_on"
TASK_KEYS = (
    SCORED_ON,
    *GAME_KEYS,
    "env.kwargs",
    "env.wrappers",
    "env.teams",
    "env.metrics",
    "players",
    AGAINST,
    CAP,
)
# These change nothing that is learned.
INCIDENTAL_KEYS = (
    *("seed", "run_dir", "trust", "ray", "checkpoints", "evaluation", "loggers", "extra"),
    *("resources.threads", "resources.auto_runners", "resources.evaluation_runners"),
    *("resources.runner_timeout_seconds", "resources.learner_timeout_seconds"),
)
# Each of these brings keys of its own, which need not be spelled out beside it.
CHOICES = ("algorithm.name", "model.name", "competition.name")
# In the config of a run from a curves file, the file's name.
CURVES_KEY = "curves"
# A key that is empty means the same as one that is absent.
EMPTY = ("null", "[]")
LONGEST_VALUE = 40


@dataclass(frozen=True)
class Method:
    """The seeds of one config on one task.

    Attributes:
        name: Has every setting that differs from another method's on this task.
        general_name: Leaves out what differs only between algorithms, which each game may tune
            for itself. It matches the method with its like on other tasks.
        runs, scores: Those that count, and what they are ranked by. One that diverged has the
            score of its last good weights, or with none the worst that any run logged on the task.
        left_out: How many of its seeds do not count, as they are unfinished or have no score.
    """

    name: str
    general_name: str
    runs: list[Run]
    scores: list[float]
    left_out: int

    def curves(self, metric: str, along: str = "env_steps") -> list[np.ndarray]:
        """Each run's. One that diverged keeps its last value for as long as the others go on."""
        each = [run.curve(metric, along) for run in self.runs]
        end = max((curve[0, -1] for curve in each if curve.size), default=0)
        return [
            np.c_[curve, [end, curve[1, -1]]]
            if run.diverged and curve.size and curve[0, -1] < end
            else curve
            for run, curve in zip(self.runs, each, strict=True)
        ]


@dataclass(frozen=True)
class Task:
    """One game. `methods` are those with a score, and `runs` has every run's method's name."""

    name: str
    methods: list[Method]
    runs: dict[Run, str]


@dataclass(frozen=True)
class Study:
    metric: str
    mode: Mode
    tasks: list[Task]
    notes: list[str]

    @property
    def runs(self) -> list[Run]:
        return [run for task in self.tasks for run in task.runs]

    @property
    def method_names(self) -> list[str]:
        return list(dict.fromkeys(one.general_name for task in self.tasks for one in task.methods))


def sort_runs(runs: Sequence[Run], metric: str | None, mode: Mode | None = None) -> Study:
    metric, notes = choose_metric(runs, metric), list[str]()
    mode = mode_of(metric, mode, "mode")
    by_task = grouped(runs, lambda run: _settings(run, _defines_task))
    # Beside runs of the user's own, curves are drawn only for the tasks of those runs.
    own = [task for task in by_task if any(CURVES_KEY not in run.config for run in task)]
    for name in dict.fromkeys(run.config.get(CURVES_KEY) for run in runs if own):
        if name and not any(run.config.get(CURVES_KEY) == name for task in own for run in task):
            notes.append(f"The curves {name} are of another game or other env.* settings.")
            own += [task for task in by_task if task[0].config.get(CURVES_KEY) == name]
    by_task = own or by_task
    general = _general_keys(by_task)
    tasks = []
    for task_name, members in zip(_task_names(by_task), by_task, strict=True):
        methods, names = [], dict[Run, str]()
        alike = grouped(members, lambda run: _settings(run, _defines_method) or run.name)
        firsts = [seeds[0] for seeds in alike]
        logged = np.concatenate([run.curve(metric)[1] for run in members]).tolist()
        worst = min(logged, key=lambda value: sign(mode) * value, default=0.0)
        short = _names(firsts, general, [])
        full = _names(firsts, general, _shared_and_differing(firsts))
        for seeds, name, general_name in zip(alike, full, short, strict=True):
            names |= dict.fromkeys(seeds, name)
            if counted := _counted(seeds, metric, bool(logged), notes):
                scores = [worst if (x := run.score(metric)) is None else x for run in counted]
                left_out = len({_seed(run) for run in seeds}) - len(counted)
                methods.append(Method(name, general_name, counted, scores, left_out))
        tasks.append(Task(task_name, methods, {run: names[run] for run in members}))
    return Study(metric, mode, tasks, notes)


def differing_keys(runs: Iterable[Run]) -> list[str]:
    configs = [run.config for run in runs if run.config]
    keys = dict.fromkeys(key for config in configs for key in config if key != "run_dir")
    return [key for key in keys if len({_value(config, key) for config in configs}) > 1]


def matters(key: str) -> bool:
    """Whether a config key belongs to a run's task or to its method."""
    return _defines_task(key) or _defines_method(key)


def choose_metric(runs: Sequence[Run], wanted: str | None) -> str:
    logged = logged_keys(runs)
    if wanted is not None and wanted not in logged:
        raise unknown("metric", wanted, logged)
    fallbacks = [key for key in logged if key.startswith("return/")]
    return wanted or (SCORE if SCORE in logged or not fallbacks else fallbacks[0])


def _counted(seeds: Sequence[Run], metric: str, any_logged: bool, notes: list[str]) -> list[Run]:
    """One run for each seed, and beside finished ones no unfinished one, unless it diverged."""
    scored = [run for run in seeds if run.last(metric) is not None or (run.diverged and any_logged)]
    counted: dict[str, Run] = {}
    for run in sorted(seeds, key=lambda run: -run.env_steps):
        seed = _seed(run)
        if run not in scored:
            notes.append(f"{run.name} has not logged {metric}, and is not counted.")
        elif not (run.finished or run.diverged) and any(other.finished for other in scored):
            notes.append(
                f"{run.name} is unfinished at {run.env_steps:,} steps, and is not counted."
            )
        elif counted.setdefault(seed, run) is not run:
            notes.append(
                f"{run.name} repeats the seed of {counted[seed].name}, and is not counted."
            )
        elif run.diverged:
            score = "the task's worst value" if run.last(metric) is None else "its last good score"
            notes.append(f"{run.name} diverged at {run.env_steps:,} steps, and has {score}.")
    return [run for run in seeds if run in counted.values()]


def _seed(run: Run) -> str:
    return run.config.get("seed", run.name)


def _task_names(by_task: Sequence[Sequence[Run]]) -> list[str]:
    firsts, names = [members[0] for members in by_task], []
    for run in firsts:
        alike = [other for other in firsts if _game(other) == _game(run)]
        keys = [key for key in differing_keys(alike) if _defines_task(key)]
        # A suite's name says little without its task's.
        keys = [*dict.fromkeys(["env.kwargs.task", *keys])]
        names.append(" ".join([_game(run), *_words(run, keys, "env.kwargs.", alike)]))
    return told_apart(names)


def _general_keys(by_task: Sequence[Sequence[Run]]) -> dict[Any, list[str]]:
    """For each family, the keys that vary within it on any task. Under None, the choices that do.

    Each game has defaults of its own, so whole configs cannot be matched between tasks.
    """
    varied: dict[Any, list[str]] = {None: [CHOICES[0]]}
    for members in by_task:
        varied[None] += [key for key in differing_keys(members) if key in CHOICES]
        for family in grouped(members, _family):
            keys = filter(_defines_method, differing_keys(family))
            varied.setdefault(_family(family[0]), []).extend(keys)
    return varied


def _shared_and_differing(runs: Sequence[Run]) -> list[str]:
    """The keys that differ, less those that only come with a choice of algorithm or the like."""
    sections = tuple(choice.removesuffix("name") for choice in CHOICES)
    return [
        key
        for key in filter(_defines_method, differing_keys(runs))
        if key not in CHOICES
        and (
            not key.startswith(sections)
            or key.startswith("algorithm.groups.")
            or len({run.config[key] for run in runs if key in run.config}) > 1
        )
    ]


def _names(runs: Sequence[Run], general: Mapping[Any, list[str]], more: list[str]) -> list[str]:
    names = []
    for run in runs:
        chosen = (run.config.get(key, "none") for key in dict.fromkeys(general[None]))
        choices = [_file_name(choice) for choice in chosen if choice != "none"]
        keys = dict.fromkeys([*general[_family(run)], *more])
        names.append(" ".join([*choices, *_words(run, keys, "algorithm.", runs)]) or run.name)
    return told_apart(names)


def _words(run: Run, keys: Iterable[str], prefix: str, others: Sequence[Run]) -> list[str]:
    """Values are shortened, unless that would make two of them look alike."""
    words = []
    for key in (key for key in keys if key in run.config):
        values = {other.config[key] for other in others if key in other.config}
        value = run.config[key]
        value = _brief(value) if len(set(map(_brief, values))) == len(values) else value
        words.append(f"{key.removeprefix(prefix)}={value}")
    return words


def _brief(value: str) -> str:
    """A sampled 0.000312764 as 0.000313, and a long text as its end."""
    try:
        return f"{float(value):.3g}" if "." in value else value
    except ValueError:
        return value if len(value) <= LONGEST_VALUE else f"…{value[-LONGEST_VALUE:]}"


def told_apart(names: Sequence[str]) -> list[str]:
    return [
        f"{name} ({names[: index + 1].count(name)})" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]


def _game(run: Run) -> str:
    named = filter(None, (_value(run.config, key) for key in GAME_KEYS))
    return _file_name(next(named, "unknown game"))


def _file_name(plugin: str) -> str:
    return plugin.rpartition("/")[2] if ".py:" in plugin else plugin


def _value(config: Mapping[str, str], key: str) -> str | None:
    """A game's argument may mean something by being empty, and 6.0 is the same as 6."""
    value = config.get(key)
    if value is None or (value in EMPTY and not key.startswith("env.kwargs.")):
        return None
    return value.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", value) else value


def _family(run: Run) -> tuple[str | None, ...]:
    return tuple(run.config.get(key) for key in CHOICES)


def _defines_task(key: str) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in TASK_KEYS)


def _defines_method(key: str) -> bool:
    others = (*TASK_KEYS, *INCIDENTAL_KEYS)
    return key == GREEDY or not any(f"{key}.".startswith(f"{one}.") for one in others)


def _settings(run: Run, wanted: Callable[[str], bool]) -> frozenset[tuple[str, str]]:
    values = ((key, _value(run.config, key)) for key in run.config if wanted(key))
    return frozenset((key, value) for key, value in values if value is not None)


def grouped(runs: Iterable[Run], key: Callable[[Run], Any]) -> list[list[Run]]:
    groups: dict[Any, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return list(groups.values())
