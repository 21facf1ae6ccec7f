"""Settings of the whole process, which a library call changes only while it lasts."""

import contextlib
import logging
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from functools import partial

_lock = threading.Lock()
# For each setting that the calls under way have changed, what puts its first value back.
_undo: dict[str, Callable[[], object]] = {}
_calls = 0


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """A library call. The last one to end puts back all that was set through this module."""
    global _calls
    with _lock:
        if not _calls:
            _undo.clear()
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

    _undo.setdefault("threads", partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(count)


def silence(package: str, *parts: str) -> None:
    """Hide a package's warnings and its log, of which `parts` have levels of their own."""
    for logger in map(logging.getLogger, (package, *parts)):
        if logger.level != logging.CRITICAL:
            _undo.setdefault(f"log of {logger.name}", partial(logger.setLevel, logger.level))
            logger.setLevel(logging.CRITICAL)
    # `warnings.filterwarnings` would have every warning that was shown once be shown again.
    ours = ("ignore", None, Warning, re.compile(rf"{package}(\..*)?$"), 0)

    def put_first(*filters: object) -> None:
        warnings.filters[:] = [*filters, *(one for one in warnings.filters if one != ours)]  # type: ignore[index]

    _undo[f"warnings of {package}"] = put_first
    put_first(ours)
