"""What `marl evaluate` writes beside its numbers, and what it shows while it plays."""

import json
from pathlib import Path

import numpy as np
import pytest

import marl
from marl import progress
from marl.checkpoints.player_loader import PlayerLoader
from marl.errors import Notice
from marl.evaluation import recording, video
from marl.evaluation.match import arrange
from marl.rollouts.episode_runner import EvaluationRequest

pytestmark = pytest.mark.filterwarnings("ignore:All .* episodes had identical results")


def tiny(name):
    return f"env.factory=evaluation_games:{name}"


def test_an_episode_that_never_ends_is_cut_short_and_counted(result_of):
    result = result_of("evaluate", tiny("endless"), "episodes=21", "max_episode_steps=30")
    returns = result["agents"]["solo"]["returns"]
    assert set(returns) == {2, 30} and len(returns) == 21
    assert result["cut_short"] == returns.count(30) and not result["metrics"]
    assert "after 30 steps were cut short" in result["err"] and "cut short" in result["out"]


def test_a_video_of_a_batched_game_shows_the_step_the_returns_and_who_is_who():
    match = arrange(PlayerLoader(False), None, {"factory": "evaluation_games:Lamps"}, {})
    clip = video.record(match.game, EvaluationRequest(match.seating, 1, 0))
    assert (clip.seats, clip.returns) == (["solo: random"], [[0], [1], [2], [3]])
    frames = np.array([np.array(frame.convert("L")) for frame in clip.frames()])
    assert frames[:, 0, 240].tolist() == [0, 85, 170, 255]
    changes = np.diff(frames[:, 320:], axis=0).any(axis=1)
    # The step is on the left of the caption, and the return on its right.
    assert changes[:, :100].any(axis=1).all() and changes[:, -100:].any(axis=1).all()


def test_a_failed_video_loses_no_number(cli):
    words = [tiny("BrokenCamera"), "episodes=3", "video=clip.mp4"]
    outcome = cli("evaluate", *words, "output=result.json")
    assert outcome.status == 2 and "no lens" in outcome.err and "1.000" in outcome.out
    assert json.loads(Path("result.json").read_text())["agents"]["solo"]["mean"] == 1
    with pytest.warns(Notice, match="no lens"):
        assert marl.evaluate(words)["files"] == {}


def test_a_recording_replays_in_the_real_game():
    """Tic-tac-toe has turns, masks and episodes of unequal length, and these take two rounds."""
    from pettingzoo.classic.tictactoe.tictactoe import env as tictactoe

    result = marl.evaluate(["env=tictactoe", "episodes=19", "record=games.npz"])
    assert result["agents"] == marl.evaluate(["env=tictactoe", "episodes=19"])["agents"]
    with np.load("games.npz") as file:
        saved = dict(file)
    agents, env = saved["agents"].tolist(), tictactoe()
    assert np.bincount(saved["episode"]).tolist() == saved["lengths"].tolist()
    for episode in range(19):
        env.reset()
        for row in np.flatnonzero(saved["episode"] == episode):
            agent, seen = env.agent_selection, env.last()[0]
            assert saved["acting"][row].tolist() == [one == agent for one in agents]
            np.testing.assert_equal(saved[f"observations/{agent}"][row], seen["observation"])
            np.testing.assert_equal(saved[f"legal/{agent}"][row], seen["action_mask"])
            env.step(saved[f"actions/{agent}"][row])
            assert saved["rewards"][row].tolist() == [env.rewards[one] for one in agents]
        assert saved["terminated"][row].all() and all(env.terminations.values())
        assert saved["returns"][episode, 0] == result["agents"][agents[0]]["returns"][episode]


def test_each_recorded_step_leads_to_the_next():
    words = ["env=simple_spread", "env.kwargs.max_cycles=3", "reference=false", "episodes=2"]
    marl.evaluate([*words, "record=steps.npz"])
    with np.load("steps.npz") as saved:
        assert saved["step"].tolist() == [0, 1, 2] * 2
        for key in ("observations/agent_1", "state"):
            np.testing.assert_equal(saved[f"next_{key}"][:2], saved[key][1:3])
            assert saved[f"next_{key}"][2].any()


def test_a_recording_that_outgrows_the_memory_loses_no_number(monkeypatch):
    monkeypatch.setattr(recording, "memory_limit", lambda: 1000)
    with pytest.warns(Notice, match="Lower episodes"):
        assert marl.evaluate(["env=rps", "record=all.npz"])["episodes"] == 100
    assert not Path("all.npz").exists()


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("evaluate env=rps episodes=2", "Episodes played: 0 of 2"),
        ("tournament env=rps episodes=2 players=[rock,paper]", "Seatings played: 3 of 4"),
    ],
)
def test_progress_is_logged_where_there_is_no_terminal(cli, monkeypatch, words, line):
    monkeypatch.setattr(progress, "FIRST_LINE", 0)
    monkeypatch.setattr(progress, "BETWEEN_LINES", 0)
    assert line in cli(*words.split()).err
