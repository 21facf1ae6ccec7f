"""Settings of the whole process, which a library call changes only while it lasts."""

import contextlib
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial

_lock = threading.Lock()
# For each setting that the calls under way have changed, what puts its first value back.
_undo: dict[tuple[str, str], Callable[[], object]] = {}
_calls = 0


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """A library call. The last one to end puts back the warning filters and all that is set here.

    What the user's own code sets in the environment stays, as its module is imported only once.
    """
    global _calls
    with _lock:
        if not _calls:
            _undo.clear()
            filters = contextlib.ExitStack()
            filters.enter_context(warnings.catch_warnings())
            _undo["warnings", ""] = filters.close
        _calls += 1
    try:
        yield
    finally:
        with _lock:
            _calls -= 1
            while _undo and not _calls:
                _undo.popitem()[1]()


def use_threads(count: int) -> None:
    """Set torch's number of threads."""
    import torch

    _undo.setdefault(("threads", ""), partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(count)


def silence(logger: str) -> None:
    found = logging.getLogger(logger)
    _undo.setdefault(("logger", logger), partial(found.setLevel, found.level))
    found.setLevel(logging.CRITICAL)


def set_variable(name: str, value: str) -> None:
    _undo.setdefault(("variable", name), partial(_put_back, name, os.environ.get(name)))
    os.environ[name] = value


def default_variable(name: str, value: str) -> None:
    """Set an environment variable, unless the user has."""
    set_variable(name, os.environ.get(name, value))


def keep_variables(names: Iterable[str]) -> None:
    """Leave these set, for something that outlives the call."""
    for name in names:
        _undo.pop(("variable", name), None)


def _put_back(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
