"""Fictitious co-play, in a game whose two players earn 1 in each of 4 rounds if they act alike."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from in_process import SMALL, planned, train_small

import marl
from marl.checkpoints import finding, partners, run_folder
from marl.evaluation import scoring
from marl.models.weights import Weights, arrays_of, new_policy
from marl.players.crowd import CrowdMember, in_crowds
from marl.players.seating import Assignment, Scripted
from marl.players.trained import Trained
from marl.rollouts.episode_runner import SEED_OFFSET, EvaluationRequest
from marl.rollouts.stepper import GameStepper
from marl.training.callbacks.checkpoint import CheckpointCallback

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
SEATS = ("player_0", "player_1")


def table(first, second):
    kwargs = {"payoffs": first.tolist(), "second_payoffs": second.tolist(), "rounds": 4}
    words = [f"env.kwargs.{key}={value}".replace(" ", "") for key, value in kwargs.items()]
    return ["env=matrix", "env.teams={team:[player_0,player_1]}", "loggers=[]", *words]


AGREE = table(np.eye(3), np.eye(3))
CO_PLAY = [*AGREE, "competition=partners", "competition.population=2", "competition.held_out=1"]


def weights(run):
    return {name: one.arrays for name, one in marl.load(run).contents.policies.items()}


def stop_in(monkeypatch, folder):
    def interrupt(self, run, metrics):
        if run.path.match(folder):
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(CheckpointCallback, "on_iteration", interrupt)


@pytest.mark.slow
def test_it_learns_to_follow_any_partner_from_both_seats_and_self_play_does_not(cli):
    for habit in range(3):
        pay = np.eye(3)[[habit] * 3]
        for seed, steps in enumerate((768, 1536)):
            words = [f"run_dir=habits/{habit}_{seed}", f"seed={seed}"]
            train_small(*table(pay.T, pay), *words, steps=steps)
    known, unseen = (f"habits/*/checkpoints/*{steps}" for steps in (768, 1536))
    words = [f"competition.runs={known}", f"competition.held_out_runs={unseen}"]
    run = train_small(*CO_PLAY, *words, "evaluation.episodes=64", "evaluation.times=1", steps=9000)
    assert not (run.path / "population").exists() and not (run.path / "held_out").exists()
    alone = marl.evaluate(train_small(*AGREE), partners=unseen, reference=False)
    assert alone["with_partners"]["mean"] < 2.5
    assert "was trained with" in cli("evaluate", f"checkpoint={run.path}", f"partners={known}").err

    # A third of the first rounds can be won, and all the later ones.
    shutil.rmtree("habits")
    result = marl.evaluate(run, episodes=1000, reference=False)
    assert result["with_partners"]["mean"] == pytest.approx(1 / 3 + 3, abs=0.1)
    assert [tuple(seats) for seats in result["partners"].values()] == [SEATS] * 3
    assert all(one["mean"] > 2.8 for seats in result["partners"].values() for one in seats.values())

    again = marl.evaluate(run, episodes=64, seed=SEED_OFFSET)
    assert run.metrics["evaluation/score"] == pytest.approx(again["with_partners"]["mean"])
    for name, seats in again["partners"].items():
        for seat, figure in seats.items():
            assert run.metrics[f"evaluation/with/{name}/{seat}"] == pytest.approx(figure["mean"])
    fresh = scoring.score(marl.load(run), EvaluationRequest([], 1000, seed=0))
    assert fresh == pytest.approx(result["with_partners"]["mean"])
    assert scoring.conditions(marl.load(run))["against"] == "with 3 held-out partners"
    assert "as player_1" in cli("evaluate", f"checkpoint={run.path}", "episodes=4").out


def test_one_command_gives_the_weights_of_its_parts_and_never_meets_the_held_out():
    run = train_small(*CO_PLAY, "competition.partner.stop.env_steps=768", steps=384)
    population = marl.load(run).contents.record.population
    assert population.partners == [
        f"population_{index}_{stage}" for index in (0, 1) for stage in ("early", "middle", "late")
    ]
    assert population.held_out == ["held_out_0_middle", "held_out_0_late"]
    inner = [marl.load(one) for one in sorted(run.path.glob("*/[01]"))]
    assert [one.env_steps for one in inner] == [768] * 3 and run.env_steps == 384
    assert len({one.config["seed"] for one in inner} | {0}) == 4
    words = [*AGREE, "competition=partners", "competition.held_out=0"]
    parts = train_small(*words, f"competition.runs={run.path}/population/*", steps=384)
    np.testing.assert_equal(weights(parts), weights(run))
    with pytest.raises(marl.UserError, match="is in the population too"):
        named = [f"competition.runs={run.path}/population", "competition.held_out_runs=runs/*/*/1"]
        train_small(*words, *named)


@pytest.fixture
def known():
    for seed in range(2):
        train_small(*AGREE, f"run_dir=known/{seed}", f"seed={seed}", steps=192)
    return [*CO_PLAY, "competition.runs=known/0", "competition.held_out_runs=known/1"]


def test_no_other_moment_of_a_run_that_it_learns_from_is_held_out(known):
    train_small(*AGREE, "run_dir=longer", steps=384)
    for word in "competition.held_out_runs=longer", "warm_start=known/1", "teacher=known/1":
        with pytest.raises(marl.UserError, match="held-out partner"):
            train_small(*known, word)
    result = marl.evaluate("longer", partners="known/*", episodes=2)
    assert list(result["partners"]) == ["known_1_late"]


def test_tasks_and_reports_tell_a_score_with_partners_from_one_alone(known):
    tasks = "evaluation.tasks={firm:{greedy:true},short:{env.kwargs.rounds:2}}"
    run = train_small(*known, tasks, "evaluation.episodes=8", "run_dir=both/a", steps=192)
    wanted = marl.evaluate(run, episodes=8, seed=SEED_OFFSET, greedy=True)["with_partners"]
    assert run.metrics["evaluation/firm/score"] == pytest.approx(wanted["mean"])
    assert "evaluation/firm/with/known_1_late/player_1" in run.metrics
    assert not any(name.startswith("evaluation/short/with/") for name in run.metrics)

    train_small(*AGREE, "evaluation.episodes=8", "run_dir=both/b", steps=192)
    words = ["runs=both", "cross_play=false", "clip=false", "folder=false", "final_episodes=0"]
    assert len(marl.report(words)["tasks"]) == 2


def test_it_resumes_in_the_middle_of_its_population(cli, monkeypatch):
    with monkeypatch.context() as interrupted:
        stop_in(interrupted, "population/1")
        outcome = cli("train", *SMALL, *CO_PLAY, "stop.env_steps=576", "run_dir=run")
    assert outcome.status == 143 and (outcome.out + outcome.err).endswith("resume run_dir=run\n")
    finished = Path("run/population/0/metrics.jsonl").read_text()
    assert cli("resume", "run_dir=run").status == 0
    assert Path("run/population/0/metrics.jsonl").read_text() == finished
    for run in ("run/population/1", "run/held_out/0", "run"):
        lines = run_folder.read_metrics(Path(run))
        assert [line["env_steps"] for line in lines] == [192, 384, 576]
    # From now on the checkpoints hold the partners.
    shutil.rmtree("run/population")
    assert marl.resume("run", ["stop.env_steps=768"]).env_steps == 768
    assert not Path("run/population").exists()


def test_a_strangers_run_opens_nothing_outside_and_runs_no_code(cli, refused, monkeypatch):
    known = train_small(*AGREE, "run_dir=known/a", steps=192).path
    words = [*CO_PLAY, "competition.runs=known/*", f"warm_start={known}", "stop.env_steps=384"]
    with monkeypatch.context() as interrupted:
        stop_in(interrupted, "held_out/0")
        cli("train", *SMALL, *words, "trust=true", "run_dir=made")
    shutil.rmtree("known")
    for name in ("plain", "coded", "linked"):
        shutil.copytree("made", name)
    shutil.rmtree("plain/held_out")
    assert cli("resume", "run_dir=plain").status == 0

    manifest = finding.find("coded/held_out/0") / finding.MANIFEST
    stored = json.loads(manifest.read_text())
    stored["config"]["env"] |= {"name": None, "factory": "trap.py:make"}
    manifest.write_text(json.dumps(stored))
    assert "trust=true" in refused("resume", "run_dir=coded")

    shutil.rmtree("linked/held_out/0")
    Path("linked/held_out/0").symlink_to(Path("made/held_out/0").absolute())
    assert "leads out" in refused("resume", "run_dir=linked")


def test_the_middle_snapshot_is_half_way_in_return_and_not_in_steps():
    words = ["checkpoints.every_env_steps=192", "checkpoints.keep=9", "run_dir=run"]
    train_small(*AGREE, *words, steps=6 * 192)
    lines = [
        {"env_steps": 192 * (index + 1)} | {f"return/agent/{seat}": earned for seat in SEATS}
        for index, earned in enumerate([-4, -4, -3.5, -3, -1.2, 2])
    ]
    Path("run/metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    found = partners.snapshots("run", partners.TO_TRAIN_WITH, trust=False)
    assert [saved.env_steps for saved in found.values()] == [0, 5 * 192, 6 * 192]


@pytest.mark.parametrize("env", ["simple_spread", "tictactoe"])
def test_a_crowd_plays_as_its_members_would_alone(env):
    run_spec, _ = planned(f"env={env}", "model=mlp")
    (policy_spec,) = run_spec.policy_specs.values()
    spec, rng, players = run_spec.game.spec, np.random.default_rng(0), []
    for index in range(4):
        # Each has its own weights, and where there are any, its own statistics of what it sees.
        policy = new_policy(policy_spec, seed=index)
        for normalizer in policy.normalizers.values():
            seen = rng.normal(index, 1 + index, (64, *policy_spec.observation.shape))
            normalizer.update(torch.tensor(seen, dtype=torch.float32))
        own = {"own": Weights(policy_spec, arrays_of(policy))}
        players.append(Trained(str(index), own, greedy=True))
    crowd = in_crowds(spec, spec.agents[0], players)
    assert all(isinstance(one, CrowdMember) for one in crowd)

    def moves(seated):
        others = [Assignment(dict.fromkeys(spec.agents[1:], players[0]))]
        seating = [[Assignment({spec.agents[0]: one}) for one in seated], others]
        env = run_spec.game.batch(32, np.random.default_rng(1))
        stepper = GameStepper(env, seating, np.random.default_rng(2))
        stepper.start(np.arange(32))
        return [(stepper.step(), stepper.actions[0].tolist())[1] for _ in range(5)]

    assert moves(crowd) == moves(players) != moves(players[::-1])


def test_among_three_the_learner_takes_one_seat_and_one_partner_the_others():
    class Watch(marl.Callback):
        def on_start(self, run):
            pools.extend(run.algorithm.opponents)

    pools = []
    words = ["env=simple_spread", "env.kwargs.max_cycles=3", "stop.env_steps=192", "loggers=[]"]
    words += ["env.kwargs.continuous_actions=true"]
    words += ["competition=partners", "competition.population=2", "competition.held_out=0"]
    words += ["competition.latest=0.5", "competition.anchors.random=0.2"]
    marl.train([*SMALL, *words], callbacks=[Watch()])
    shares = {}
    for option in pools[0]:
        kinds = {type(who) for who in option.seats.values()}
        assert len({who.key for who in option.seats.values()}) <= 1
        key = (*option.seats, *kinds)
        shares[key] = shares.get(key, 0) + option.weight
    pairs = [("agent_1", "agent_2"), ("agent_0", "agent_2"), ("agent_0", "agent_1")]
    kinds = {Trained: 0.4 / 3, Scripted: 0.2 / 3}
    expected = {(*pair, kind): share for pair in pairs for kind, share in kinds.items()}
    assert shares == pytest.approx({(): 0.4} | expected)


def test_a_learner_that_leaves_a_partner_to_earn_the_teams_reward_stops_the_run():
    words = ["env.factory=games.team_games:Exit", "env.teams={a:[a_0,a_1]}", "env.reward=team_sum"]
    train_small(*words, "run_dir=known", steps=192)
    with pytest.raises(marl.UserError, match="a_0 has left"):
        train_small(
            *words, "competition=partners", "competition.runs=known", "competition.held_out=0"
        )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("env=rps", "is for one team"),
        ("env=simple", "needs two seats"),
        ("env=simple_spread algorithm=mat", "act alone"),
        ("env=simple_spread competition.runs=nowhere/*", "matches no run"),
        ("env=simple_spread competition.runs=trained:rps", "does not fit"),
        ("env=simple_spread competition.anchors.rok=0.5", "rock"),
        ("env=simple_spread competition.partner.env.twin=false", "only keys under"),
        ("env=simple_spread competition.partner.algorithm.lrr=1", "partner.algorithm.lr"),
    ],
)
def test_what_cannot_work_is_refused_before_any_partner_is_trained(refused, words, message):
    assert message in refused("train", "competition=partners", "run_dir=run", *words.split())
    assert not Path("run").exists()
