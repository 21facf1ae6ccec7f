"""From `callbacks=` and `loggers=` to all the callbacks of a run, in their order."""

import contextlib
import copy
import inspect
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from marl import files, registry
from marl.algorithms import attributes
from marl.config.arguments import check_arguments
from marl.config.training import TrainConfig
from marl.errors import UserError, unknown
from marl.training import callback_state
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback
from marl.training.callback_state import ENV_CALLS, LOGGERS, Origin, Saved, forgetting
from marl.training.callbacks.checkpoint import CheckpointCallback
from marl.training.callbacks.evaluation import EvaluationCallback
from marl.training.callbacks.league import LeagueCallback
from marl.training.callbacks.learning_check import LearningCheckCallback
from marl.training.callbacks.partners import PartnersCallback
from marl.training.callbacks.progress import ProgressCallback
from marl.training.loggers.guard import Guard
from marl.training.loggers.jsonl import JSONLinesLogger

Kind = Literal["callback", "logger"]


class CallbackList:
    """A run's callbacks. The user's come after those that measure, and before those that record.

    Making it imports and checks the user's, so that a mistake is refused before any work.
    """

    def __init__(self, config: TrainConfig, given: Sequence[Callback], progress: bool) -> None:
        own = [_make("callback", entry) for entry in config.callbacks]
        own += [_checked(one, f"The callback {one!r}") for one in given]
        loggers = [_make("logger", entry) for entry in config.loggers]
        self._entries, self._own = config.callbacks, callback_state.named(own)
        self._loggers = callback_state.named(loggers, LOGGERS)
        # A logger with a state_dict of its own sees to its options itself.
        plain = {
            k: v for k, v in self._loggers.items() if type(v).state_dict is Callback.state_dict
        }
        self._origins = {name: Origin.of(one) for name, one in (self._own | plain).items()}
        self._remade = {name: set(vars(one)) for name, one in self._own.items()}
        self._started = _Started(self._own)
        self._env_calls: dict[str, Any] = {}
        self.shows_progress = progress
        schemes: dict[str, list[Callback]] = {"none": [], "partners": [PartnersCallback()]}
        self.all: list[Callback] = [
            LearningCheckCallback(),
            *schemes.get(config.competition.name, [LeagueCallback()]),
            EvaluationCallback(),
            *own,
            self._started,
            CheckpointCallback(),
            JSONLinesLogger(),
            *map(Guard, loggers),
            *([ProgressCallback()] if progress else []),
        ]

    def state(self, run: ActiveRun) -> np.ndarray:
        """What a checkpoint keeps. A callback is listed even with no state, so as to be missed."""
        kept = {
            name: attributes.keep(
                name, one.state_dict(), self._started.baselines[name], self._remade[name]
            )
            for name, one in self._own.items()
        }
        for name, logger in self._loggers.items():
            # Nothing of a logger's may stop the run, and it may be at work on its own thread.
            with contextlib.suppress(Exception):
                kept[name] = attributes.keep(name, logger.state_dict(), None, ())
        if calls := run.algorithm.env_calls:
            kept[ENV_CALLS] = attributes.keep(ENV_CALLS, calls, attributes.Baseline({}), ())
        return callback_state.to_array(kept, self._origins)

    def restore(
        self, saved: Saved, entries_then: Sequence[Any], replaced: bool, forget: Collection[str]
    ) -> None:
        """Give each its state, or refuse to go on without what the run had.

        Args:
            entries_then: `callbacks=` as the checkpoint has it.
            replaced: The user has given `callbacks=` anew, and so wants no others.
            forget: Callbacks and attributes that the user will do without.
        """
        for name in forget:
            if name not in (*saved.callbacks, *saved.lost):
                raise unknown("state to forget", name, [*saved.callbacks, *saved.lost])
        states = {name: state for name, state in saved.callbacks.items() if name not in forget}
        missing = [name for name in states if name not in self._own and not name.startswith("_")]
        if missing and not replaced:
            raise UserError(
                f"The run had the callback {', '.join(missing)}, which is not given. Give it to "
                "marl.resume(callbacks=...), or as 'callbacks=[FILE.py:NAME]'.\n"
                f"To go on without it, add {forgetting(missing)}."
            )
        states = {name: state for name, state in states.items() if name in self._own}
        gone = {*saved.callbacks} - {*states} | (set() if states else {ENV_CALLS})
        lost = [x for x in saved.lost if x not in forget and x.rpartition(".")[0] not in gone]
        if lost:
            raise UserError(
                f"The checkpoint lacks {', '.join(lost)}, which the run had changed and which is "
                f"not plain data.\nTo go on with that made anew, add {forgetting(lost)}."
            )
        for name, state in states.items():
            if name not in saved.origins and state:
                self._require_same_options(name, entries_then)
            self._restore(name, self._own[name], state, saved.origins.get(name))
        for name in saved.loggers.keys() & self._loggers.keys():
            with contextlib.suppress(UserError):
                self._restore(
                    name, self._loggers[name], saved.loggers[name], saved.origins.get(name)
                )
        self._env_calls = saved.env_calls if states else {}

    def repeat_env_calls(self, run: ActiveRun) -> None:
        for method, (args, kwargs) in self._env_calls.items():
            run.call_envs(method, *args, **kwargs)

    def _restore(
        self, name: str, callback: Callback, state: dict[str, Any], then: Origin | None
    ) -> None:
        callback_state.restore(name, callback, state, then)
        # An instance that is given again is no longer as it was made.
        if then and name in self._origins and then.options == self._origins[name].options:
            self._origins[name] = then

    def _require_same_options(self, name: str, entries_then: Sequence[Any]) -> None:
        entry = dict(zip(self._own, self._entries, strict=False)).get(name)
        then = [files.plain(_split("callback", one)[1]) for one in entries_then]
        if entry and then and files.plain(_split("callback", entry)[1]) not in then:
            raise UserError(
                f"The checkpoint does not say which of the state of {name} came from its options. "
                f"\nChange them after the next checkpoint, or add {forgetting([name])}."
            )


class _Started(Callback):
    """Notes the user's callbacks as `on_start` left them, which it will on a resume too."""

    def __init__(self, own: Mapping[str, Callback]) -> None:
        self._own = own

    def on_start(self, run: ActiveRun) -> None:
        self.baselines = {
            name: attributes.Baseline(vars(one), [run, run.algorithm])
            for name, one in self._own.items()
        }


def _split(kind: Kind, entry: str | Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """An entry of `callbacks=` or `loggers=` as its name and its options."""
    options: dict[str, Any] = (
        copy.deepcopy(dict(entry)) if isinstance(entry, Mapping) else {kind: entry}
    )
    if not isinstance(name := options.pop(kind, None), str):
        raise UserError(
            f"The {kind} {entry} has no name. Write '{kind}s=[{{{kind}:NAME,OPTION:VALUE}}]'."
        )
    return name, options


def _make(kind: Kind, entry: str | Mapping[str, Any]) -> Callback:
    name, options = _split(kind, entry)
    found, owner = registry.load(kind, name), f"the {kind} {name}"
    if isinstance(found, Callback):
        check_arguments(options, (), owner=owner)
        # Each run of a sweep starts from the same state.
        return copy.deepcopy(found)
    if callable(found) and not (isinstance(found, type) and not issubclass(found, Callback)):
        found = found(**_arguments(options, found, owner, f"{kind}s"))
    return _checked(found, f"The {kind} {name}")


def _arguments(options: dict[str, Any], maker: Any, owner: str, key: str) -> dict[str, Any]:
    """A class is judged by its `__init__`, since `Callback.__new__` takes anything."""
    if not isinstance(maker, type):
        return check_arguments(options, maker, {}, owner=owner, key=key)
    init = inspect.getattr_static(maker, "__init__")
    accepted = () if init is object.__init__ else init
    return check_arguments(options, accepted, {}, owner=owner, key=key, skip=1)


def _checked(found: Any, title: str) -> Callback:
    if isinstance(found, type) and issubclass(found, Callback):
        raise UserError(f"{title} is a class. Give an instance: {found.__name__}().")
    if not isinstance(found, Callback):
        raise UserError(f"{title} is no marl.Callback. Make it a subclass of that.")
    hooks = [name for name in vars(Callback) if name.startswith("on_")]
    if not any(getattr(type(found), hook) is not getattr(Callback, hook) for hook in hooks):
        raise UserError(f"{title} would never be called. Give it one of {', '.join(hooks)}.")
    return found
