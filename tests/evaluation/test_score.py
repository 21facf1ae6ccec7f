"""Whose return `evaluation/score` is, whom it meets, and how it is played."""

from pathlib import Path

import pytest

import marl
from marl.checkpoints import run_folder
from marl.composition import compose
from marl.envs.game import Game
from marl.errors import Notice
from marl.evaluation import scoring
from marl.exploiting.callback import ExploitabilityCallback
from marl.rollouts.episode_runner import EvaluationRequest
from marl.training import running
from marl.training.new_run import new_run

GIFT, ONE_TEAM = "env.factory=games.scored_games:Gift", "env.teams={team:[a_0,b_0]}"
RIVALS = "env.teams={a:[a_0],b:[b_0]}"
NEVER, ALWAYS = [1, 0], [0, 1]
TINY = ["model.hidden=[8]", "algorithm.num_envs=4", "algorithm.batch_env_steps=48", "loggers=[]"]


@pytest.mark.parametrize(
    ("words", "score", "against"),
    [
        ([], 4.5, "with itself"),
        ([ONE_TEAM], 4.5, "with itself"),
        ([ONE_TEAM, "players.b_0=./idle"], 3, "with idle"),
        ([ONE_TEAM, "players.b_0=random", "evaluation.against=./idle"], 3, "with idle"),
        ([RIVALS, "evaluation.against=./idle"], 1.5, "idle"),
        ([RIVALS, "players.a_0=./idle"], 3, "idle"),
        ([RIVALS, "players.a_0=random", "evaluation.against=./idle"], 3, "idle"),
    ],
)
def test_the_score_is_that_of_each_side_with_its_frozen_members(cli, save, words, score, against):
    save("idle", GIFT, chances=NEVER)
    run = marl.load(save("run", GIFT, "trust=true", *words, chances=ALWAYS), trust=True)
    assert scoring.score(run, EvaluationRequest([], 4, 0)) == score
    conditions = scoring.conditions(run)
    assert conditions["played"] == "sampled"
    assert conditions["against"].replace("./", "").startswith(against)


@pytest.mark.parametrize(("words", "cause"), [([], "env.teams="), ([ONE_TEAM], "has no seat")])
def test_an_opponent_with_no_seat_is_refused(cli, words, cause):
    outcome = cli("train", GIFT, "evaluation.against=random", *words)
    assert outcome.status == 2 and cause in outcome.err


def test_a_greedy_evaluation_in_training_is_that_of_the_commands(result_of, save):
    save("leaning", GIFT, chances=[0.4, 0.6])
    words = [GIFT, *TINY, "warm_start=leaning", "trust=true", "stop.env_steps=48", "run_dir=run"]
    metrics = marl.train([*words, "evaluation.greedy=true"]).metrics
    assert (metrics["evaluation/score"], metrics["evaluation/greedy"]) == (4.5, 1)
    run = marl.load("run", trust=True)
    assert scoring.score(run, EvaluationRequest([], 8, 0)) == 4.5
    assert scoring.conditions(run)["played"] == "greedy"
    result = result_of("evaluate", "checkpoint=run", "trust=true", "players.b_0=random")
    assert result["played"] == {"a_0": "sampled", "b_0": "scripted"} and "sampled" in result["out"]


def test_a_q_learner_is_shown_as_greedy_beside_a_policy_that_samples(result_of, save):
    save("q", "env=rps", "algorithm=iql")
    save("ppo", "env=rps")
    result = result_of("tournament", "players=[./q,./ppo,rock]", "episodes=2")
    assert list(result["played"].values()) == ["greedy", "sampled", "scripted"]
    assert all(word in result["out"] for word in result["played"].values())


def test_a_game_that_is_cut_short_is_no_loss(result_of):
    words = "evaluate", "env.factory=games.scored_games:race", "episodes=4"
    rates = result_of(*words, "max_episode_steps=2")["outcomes"]["a"]
    assert [rates[key]["rate"] for key in ("win", "draw", "loss", "unfinished")] == [0, 0, 0, 1]
    assert result_of(*words)["outcomes"]["a"]["win"]["rate"] == 1


def test_an_endless_game_spends_fewer_steps_on_evaluating_than_on_training(cli, save):
    words = "env.factory=games.scored_games:capped_gift", "stop.env_steps=2e4"
    with pytest.warns(Notice, match="No episode of .* ends"):
        endless = save("endless", *words, "env.kwargs.steps=-1")
    settings = marl.load(endless, trust=True).config["evaluation"]
    assert 0 < 11 * settings["episodes"] * settings["max_episode_steps"] <= 5000
    long = marl.load(save("long", *words, "env.kwargs.steps=1300"), trust=True)
    assert long.config["evaluation"]["max_episode_steps"] is None


@pytest.mark.parametrize(
    ("words", "best"),
    [
        ([], "evaluation/exploitability"),
        (["checkpoints.best=evaluation/score"], "evaluation/score"),
        (["players.player_1=rock"], "evaluation/score"),
        (["model=gru"], "evaluation/score"),
    ],
)
def test_the_exact_exploitability_chooses_the_best_where_it_is_at_hand(words, best):
    config = compose(["env=rps", *words])
    _, start = new_run(config, Game(config.env), callbacks=[ExploitabilityCallback()])
    assert start.record.config["checkpoints"]["best"] == best


def test_a_job_that_starts_again_keeps_what_its_run_settled(cli):
    words = ["env=rps", *TINY, "callbacks=[exploitability]", "evaluation.episodes=2", "run_dir=run"]
    for steps in (48, 96):
        running.train_or_resume(compose([*words, f"stop.env_steps={steps}"]), progress=False)
    lines = run_folder.read_metrics(Path("run"))[1:]
    least = min(line["evaluation/exploitability"] for line in lines)
    assert len(lines) == 2 and marl.load("run/best").contents.record.score == least
