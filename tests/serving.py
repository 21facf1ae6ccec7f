"""Runs a command that serves a page, in a thread of this process."""

import contextlib
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import marl
from marl_plugins.browser.server import Server


@contextlib.contextmanager
def served(command, *words):
    """Gives its `address`, its `result()` once it has ended, and `stop()`, which is Ctrl-C."""
    started, stopping = queue.Queue(), threading.Event()
    enter, receive = Server.__enter__, Server.receive

    def announce(server):
        started.put(enter(server))
        return server

    def interruptible(server, seconds=1.0):
        if stopping.is_set():
            raise KeyboardInterrupt
        return receive(server, seconds)

    def stop():
        stopping.set()
        server._inbox.put({})
        return running.result()

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as thread:
        patch.setattr(Server, "__enter__", announce)
        patch.setattr(Server, "receive", interruptible)
        running = thread.submit(marl.call, command, words)
        running.add_done_callback(lambda _: started.put(None))
        server = started.get() or running.result()
        try:
            yield SimpleNamespace(address=server.address, result=running.result, stop=stop)
        finally:
            stop()
