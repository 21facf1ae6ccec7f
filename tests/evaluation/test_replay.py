"""`marl evaluate replay=`: what the page holds, and the page itself in Chromium."""

import base64
import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from browser import PHONE, chromium, expect, overflow, visit  # noqa: F401
from games.watched_games import HOSTILE

import marl
from marl.checkpoints.player_loader import PlayerLoader
from marl.errors import Notice, UserError
from marl.evaluation.match import arrange
from marl.evaluation.replay.followed import followed
from marl.evaluation.replay.page import page as page_of
from marl.models.spec import Objective
from marl.rollouts.episode_runner import EvaluationRequest
from marl_plugins.mpe import arguments
from marl_plugins.mpe.names import observation_names

pytestmark = pytest.mark.filterwarnings("ignore:All .* identical results", "ignore:.* keeps some")
FILE = Path("replay.html")


def game(name):
    return f"env.factory=games.watched_games:{name}"


def data_in(text):
    return json.loads(re.search(r'application/json">(.*?)</script>', text)[1])


def replayed(*words):
    result = marl.evaluate([*words, "trust=true", f"replay={FILE}"])
    return result, data_in(FILE.read_text())


def track(episode, name):
    kind, text = episode["tracks"][name]
    flat = np.frombuffer(zlib.decompress(base64.b64decode(text)), kind)
    return flat.reshape(-1, len(episode["returns"]))


@pytest.mark.parametrize(
    "words",
    [
        ["env=rps", "reference=false", "env.kwargs.max_cycles=40"],
        ["env.factory=evaluation_games:loaded_dice"],
        [game("Diary")],
    ],
    ids=["twin", "three rounds", "in order"],
)
def test_the_page_has_the_best_and_worst_of_the_very_episodes_that_were_counted(words):
    result, data = replayed(*words, "episodes=37")
    returns = np.array([agent["returns"] for agent in result["agents"].values()]).T
    shown = {episode["number"]: episode["returns"] for episode in data["episodes"]}
    assert {*returns.argmax(0), *returns.argmin(0)} <= shown.keys() and len(shown) == 8
    assert all(own == returns[number].tolist() for number, own in shown.items())
    assert not data["note"]


def test_a_game_that_does_not_repeat_its_episodes_says_so():
    with pytest.warns(Notice, match="did not repeat"):
        _, data = replayed(game("gallery"), "env.kwargs.seeded=false", "episodes=2")
    assert "new ones" in data["note"]


@pytest.mark.parametrize(
    ("words", "agent", "wanted"),
    [
        # a_2 earns 3 in its three steps. Its team earns 4, 4, 6, 3 and 3.
        ([game("Parade")], 2, [5.25, 4.5, 3]),
        ([game("Parade"), "env.reward=team_sum"], 2, [8.0625, 8.125, 8.25]),
        ([game("Parade"), "algorithm=happo"], 1, [2.75, 1.5, 1]),
        # p_0 is paid 0 + 1 + 2 for its first move, and 3 + 4 for its second.
        ([game("ParadeInTurns")], 0, [6.5, 7]),
    ],
)
def test_the_return_that_followed_is_counted_as_the_critic_counts_it(save, words, agent, wanted):
    teams = ["env.teams={all:[a_0,a_1,a_2]}"] * (words[0] == game("Parade"))
    folder = save("run", *words, *teams, "algorithm.gamma=0.5")
    (episode,) = replayed(f"checkpoint={folder}", "episodes=1")[1]["episodes"]
    moved = track(episode, "acting")[:, agent] > 0
    assert track(episode, "followed")[moved, agent] == pytest.approx(wanted)
    assert np.isfinite(track(episode, "value")[moved, agent]).all()


def test_a_life_ends_its_own_return_and_a_leavers_team_is_discounted_by_rounds():
    """Three take turns, and the first leaves with its move. It is back for the last step."""
    alive = np.array([[1, 1, 1], [0, 1, 1], [0, 1, 1], [1, 1, 1]], bool)
    flags = {"acting": np.eye(3, dtype=bool)[[0, 1, 2, 0]], "alive": alive}
    flags["left"] = np.zeros((4, 3), bool)
    flags["left"][0, 0] = True
    own, team = (
        followed(Objective(0.25, kind, False), 0, [0, 1, 2], rewards=alive * 1.0, **flags)[0]
        for kind in ("own", "team_sum")
    )
    assert (own, team) == (1, 3 + 2 * 0.5 + 2 * 0.25 + 3 * 0.0625)


def test_long_episodes_are_cut_to_keep_the_page_within_its_bound():
    env = {"factory": "games.watched_games:gallery", "kwargs": {"noisy": True}}
    match = arrange(PlayerLoader(True), None, env, {})
    request = EvaluationRequest(match.seating, 1, 0)
    whole = len(page_of(match.game, request))
    with pytest.warns(Notice, match="cutting long episodes"):
        cut = page_of(match.game, request, most_bytes=(bound := whole + 72_000))
    (episode,) = data_in(cut.decode())["episodes"]
    assert len(cut) < bound and (episode["positions"], episode["length"]) == (64, 70)
    # What followed is still that of the whole episode.
    assert track(episode, "followed")[0].tolist() == pytest.approx(episode["returns"])
    with pytest.raises(UserError, match="Use record="):
        page_of(match.game, request, most_bytes=101_000)


def test_a_page_names_no_folder_and_no_option(save, tmp_path):
    folder = save(tmp_path / "my private folder" / "run", "env=rps").parents[1]
    rival = "players.player_1={who:mix,probabilities:[0.123,0.5,0.377]}"
    seats = replayed(f"checkpoint='{folder}'", rival, "reference=false")[1]["episodes"][0]["seats"]
    assert [seat["who"] for seat in seats] == ["run", "mix"]
    assert "private folder" not in FILE.read_text() and tmp_path.name not in FILE.read_text()


def test_a_broken_camera_costs_only_the_pictures_and_a_wrong_suffix_is_refused(refused):
    with pytest.warns(Notice, match="no lens"):
        result, _ = replayed("env.factory=evaluation_games:BrokenCamera", "episodes=2")
    assert result["files"] == {"replay": str(FILE)}
    assert "End it with .html" in refused("evaluate", "env=rps", "replay=page.gif")


@pytest.mark.parametrize("name", ["simple", "simple_adversary", "simple_spread", "simple_tag"])
def test_the_named_numbers_of_a_particle_game_are_what_they_say(name):
    env = arguments.make(name)
    env.reset(seed=0)
    observations = env.step(dict.fromkeys(env.agents, 1))[0]
    world = env.unwrapped.world
    bodies = {f"landmark_{n}": one for n, one in enumerate(world.landmarks)}
    bodies |= {one.name: one for one in world.agents}
    for me in world.agents:
        truth = {"velocity": me.state.p_vel, "position": me.state.p_pos}
        for key, body in (bodies | {"goal": getattr(me, "goal_a", None) or me}).items():
            truth |= {key: body.state.p_pos - me.state.p_pos, f"{key} velocity": body.state.p_vel}
        for key, number in zip(
            observation_names(name, env, me.name), observations[me.name], strict=True
        ):
            wanted = 0 if "says" in key else truth[key[:-2]]["xy".index(key[-1])]
            assert number == pytest.approx(wanted, abs=1e-6), key


PIXELS = """() => {
    const pen = document.querySelectorAll("canvas")[1].getContext("2d");
    return Array.from(pen.getImageData(0, 0, 4, 3).data);
}"""
BRIGHTNESS = """async () => {
    const picture = document.getElementById("picture");
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    await picture.decode();
    pen.drawImage(picture, 0, 0);
    return pen.getImageData(0, 0, 1, 1).data[0];
}"""


@pytest.mark.slow
def test_a_person_steps_through_the_page(save, visit):  # noqa: F811
    folder = save("run", game("gallery"), "algorithm.gamma=0.5", chances=[0.3, 0.1, 0.6])
    result, _ = replayed(f"checkpoint={folder}", "episodes=5", "record=steps.npz")
    returns, values = (
        result["agents"][HOSTILE]["returns"],
        np.load("steps.npz")[f"values/{HOSTILE}"],
    )
    best, worst = np.argmax(returns), np.argmin(returns)
    page = visit(FILE)
    step, card = page.locator("#step"), page.locator("article").first
    expect(step).to_have_text("0")
    expect(card.locator("h2")).to_have_text(HOSTILE)
    expect(card.locator(".option")).to_have_text(["left75.0%", f"{HOSTILE}25.0%", "upillegal"])
    page.click("#best")
    expect(page.locator("#episode option:checked")).to_contain_text(f"Episode {best}:")
    expect(page.locator("#best")).to_have_attribute("aria-pressed", "true")
    # Step 66 is in the second chunk.
    page.locator("#slider").fill("57")
    for key in ("Shift+ArrowRight", "ArrowLeft", "ArrowLeft", "ArrowRight"):
        page.keyboard.press(key)
    expect(step).to_have_text("66")
    luck = returns[best] / 70
    shown = [float(text) for text in card.locator("dd").all_inner_texts()]
    assert shown == pytest.approx([luck, 67 * luck, values[70 * best + 66], 1.875 * luck], 5e-3)
    expect(card.locator(".number")).to_have_text("one-hot for67")
    assert page.evaluate(BRIGHTNESS) == 66
    assert np.argwhere(np.reshape(page.evaluate(PIXELS), (3, 4, 4))[..., 0]).tolist() == [[1, 2]]
    page.click("#play")
    expect(card.locator(".status")).to_have_text("ended; last move 69")
    page.select_option("#team", "rival")
    page.keyboard.press("b")
    expect(page.locator("#episode option:checked")).to_contain_text(f"Episode {worst}:")
    page.set_viewport_size(PHONE)
    assert overflow(page) <= 0 and page.title() != "hacked" and page.locator("img").count() == 1


@pytest.mark.slow
def test_a_game_with_no_picture_shows_every_kind_of_space(save, visit):  # noqa: F811
    folder = save("run", "env.factory=tiny_games:EverySpace")
    _, data = replayed(f"checkpoint={folder}", "episodes=1")
    page, names = visit(FILE, size=PHONE), [agent["name"] for agent in data["agents"]]
    for index, first in enumerate(range(0, len(names), 6)):
        page.select_option("#from", index=index)
        expect(page.locator("article.moving h2")).to_have_text(names[first : first + 6])
        assert not re.search("NaN|undefined", page.inner_text("main")) and overflow(page) <= 0
    expect(page.locator("#scene")).to_be_hidden()
