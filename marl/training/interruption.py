"""Turns the signals that end a job into a request to save and stop."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


def _existing(*names: str) -> tuple[int, ...]:
    return tuple(getattr(signal, name) for name in names if hasattr(signal, name))


HANGUP = _existing("SIGHUP")
# Schedulers send these ahead of a time limit.
WARNINGS = _existing("SIGUSR1", "SIGUSR2")
SIGNALS = (*_existing("SIGINT", "SIGTERM", "SIGBREAK"), *HANGUP, *WARNINGS)


class StopRequest(threading.Event):
    """An event that is set once a signal has asked this process to stop.

    Attributes:
        received: The signals, in the order in which they came.
        undone: Says what stopping leaves undone, should a stuck run have to end the process.
    """

    def __init__(self, then: Callable[["StopRequest"], None] | None = None) -> None:
        super().__init__()
        self.received: list[int] = []
        self.replaced: dict[int, Any] = {}
        self.undone: Callable[[], list[str]] = list
        self._then = then

    @property
    def status(self) -> int:
        """The exit status that shells give a process which the first signal has ended."""
        return 128 + (self.received or [signal.SIGINT])[0]

    def handle(self, number: int, frame: Any) -> None:
        if self.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        if number in HANGUP:
            _forget_the_terminal()
        first = not self.is_set()
        self.received.append(number)
        self.set()
        if first and self._then:
            self._then(self)

    def pass_on(self) -> None:
        """Give a warning to the handler that was there before: submitit's requeues the job."""
        for number in set(self.received).intersection(WARNINGS):
            if callable(self.replaced[number]):
                self.replaced[number](number, None)

    def restore(self) -> None:
        for number, handler in self.replaced.items():
            signal.signal(number, handler or signal.SIG_DFL)


_active: list[StopRequest] = []


def left_undone() -> list[str]:
    return [line for request in _active for line in request.undone()]


@contextlib.contextmanager
def stop_requests(then: Callable[[StopRequest], None] | None = None) -> Iterator[StopRequest]:
    """Gives the event that any of `SIGNALS` sets. A second Ctrl-C raises `KeyboardInterrupt`.

    `then` is called at the first signal, in its handler.
    """
    request = StopRequest(then)
    # Only the main thread may handle signals, and Tune runs trials on another.
    if threading.current_thread() is threading.main_thread():
        for number in SIGNALS:
            under_nohup = number in HANGUP and signal.getsignal(number) is signal.SIG_IGN
            if not under_nohup:
                request.replaced[number] = signal.signal(number, request.handle)
    _active.append(request)
    try:
        yield request
    finally:
        _active.remove(request)
        request.restore()
        request.pass_on()


def _forget_the_terminal() -> None:
    """Writing to a terminal that has closed is an error, which must not get ahead of the save."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _leave_to_the_parent() -> None:
    """A game's forked helper must still end on SIGTERM, and that must not stop the run."""
    for request in reversed(_active):
        signal.set_wakeup_fd(-1)
        request.restore()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_parent)
