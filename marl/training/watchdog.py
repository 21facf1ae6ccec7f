"""A thread that says where a run is stuck, and sees that a signal ends it even then."""

import _thread
import contextlib
import faulthandler
import os
import select
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType

from marl.training.interruption import StopRequest, left_undone

# One call that lasts this long is reported.
STUCK_SECONDS = 60
# After a signal, what the run gets to finish its iteration, and then to answer an interrupt.
GRACE_SECONDS = 3
# What it gets after its last save, to close its games and loggers.
CLOSING_SECONDS = 30
FRAMES_SHOWN = 4
PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class Watchdog:
    """Watches the thread that enters it. It also has `faulthandler` report native crashes.

    Attributes:
        saving: Hold it while saving, and the watchdog neither interrupts nor exits.
        closing: Set it once the run is on its way out by itself.
    """

    def __init__(self, request: StopRequest, farewell: Callable[[], str]) -> None:
        self.saving, self.closing = threading.RLock(), False
        self.request, self._farewell = request, farewell
        self._rescue: Callable[[], object] = lambda: None
        self._done = threading.Event()
        self._ages: dict[FrameType, int] = {}

    def __enter__(self) -> "Watchdog":
        self._watched, self._had_faulthandler = threading.get_ident(), faulthandler.is_enabled()
        # The usual descriptors lead elsewhere while a game's code runs.
        self._out, self._err = os.dup(1), os.dup(2)
        # Python's handlers wait for the main thread, but the signal's number is sent here at once.
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        if self.request.replaced:
            self._wakeup = signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)
        self._thread = threading.Thread(target=self._watch, name="marl-watchdog", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.closing = True
        self._done.set()
        if self.request.replaced:
            signal.set_wakeup_fd(self._wakeup)
        self._writer.close()
        self._thread.join()
        self._reader.close()
        faulthandler.cancel_dump_traceback_later()
        faulthandler.disable()
        if self._had_faulthandler:
            faulthandler.enable(2)
        os.close(self._out)
        os.close(self._err)

    def guard(self, rescue: Callable[[], object]) -> None:
        """From now on, call `rescue` before ending a stuck run. It must work from this thread."""
        self._rescue = rescue
        faulthandler.enable(self._err)

    def _watch(self) -> None:
        while not self._done.is_set():
            # This fires only if native code keeps the interpreter's lock, and with it this thread.
            faulthandler.dump_traceback_later(STUCK_SECONDS + 1, file=self._err)
            if not select.select([self._reader], [], [], 1)[0]:
                self._report_if_stuck()
            elif numbers := [n for n in self._reader.recv(256) if n in self.request.replaced]:
                self.request.received += numbers
                self._end_the_run()
        self._ages = {}

    def _report_if_stuck(self) -> None:
        """A long job of marl's own keeps making new calls. A stuck call keeps its frame."""
        stack = [frame for frame, _ in traceback.walk_stack(sys._current_frames()[self._watched])]
        self._ages = {frame: self._ages.get(frame, 0) + 1 for frame in stack}
        innermost = next((frame for frame in stack if self._ages[frame] >= STUCK_SECONDS), None)
        if (
            innermost is not None
            and self._ages[innermost] == STUCK_SECONDS
            and not innermost.f_code.co_filename.startswith(PACKAGE)
        ):
            where = "".join(traceback.format_stack(innermost, FRAMES_SHOWN))
            self._say(
                self._err,
                f"Note: This call has not returned for {STUCK_SECONDS} s, and may be stuck:\n"
                f"{where}Ctrl-C or SIGTERM saves the last good weights and ends the run.",
            )

    def _end_the_run(self) -> None:
        self._done.wait(GRACE_SECONDS)
        with self.saving:
            if not self.closing:
                self.request.set()
                _interrupt_main()
        self._done.wait(GRACE_SECONDS)
        if self.closing and self._done.wait(CLOSING_SECONDS):
            return
        with self.saving:
            try:
                self._rescue()
            except Exception as error:
                self._say(self._err, f"Error: {error}")
            # Ctrl-C must not take a notebook's kernel with it.
            if set(self.request.received) == {signal.SIGINT}:
                self._say(self._err, f"Note: Saved, but still stuck. End it: kill {os.getpid()}")
                return
            try:
                self._say(self._out, "\n".join([self._farewell(), *left_undone()]))
                self.request.pass_on()
            finally:
                os._exit(self.request.status)

    def _say(self, descriptor: int, text: str) -> None:
        with contextlib.suppress(OSError):
            os.write(descriptor, f"{text}\n".encode(errors="replace"))


def _interrupt_main() -> None:
    """As a second Ctrl-C. Where there is a real signal, it also wakes a sleeping thread."""
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()
