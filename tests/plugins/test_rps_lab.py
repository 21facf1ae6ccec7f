"""`marl rps lab`, clicked through in Chromium."""

import re

import pytest
from browser import PHONE, chromium, expect, opened, overflow  # noqa: F401
from serving import served

import marl
from marl_plugins.rps import lab
from marl_plugins.rps.settings import LabSettings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def one_page(chromium):  # noqa: F811
    """Each test has a tab of its own, and a new page would cost as much as the test."""
    with (
        served("rps lab", "seed=0", "players=[{who:mix,probabilities:[0,0,1]}]") as running,
        opened(chromium, running.address, size=PHONE) as page,
    ):
        expect(page.locator("#outcome")).to_have_text("Your throw")
        yield page


@pytest.fixture
def page(one_page):
    yield one_page
    assert overflow(one_page) <= 0


def submit(page, form, **fields):
    """Fills a form in, sends it, and gives what it then says."""
    for name, value in fields.items():
        field = page.locator(f"#{form} [name='{name}']")
        field.select_option(value) if isinstance(value, str) else field.fill(str(value))
    page.click(f"#{form} button")
    expect(page.locator(f"#{form} .said")).not_to_have_text("Working…")
    return page.inner_text(f"#{form} .said")


def go_to(page, tab):
    page.get_by_role("link", name=tab).click()
    expect(page.locator("main:visible .result > *").first).to_be_visible()


def row(page, heading):
    text = page.locator("main:visible tr", has_text=heading).last.inner_text()
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", text)]


def test_keys_and_buttons_throw_and_the_score_runs(page):
    page.get_by_role("link", name="Play").click()
    expect(page.locator("#outcome")).to_be_visible()
    for key in "112":
        page.keyboard.press(key)
    page.get_by_role("button", name="3 scissors").click()
    expect(page.locator("#score b")).to_have_text(["+1", "2", "1", "1"])
    assert "no forecast" in page.inner_text("#meter")

    page.get_by_label("Opponent").select_option("frequency_hunter")
    expect(page.locator("#score b")).to_have_text(["0"] * 4)
    assert page.locator("#meter .bar").count() == 0
    for throws in range(3):
        page.keyboard.press("2")
        # The papers before this one, and a prior of a third for each throw.
        expected = f"paper{(throws + 1 / 3) / (throws + 1):.0%}"
        expect(page.locator("#meter .marked")).to_have_text(expected)
    page.reload()
    expect(page.locator("#history > div")).to_have_count(3)
    assert page.get_by_label("Opponent").input_value() == "frequency_hunter"


def test_any_payoff_is_solved_with_its_certificate(page):
    go_to(page, "Solve")
    assert submit(page, "solve", a=4.5, throws=5) == ""
    assert page.locator("#solution .bar .number").all_inner_texts() == ["0.2000"] * 5
    assert row(page, "your mix") == [(1 + 2 * 4.5) / 5] * 5
    assert row(page, "lizard") == [0, 4.5, 0, 4.5, 1, 2]
    assert page.locator("#solution .figures b").first.inner_text() == "2"
    assert page.locator(".stale").count() == 0
    assert "at least 0" in submit(page, "solve", a=-1)
    assert "from 3 to 9" in submit(page, "solve", a=2, throws=11)
    assert page.locator(".stale").count() == 1


def test_six_players_cycle_with_the_commands_figures(page):
    go_to(page, "Cycle")
    assert row(page, "Turns a round") == [0.05318, 0.05356, 0.05301, 0.05411]
    assert page.locator(".state").count() == 28 and page.locator(".player").count() == 6
    expect(page.locator("#round")).not_to_contain_text("Round 1:")
    page.get_by_role("button", name="Pause").click()
    counts = re.findall(r"(\d) [rps]", page.inner_text("#round"))
    places = page.locator(".player").evaluate_all(
        "all => all.map((one) => new DOMMatrix(one.style.transform)).map(({e, f}) => [e, f])"
    )
    corners = [2 if y < 0 else int(x > 0) for x, y in places]
    assert [corners.count(throw) for throw in range(3)] == list(map(int, counts))

    mirrored = {"tie.minus": 0.3, "tie.plus": 0.2, "loss.minus": 0.2, "loss.plus": 0.5}
    assert "is 1.4" in submit(page, "cycle", **mirrored | {"loss.minus": 0.9})
    assert submit(page, "cycle", **mirrored) == ""
    words = [f"{key}={chance}" for key, chance in mirrored.items()]
    found = marl.call("rps cycle", ["win.minus=0.1", "win.plus=0.1", "rounds=2", *words])
    exact, _, low, high = row(page, "Turns a round")
    assert exact == round(found["exact"]["frequency"], 5) and low < exact < high


def test_a_matchup_is_what_evaluate_finds(page):
    go_to(page, "Matchups")
    submit(page, "matchup", first="trained:rps", second="ensemble", episodes=12, throws=20, seed=5)
    words = ["env=rps", "env.kwargs.max_cycles=20", "episodes=12", "seed=5", "reference=false"]
    found = marl.evaluate([*words, "players.player_0=trained:rps", "players.player_1=ensemble"])
    first = found["agents"]["player_0"]
    expected = [total / 20 for total in (first["mean"], *first["ci95"])]
    assert row(page, "reward a round") == pytest.approx(expected, abs=5.1e-4)
    won = sum(total > 0 for total in first["returns"]) / 12
    assert row(page, "matches won")[0] == pytest.approx(100 * won, abs=0.051)
    bins = page.locator(".histogram .good").evaluate_all("all => all.map((one) => one.title)")
    assert sum(int(title.split()[0]) for title in bins) == round(12 * won)
    assert "identical" in submit(page, "matchup", first="rock", second="paper")
    assert row(page, "reward a round") == [-1] * 3
    assert "the most here" in submit(page, "matchup", episodes=1000, throws=1000)


def test_ctrl_c_gives_the_score_of_each_match(monkeypatch):
    asked = [{"do": "throw", "throw": 1}, {"do": "face", "opponent": "paper"}]
    asked += [{"do": "throw", "throw": throw} for throw in (0, 0, 1)]

    def receive(server):
        if not asked:
            raise KeyboardInterrupt
        return asked.pop(0)

    monkeypatch.setattr(lab, "Server", type("Scripted", (lab.Server,), {"receive": receive}))
    assert marl.call("rps lab", players=["rock"])["matches"] == [
        {"opponent": "rock", "wins": 1, "ties": 0, "losses": 0},
        {"opponent": "paper", "wins": 0, "ties": 1, "losses": 2},
    ]


def test_a_match_ends_and_only_listed_players_are_seated(monkeypatch, refused):
    monkeypatch.setattr(lab, "THROWS", 2)
    answer = lab.Lab(LabSettings(players=("rock",))).answer
    answers = [answer({"do": "throw", "throw": throw}) for throw in (3, 1, 1, 1)]
    assert [one.get("result", {}).get("wins") for one in answers] == [None, 1, 2, None]
    assert answers[2]["result"]["over"] and "Start a new one" in answers[3]["error"]
    assert "no player" in answer({"do": "face", "opponent": "./runs/mine"})["error"]
    assert "Did you mean 'rock'" in refused("rps", "lab", "players=[rokc]")
