"""Serves one page to the person who has its address, and exchanges JSON with it."""

import contextlib
import json
import logging
import os
import queue
import re
import secrets
import threading
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from marl import UserError, require_extra

if TYPE_CHECKING:
    from websockets.http11 import Request, Response
    from websockets.sync.server import ServerConnection

Message = dict[str, Any]

SHARED = Path(__file__).with_name("shared")
KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# Any port will do, since a tunnel's end may have another. A site that points its own name at
# this machine still sends that name.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Connection": "close",
}
# The close code that tells a page that another has taken its place.
REPLACED = 4000
LONGEST_MESSAGE = 2**16
# Browsers open connections in advance and leave them unused, and stopping waits for those.
PATIENCE_SECONDS = 3


class Server:
    """Serves the files of a folder while it is entered, with `index.html` as the page.

    Its own threads only move bytes. The caller's thread does all the work, between `receive` and
    `send`. One page is connected at a time: the last that was opened.
    """

    def __init__(self, folder: Path, port: int) -> None:
        require_extra("browser", "websockets", needed_by="A page in the browser")
        from websockets.sync.server import serve

        # They are read now, so that no request ever names a path.
        self._files = {
            file.name: (KINDS[file.suffix], file.read_bytes())
            for file in (*SHARED.iterdir(), *folder.iterdir())
            if file.suffix in KINDS
        }
        # It is in the path, and not in a cookie, which every other port of this host would get.
        self._token = secrets.token_urlsafe(18)
        self._inbox: queue.Queue[Message] = queue.Queue()
        self._page: ServerConnection | None = None
        # The library would log each of those unused connections as an error.
        silent = logging.Logger(__name__, logging.CRITICAL)
        try:
            self._server = serve(
                self._listen,
                "127.0.0.1",
                port,
                process_request=self._respond,
                server_header=None,
                compression=None,
                max_size=LONGEST_MESSAGE,
                open_timeout=PATIENCE_SECONDS,
                close_timeout=PATIENCE_SECONDS,
                logger=silent,
            )
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise UserError(f"Cannot serve on port {port}: {reason}. Give another port=.") from None
        self.port = self._server.socket.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}/{self._token}/"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        print(f"\nOpen {self.address}")
        print(f"From another machine, first run: ssh -L {self.port}:127.0.0.1:{self.port} HOST")
        print("Ctrl-C stops.", flush=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()

    def receive(self, seconds: float = 1.0) -> Message:
        """The page's next message, or {} if none comes in time.

        `{"do": "join"}` says that a page was opened, and `{"do": "away"}` that it was closed.
        """
        try:
            return self._inbox.get(timeout=max(seconds, 0))
        except queue.Empty:
            return {}

    def send(self, message: Message) -> None:
        """Does nothing while no page is open."""
        from websockets.exceptions import ConnectionClosed

        if (page := self._page) is not None:
            with contextlib.suppress(ConnectionClosed):
                page.send(json.dumps(message))

    def _respond(self, connection: "ServerConnection", request: "Request") -> "Response | None":
        """None lets the page's socket connect."""
        from websockets.datastructures import Headers
        from websockets.http11 import Response

        host, origin = (",".join(request.headers.get_all(name)) for name in ("Host", "Origin"))
        token, slash, name = request.path.partition("?")[0][1:].partition("/")
        # Browsers name the origin of every socket, and not of a plain request for a file.
        own_origin = origin == f"http://{host}" or (not origin and name != "socket")
        if not (LOOPBACK.fullmatch(host) and own_origin):
            return connection.respond(HTTPStatus.FORBIDDEN, "Open it at 127.0.0.1 or localhost.\n")
        if not (slash and secrets.compare_digest(token.encode(), self._token.encode())):
            return connection.respond(HTTPStatus.FORBIDDEN, "Open the whole printed address.\n")
        if name == "socket":
            return None
        if (file := self._files.get(name or "index.html")) is None:
            return connection.respond(HTTPStatus.NOT_FOUND, "There is no such file.\n")
        kind, body = file
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        return Response(200, "OK", Headers(HEADERS | own), body)

    def _listen(self, page: "ServerConnection") -> None:
        before, self._page = self._page, page
        self._inbox.put({"do": "join"})
        try:
            if before is not None:
                before.close(REPLACED)
            for text in page:
                if isinstance(message := json.loads(text), dict) and self._page is page:
                    self._inbox.put(message)
        finally:
            if self._page is page:
                self._inbox.put({"do": "away"})
