"""`marl play ui=browser`, clicked through in Chromium."""

import contextlib
import json
import select
import socket
import socketserver
import threading
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from browser import PHONE, chromium, expect, overflow, visit  # noqa: F401
from games.page_games import MARKUP
from serving import served
from websockets.sync.client import connect

import marl
from marl.playing import ui
from marl_plugins.browser import playing

NOISE = "env.factory=sharing_games:Noise"
pytestmark = pytest.mark.slow


@pytest.fixture
def play(visit):  # noqa: F811
    """Starts a game, and gives its page and its command."""
    with contextlib.ExitStack() as stack:

        def start(*words, **options):
            game = stack.enter_context(served("play", "ui=browser", "seed=0", *words))
            return visit(game.address, **options), game

        yield start


def owners(page):
    return page.locator(".square").evaluate_all("all => all.map((one) => +one.dataset.owner)")


def my_turn(page):
    expect(page.locator("#status")).to_have_text("Your move")


def click_square(page, index, pieces):
    """Clicks, and waits for the reply that leaves so many pieces on the board."""
    page.locator(".square").nth(index).click()
    expect(page.locator(".square > span")).to_have_count(pieces)


def test_tic_tac_toe_is_clicked_to_its_end_and_again(play):
    page, game = play("env=tictactoe", "fps=1000", size=PHONE)
    click_square(page, 1, pieces=2)
    assert owners(page)[1] == 1 and page.locator(".square").nth(1).is_disabled()
    assert "You play 2." in page.inner_text("#told") and overflow(page) <= 0
    ended = page.get_by_role("button", name="Play again")
    while not ended.is_visible():
        before = sum(map(bool, owners(page)))
        page.locator(".square:enabled").first.click()
        expect(page.locator(".square > span")).not_to_have_count(before)
        expect(page.locator("#status")).not_to_have_text("Waiting for the others")
    grid = np.reshape(owners(page), (3, 3))
    lines = [*grid, *grid.T, grid.diagonal(), grid[::-1].diagonal()]
    winner = max((line[0] for line in lines if len(set(line)) == 1), default=0)
    verdict = ["drew", "won", "lost"][winner]
    assert page.inner_text("#status") == f"You {verdict}."
    ended.click()
    my_turn(page)
    assert not any(owners(page))
    page.keyboard.press("q")
    assert game.result()["outcomes"] == [verdict]
    expect(page.locator("#status")).to_contain_text("You left.")


def test_a_click_anywhere_in_a_column_drops_one_disc_and_a_reload_keeps_it(play):
    page, _ = play("env=connect_four", "fps=1000")
    my_turn(page)
    page.locator(".square").nth(2).evaluate("(square) => { square.click(); square.click(); }")
    expect(page.locator(".square > span")).to_have_count(2)
    page.reload()
    my_turn(page)
    assert np.argwhere(np.reshape(owners(page), (6, 7)) == 1).tolist() == [[5, 2]]


def test_othello_offers_the_legal_squares_and_turns_discs(play):
    page, _ = play("env=othello_board", "fps=0.5")
    my_turn(page)
    offered = page.locator(".square:enabled").evaluate_all("all => all.map((one) => one.ariaLabel)")
    assert offered == ["d3", "c4", "f5", "e6"]
    # The reply may come at any time, so the board is read as it changes.
    page.evaluate("""() => new MutationObserver(() => {
        window.next ??= [...document.querySelectorAll(".square")].map((one) => +one.dataset.owner);
    }).observe(document.getElementById("board"), {childList: true})""")
    page.get_by_label("d3").click()
    board = np.array(page.wait_for_function("window.next").json_value())
    assert np.flatnonzero(board == 1).tolist() == [19, 27, 28, 35]
    assert np.flatnonzero(board == 2).tolist() == [36]


@pytest.fixture
def moves(monkeypatch):
    """`moves.until(name)` waits for the person to make that move."""
    made, changed, step = [], threading.Condition(), marl.HumanSession.step

    def record(session, action):
        done = step(session, action)
        with changed:
            made.append(done.moves[session.agent])
            changed.notify_all()
        return done

    def until(name):
        with changed:
            assert changed.wait_for(lambda: made[-1:] == [name], 60), made

    monkeypatch.setattr(marl.HumanSession, "step", record)
    return SimpleNamespace(made=made, until=until)


def test_atari_combines_held_keys_and_pauses_when_the_person_looks_away(play, moves):
    page, _ = play("env=boxing")
    expect(page.locator("#picture")).to_have_js_property("naturalHeight", 210)
    assert moves.made == []
    for key, move in [("ArrowUp", "up"), (" ", "up_fire"), ("ArrowLeft", "up_left_fire")]:
        page.keyboard.down(key)
        moves.until(move)
    page.keyboard.up("ArrowUp")
    moves.until("left_fire")
    page.evaluate("dispatchEvent(new Event('blur'))")
    expect(page.locator("#status")).to_have_text("Paused")
    steps = len(moves.made)
    page.keyboard.press("p")
    moves.until("noop")
    assert set(moves.made[steps:]) == {"noop"}


def test_a_phone_has_buttons_for_the_keys(play, moves):
    page, _ = play("env=simple", "env.kwargs.max_cycles=10000", "fps=3", size=PHONE)
    page.get_by_label("left").hover()
    page.mouse.down()
    moves.until("left")
    page.mouse.up()
    moves.until("stay")
    assert overflow(page) <= 0


@contextlib.contextmanager
def tunnel(port):
    """Another local port that leads to this one, as `ssh -L` makes."""

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
                other = {far: self.request, self.request: far}
                while data := (end := select.select(other, [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as near:
        near.daemon_threads = True
        threading.Thread(target=near.serve_forever, args=(0.05,), daemon=True).start()
        yield near.server_address[1]
        near.shutdown()


def test_with_no_display_a_game_of_arrays_is_played_through_a_tunnel(visit, monkeypatch):  # noqa: F811
    monkeypatch.setattr(ui.sys, "platform", "linux")
    for name in ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    with served("play", "env.factory=games.page_games:walk", "episodes=1") as game:
        address = urlsplit(game.address)
        with tunnel(address.port) as port:
            page = visit(f"http://localhost:{port}{address.path}")
            expect(page.locator("#status")).to_have_text("Press a key to start")
            page.keyboard.down("ArrowRight")
            expect(page.locator("#status")).to_contain_text("Game over. You can close")
        assert game.result()["returns"] == {"walker": [3]}
    pixel = page.evaluate("""async () => {
        const [picture, pen] = [document.images[0], new OffscreenCanvas(8, 6).getContext("2d")];
        await picture.decode();
        pen.drawImage(picture, 0, 0);
        return [...pen.getImageData(7, 5, 1, 1).data];
    }""")
    assert pixel == [150, 20, 30, 255]


def test_a_games_text_stays_text(play):
    page, _ = play("env.factory=games.page_games:marked_board")
    page.get_by_role("button", name=f"{MARKUP}3").click()
    expect(page.locator("#told")).to_contain_text(f"You play {MARKUP}3. {MARKUP} plays")
    assert page.inner_text("#board p").count(MARKUP) == 2
    assert MARKUP in page.inner_text("#seats") and page.locator("img").count() == 1


def test_a_matrix_game_has_keys_and_a_meter(play):
    page, game = play("env=rps", "players.player_1=frequency_hunter")
    my_turn(page)
    assert page.locator("#meters").is_hidden() and page.locator("#picture").is_hidden()
    for _ in range(3):
        page.keyboard.press("1")
    # After two rocks, and a prior of a third for each throw.
    expect(page.locator(".bar.marked")).to_have_text(f"rock{(2 + 1 / 3) / 3:.0%}")
    shown = float(page.locator(".seat .number").first.inner_text())
    assert game.stop()["unfinished"]["player_0"] == shown <= -1
    expect(page.locator("#offline")).to_be_visible()


def test_a_vector_is_typed_under_a_board_of_plain_text(play):
    page, _ = play("env.factory=games.page_games:throttle")
    expect(page.locator("#text")).to_have_text(MARKUP)
    for typed, status in [
        ("9 0 0", "no legal move"),
        ("-2, 1.5 4", "Your move"),
        ("1 x 1", "no legal"),
    ]:
        page.get_by_label("Type 3 numbers").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text(status)
    assert page.locator(".seat .number").first.inner_text() == "+3.5"


@contextlib.contextmanager
def without_a_page(*words):
    """The page's socket alone, to see all that is sent."""
    with served("play", "ui=browser", "seed=0", *words) as game:
        address, origin = game.address.replace("http", "ws", 1), game.address.rsplit("/", 2)[0]
        with connect(f"{address}socket", origin=origin, proxy=None, max_queue=None) as page:
            yield page, game


def until_asked(page):
    while not (state := json.loads(page.recv()))["asking"]:
        page.send('{"do": "seen"}')
    page.send('{"do": "seen"}')
    return state


def test_hidden_moves_and_cards_are_never_sent():
    words = "env.factory=sharing_games:sealed_bids", "seat=bot_1", "fps=1000"
    with without_a_page(*words) as (page, _):
        state = until_asked(page)
        assert state["told"] == []
        page.send(json.dumps({"do": "move", "action": 3, "turn": state["turn"]}))
        while not (told := until_asked(page)["told"]):
            pass
        assert [line.split()[0] for line in told] == ["bot_0", "You"]
    with without_a_page("env=leduc_holdem", "fps=1000") as (page, _):
        # Its picture shows both hands.
        state = until_asked(page)
        assert "picture" not in state and state["text"].startswith("Your hand:")


def test_a_page_that_lags_is_sent_less_and_does_not_hold_the_game_up():
    words = NOISE, "env.kwargs.kind=throttle", "env.kwargs.steps=24", "fps=20", "episodes=1"
    with without_a_page(*words) as (page, _):
        page.send('{"do": "go"}')
        turns = [json.loads(text)["turn"] for text in page]
    assert turns[-1] == 24 and len(turns) <= 12


def test_the_rate_is_kept_when_some_steps_are_late(monkeypatch):
    clock, rng = SimpleNamespace(now=0.0), np.random.default_rng(0)
    monkeypatch.setattr(playing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    inbox = [{"do": "go"}]

    def send(state):
        clock.now += rng.uniform(0, 1.2 / 15)
        inbox.append({"do": "seen"})

    def receive(seconds):
        clock.now += 0 if inbox else max(seconds, 0) + 0.002
        return inbox.pop(0) if inbox else {}

    game = {"factory": "sharing_games:Noise", "kwargs": {"kind": "throttle", "steps": 300}}
    session = marl.HumanSession(marl.PlaySettings(env=game, ui="browser"))
    monkeypatch.setattr(session, "picture", lambda: np.zeros((1, 1, 3), np.uint8))
    playing.Table(session, SimpleNamespace(send=send, receive=receive), fps=15).play(1)
    assert clock.now == pytest.approx(300 / 15, rel=0.01)
