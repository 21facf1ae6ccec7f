import io
import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from evaluation_games import LONG
from PIL import Image, ImageSequence
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import marl
from marl.checkpoints.checkpoint import load
from marl.checkpoints.player_loader import PlayerLoader
from marl.evaluation import video
from marl.evaluation.match import arrange
from marl.rollouts.episode_runner import SEED_OFFSET, EvaluationRequest

ROCK, PAPER, SCISSORS = np.eye(3)
SHORT_OR_LONG = "env.factory=evaluation_games:short_or_long"
ONE_BATCH = ["stop.env_steps=1", "resources.threads=1", "algorithm.num_envs=2"]


def returns_of(result):
    return {agent: figures["returns"] for agent, figures in result["agents"].items()}


def test_checkpoints_and_scripted_players_share_a_table(result_of, save):
    save("run", "env=rps", chances=PAPER)
    result = result_of("evaluate", "checkpoint=run", "players.player_1=rock", "episodes=3")
    assert returns_of(result) == {"player_0": [15] * 3, "player_1": [-15] * 3}
    assert result["players"] == {"player_0": "run", "player_1": "rock"}
    assert [one["rate"] for one in result["outcomes"]["player_1"].values()] == [0, 0, 1]
    assert "identical" in result["err"]


def test_an_agents_own_entry_wins_over_its_groups(result_of, save):
    save("run", "env=simple_adversary")
    seats = ["players.agent_1=random", "players.agent=run"]
    result = result_of("evaluate", *seats, "episodes=2")
    assert result["players"] == {"adversary_0": "random", "agent_0": "run", "agent_1": "random"}
    assert "success/agent" in result["metrics"] and "identical" not in result["err"]


def test_a_frozen_seat_is_filled_as_in_training_though_its_source_is_gone(result_of, save):
    source = save("source", "env=rps", chances=SCISSORS)
    save("run", "env=rps", "players.player_1=source", chances=ROCK)
    source.rename("moved")
    assert result_of("evaluate", "checkpoint=run", "episodes=1")["teams"]["player_0"]["mean"] == 15


def test_a_mixture_is_drawn_once_an_episode_by_its_weights(result_of):
    seats = ["players.player_0=rock", "players.player_1=[{who:paper,weight:3},scissors]"]
    result = result_of("evaluate", "env=rps", *seats, "reference=false", "episodes=2000")
    assert set(returns_of(result)["player_1"]) == {15, -15}
    assert result["outcomes"]["player_1"]["win"]["rate"] == pytest.approx(0.75, abs=0.03)


def test_env_arguments_change_where_the_spaces_allow(result_of, refused, save):
    save("run", "env=simple_adversary", "env.kwargs.N=3", "env.kwargs.max_cycles=9")
    result = result_of("evaluate", "checkpoint=run", "env.kwargs.max_cycles=2", "episodes=2")
    assert (result["episode_length"]["mean"], len(result["agents"])) == (2, 4)
    assert "does not fit" in refused("evaluate", "checkpoint=run", "env.kwargs.N=2")


@pytest.mark.parametrize("episodes", [1, 15, 16, 17, 50])
def test_exactly_the_episodes_asked_for_are_played(result_of, episodes):
    result = result_of("evaluate", SHORT_OR_LONG, f"episodes={episodes}")
    assert result["episodes"] == len(returns_of(result)["solo"]) == episodes


def test_a_last_round_that_is_not_full_works_in_a_game_with_illegal_moves(result_of):
    fewer, more = (result_of("evaluate", "env=othello_board", f"episodes={n}") for n in (17, 32))
    assert returns_of(fewer)["first_0"] == returns_of(more)["first_0"][:17]


def test_short_episodes_are_not_favoured_and_the_interval_is_over_episodes():
    means = [
        marl.evaluate([SHORT_OR_LONG, "episodes=17", f"seed={seed}"])["agents"]["solo"]
        for seed in range(30)
    ]
    # The mean of 510 episodes has a standard error of 0.42.
    assert np.mean([one["mean"] for one in means]) == pytest.approx((1 + LONG) / 2, abs=1.3)
    half = 2.119905 * np.std(means[0]["returns"], ddof=1) / np.sqrt(17)
    assert means[0]["ci95"] == pytest.approx([means[0]["mean"] - half, means[0]["mean"] + half])


@pytest.mark.slow
def test_the_seed_decides_the_result_and_runners_do_not(result_of, save):
    save("run", "env=simple_adversary", "model=gru", "env.kwargs.max_cycles=3")
    words = ["evaluate", "checkpoint=run", "players.agent_1=random", "episodes=35"]
    first = returns_of(result_of(*words))
    assert len(set(first["agent_0"])) == 35
    assert returns_of(result_of(*words, "resources.runners=1")) == first
    assert returns_of(result_of(*words, "seed=1")) != first
    words = ["tournament", "players=[run,random]", "episodes=17"]
    assert result_of(*words, "resources.runners=1")["sides"] == result_of(*words)["sides"]


def test_an_episode_is_filmed_as_a_gif_and_as_an_mp4(cli):
    for name in ("clip.gif", "clip.mp4"):
        words = ["env=simple_adversary", "env.kwargs.max_cycles=5", "episodes=1", f"video={name}"]
        assert cli("evaluate", *words).status == 0
    with Image.open("clip.gif") as gif, av.open("clip.mp4") as movie:
        stills = [np.array(frame.convert("RGB"), float) for frame in ImageSequence.Iterator(gif)]
        frames = [frame.to_ndarray(format="rgb24") for frame in movie.decode(video=0)]
    assert len(frames) == 6 and np.abs(stills[-1] - stills[0]).max() > 100
    assert np.abs(stills[-1] - frames[-1]).mean() < 3


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "nothing to play"),
        ("checkpoint=", "no checkpoint"),
        ("checkpoint=nowhere", "no checkpoint at nowhere"),
        ("checkpoint=~nobody_at_all/run", "no checkpoint"),
        (f"checkpoint={'x' * 300}", "x" * 300),
        ("checkpoint=.", "holds no checkpoint"),
        ("checkpoint=trained:nothing", "Unknown trained policy"),
        ("env=rps episodes=0", "at least 1"),
        ("env=rps players.player_2=rock", "Unknown seat"),
        ("env=rps players.player_0=rok", "'rock'"),
        ("env=rps players.player_0=[]", "empty"),
        ("env=rps video=clip.avi", ".gif or .mp4"),
        ("env=matrix video=clip.gif", "cannot be filmed"),
    ],
)
def test_bad_input_is_refused(refused, words, expected):
    assert expected in refused("evaluate", *words.split())


def test_a_folder_of_runs_is_not_taken_for_one(refused, save):
    save("runs/first", "env=rps")
    assert "such as runs/first" in refused("evaluate", "checkpoint=runs")


def play(env, players, seed):
    """One episode, as a user's own loop plays it."""
    observations, infos = env.reset(seed=seed)
    rewards, moves = dict.fromkeys(env.agents, 0.0), []
    for player in players.values():
        player.reset()
    while env.agents:
        moves.append({a: players[a].act(observations[a], rewards[a], infos[a]) for a in env.agents})
        observations, rewards, _, _, infos = env.step(moves[-1])
    return moves


def test_players_with_one_seed_do_not_move_alike(save):
    checkpoint = marl.load(save("run", "env=rps"))
    env = checkpoint.make_env()
    matches = [
        play(env, {a: checkpoint.player(a, seed=0) for a in env.possible_agents}, 0)
        for _ in range(2)
    ]
    assert matches[0] == matches[1]
    assert any(move["player_0"] != move["player_1"] for move in matches[0])
    with pytest.raises(marl.UserError, match="does not fit player_0"):
        checkpoint.player("player_0").act(np.zeros(7))


def test_a_player_makes_only_legal_moves_in_a_turn_based_game(save):
    checkpoint = marl.load(save("run", "env=othello_board"))
    env = checkpoint.make_env()
    env.reset(seed=0)
    players = {agent: checkpoint.player(agent, seed=0) for agent in env.agents}
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        action = None if terminated or truncated else players[agent].act(observation, reward, info)
        assert action is None or observation["action_mask"][action]
        env.step(action)


@pytest.fixture(scope="module")
def recurrent(tmp_path_factory):
    words = ["env=simple_adversary", "env.kwargs.max_cycles=8", "model=lstm", "model.previous=true"]
    words += ["stop.env_steps=1500", "algorithm.batch_env_steps=512", "algorithm.num_envs=16"]
    words += ["algorithm.lr=0.01", "resources.threads=1", "seed=5", "evaluation.episodes=20"]
    words += ["evaluation.every_env_steps=1e6", "evaluation.video=true"]
    return marl.train([*words, f"run_dir={tmp_path_factory.mktemp('recurrent')}"])


@pytest.mark.slow
def test_training_logs_a_clip_to_tensorboard(recurrent):
    first, clip = EventAccumulator(str(recurrent.path)).Reload().Images("evaluation/clip")
    assert (first.step, clip.step) == (0, recurrent.env_steps)
    assert Image.open(io.BytesIO(clip.encoded_image_string)).n_frames > 4


def test_a_player_in_a_users_loop_earns_what_evaluate_reports(recurrent, monkeypatch):
    checkpoint = marl.load(recurrent.path)
    env, seeds = checkpoint.make_env(), []
    reset = type(env).reset

    def noting(self, seed=None, options=None):
        seeds.append(seed)
        return reset(self, seed=seed, options=options)

    with monkeypatch.context() as patch:
        patch.setattr(type(env), "reset", noting)
        result = marl.evaluate([f"checkpoint={recurrent.path}", "greedy=true", "episodes=3"])
    players = {agent: checkpoint.player(agent, greedy=True) for agent in env.possible_agents}
    for seed, expected in zip(seeds[-3:], returns_of(result)["agent_0"], strict=True):
        moves = play(env, players, seed)
        env.reset(seed=seed)
        assert sum(env.step(move)[1]["agent_0"] for move in moves) == pytest.approx(expected)


@pytest.mark.slow
def test_a_new_process_agrees_with_trainings_own_evaluation(recurrent):
    """For the four first games, and for a recurrent policy with normalisation."""
    atari = ["algorithm.batch_env_steps=16", "env.kwargs.max_cycles=400"]
    games = {
        "rps": ["algorithm.batch_env_steps=64"],
        "entombed_cooperative": atari,
        "othello": atari,
    }
    runs = [recurrent] + [
        marl.train([f"env={name}", *words, *ONE_BATCH, "evaluation.episodes=3", f"run_dir={name}"])
        for name, words in games.items()
    ]
    jobs = []
    for run in runs:
        config = marl.load(run.path).config
        seed, episodes = config["seed"] + SEED_OFFSET, config["evaluation"]["episodes"]
        jobs.append([f"checkpoint={run.path}", f"seed={seed}", f"episodes={episodes}"])
    script = f"import json, marl; json.dump([*map(marl.evaluate, {jobs})], open('all.json', 'w'))"
    subprocess.run([sys.executable, "-c", script], check=True)
    results = json.loads(Path("all.json").read_text())
    for run, result in zip(runs, results, strict=True):
        for team, figures in result["teams"].items():
            assert figures["mean"] == run.metrics[f"evaluation/return/team/{team}"]
    (weights, *_) = load(recurrent.path, trust=False).contents.policies.values()
    assert weights.arrays["normalizers.observation.mean"].any()


def test_a_clip_names_no_folder_of_the_users(save):
    run = Path("my private folder/run").absolute()
    save(run, "env=rps")
    match = arrange(PlayerLoader(False), str(run), {}, {"player_1": [str(run), "rock"]})
    clip = video.record(match.game, EvaluationRequest(match.seating, 1, 0), max_frames=1)
    assert clip.seats == ["player_0: run", "player_1: run or rock"]
