import http.client
import json
import socket
from urllib.parse import urlsplit

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from marl import registry
from marl_plugins.browser.playing import PAGE
from marl_plugins.browser.server import REPLACED, Server


@pytest.fixture
def server():
    with Server(PAGE, 0) as running:
        yield running


def get(server, name="", path=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", path or urlsplit(server.address).path + name, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read(), response.headers


def open_socket(server, **options):
    options = {"origin": f"http://127.0.0.1:{server.port}", "proxy": None} | options
    return connect(
        options.pop("address", server.address).replace("http", "ws", 1) + "socket", **options
    )


def test_it_listens_on_loopback_at_the_printed_address(capsys):
    with Server(PAGE, 0) as server, Server(PAGE, 0) as other:
        assert server.address in capsys.readouterr().out
        assert urlsplit(server.address).path != urlsplit(other.address).path
        own = [one for one in psutil.Process().net_connections() if one.laddr.port == server.port]
        assert [one.laddr.ip for one in own] == ["127.0.0.1"]
        status, body, headers = get(server)
    assert (status, body) == (200, (PAGE / "index.html").read_bytes())
    assert "default-src 'none'" in headers["Content-Security-Policy"]


def test_nothing_is_served_without_the_token(server):
    token = urlsplit(server.address).path.strip("/")
    for path in ("/", "/play.js", "//", f"/{token[:-1]}/", f"/{token}x/", f"/x/{token}/"):
        assert get(server, path=path)[0] == 403
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(server, address=f"http://127.0.0.1:{server.port}/wrong/")


def test_only_its_own_files_are_served(server):
    assert get(server, "play.js")[0] == get(server, "page.css?new")[0] == 200
    for name in ("../server.py", "%2e%2e/server.py", "../page/play.js", str(PAGE / "play.js")):
        assert get(server, name)[0] == 404


def test_the_host_must_be_loopback_on_any_port(server):
    for host in ("localhost:9000", "127.0.0.1:9000", "[::1]:9000", "localhost"):
        assert get(server, Host=host, Origin=f"http://{host}")[0] == 200
    for host in ("site.invalid", "localhost.site.invalid:9000", "127.0.0.1.site.invalid", ""):
        assert get(server, Host=host)[0] == 403


def test_only_its_own_page_may_connect(server):
    for origin in ("http://site.invalid", "http://127.0.0.1:1", "null", None):
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(server, origin=origin)
    assert get(server, "play.js", Origin="http://site.invalid")[0] == 403
    assert server.receive(0) == {}


def test_the_last_page_opened_takes_over_and_a_broken_one_is_dropped(server):
    with open_socket(server) as first:
        assert server.receive(60) == {"do": "join"}
        with open_socket(server) as second:
            with pytest.raises(ConnectionClosed, match=str(REPLACED)):
                first.recv()
            for text in ("[1]", '{"do": "go"}', "no JSON"):
                second.send(text)
            assert [server.receive(60)["do"] for _ in range(3)] == ["join", "go", "away"]
    with open_socket(server) as third:
        assert server.receive(60) == {"do": "join"}
        server.send({"still": "there"})
        assert json.loads(third.recv()) == {"still": "there"}


def test_a_taken_port_and_a_missing_extra_are_short_errors(refused, monkeypatch):
    words = "play", "env=matrix", "ui=browser"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another port=" in refused(*words, f"port={taken.getsockname()[1]}")
    monkeypatch.setattr(registry, "_is_there", lambda module: module != "websockets")
    assert 'pip install "marl-arena[browser]"' in refused(*words)
