import shutil

import numpy as np
import pytest
from in_process import planned, returns, train_small

import marl
from marl.checkpoints import finding, reading, run_folder
from marl.checkpoints.checkpoint import load
from marl.checkpoints.format import Population
from marl.rollouts.episodes import Episodes
from marl.training.league import League

pytestmark = pytest.mark.filterwarnings("ignore:All .* episodes had identical")
RPS = ("env=rps", "env.kwargs.max_cycles=1")


def contents(run):
    return reading.read(finding.find(run.path), trust=False)


def test_a_frozen_pool_is_drawn_by_weight_and_answered_with_the_best_reply():
    run = train_small(*RPS, "players.player_1=[{who:rock,weight:3},scissors]", steps=6000)
    assert list(contents(run).policies["player"].policy_spec.agents) == ["player_0"]
    assert returns(run, "players.player_1=rock")["player_0"] > 0.9
    # The checkpoint keeps its opponents: paper wins three games in four, and loses the other.
    assert returns(run, "episodes=4000", "reference=false")["player_0"] == pytest.approx(
        0.5, abs=0.06
    )


def test_a_policy_whose_seat_is_taken_moves_to_the_frozen_seat_of_its_group():
    run = train_small(*RPS, "players.player_1=rock")
    assert returns(run, "players.player_0=rock")["player_1"] > 0.9
    run = train_small("env=simple_adversary", "players.adversary=random", steps=200)
    with pytest.warns(UserWarning, match="only its frozen players are left"):
        returns(run, "players.agent=random", "episodes=2")


def test_a_frozen_checkpoint_is_kept_unchanged_inside_the_run_that_faced_it():
    paper = train_small(*RPS, "players.player_0=rock", "algorithm=mappo")
    weights = contents(paper).policies["player"].arrays
    run = train_small(*RPS, f"players.player_1={paper.path}")
    shutil.rmtree(paper.path)
    ((kept,),) = contents(run).record.frozen
    np.testing.assert_equal(kept.seats["player_1"].policies["player"].arrays, weights)
    assert returns(run)["player_0"] > 0.9


@pytest.mark.parametrize(
    ("name", "env"),
    [
        ("self_play", "rps"),
        ("league", "simple_adversary"),
        ("psro", "rps"),
        ("psro", "simple_adversary"),
    ],
)
@pytest.mark.slow
def test_a_population_is_bounded_saved_resumed_and_played_as_a_mixture(cli, name, env):
    words = [f"competition={name}", "competition.population=3", "competition.every_env_steps=400"]
    words += ["competition.episodes=16"] if name == "psro" else []
    run = train_small(f"env={env}", "env.kwargs.max_cycles=5", *words, steps=1900)
    before = contents(run).record.population.snapshots
    assert len(before) == 3 and set(contents(run).members) == set(before)
    assert cli("resume", f"run_dir={run.path}", "stop.env_steps=2100").status == 0
    after = contents(run).record.population
    assert len(after.snapshots) == 3 and len(set(after.snapshots) & set(before)) == 2
    assert all(sum(weights) == pytest.approx(1) for weights in after.mixture.values())
    assert run_folder.read_metrics(run.path)[-1]["competition/population"] == 3
    result = marl.evaluate([f"checkpoint={run.path}", "mixture=true", "episodes=8"])
    assert all("mixture" in who or "snapshot" in who for who in result["players"].values())


def test_a_league_meets_the_snapshots_that_beat_it_and_drops_those_that_do_not():
    run_spec, start = planned(*RPS, "competition=league", "competition.population=3")
    league = League(run_spec, Population(), {}, [])
    for step in range(3):
        league.add(start.policies, step)
    # The first team draws with snapshot 0, beats 1 and loses to 2.
    against = {option.tag: option for option in league.opponents() if "player_1" in option.seats}
    tags, results = np.repeat(list(against), 2000), np.repeat([0.0, 1, -1], 2000)
    figures = league.observe(Episodes(np.stack([results, -results], 1), tags, tags, {}))
    assert figures["competition/win_rate"] == 0.5
    draws, wins, losses = (option.weight for option in league.opponents() if option.tag in against)
    assert losses > 3 * draws > 30 * wins
    league.add(start.policies, 3)
    assert league.population().snapshots == ["snapshot_0", "snapshot_2", "snapshot_3"]


def test_anchors_take_their_share_of_episodes_from_each_side():
    words = ["competition=self_play", "competition.anchors={rock:0.1,paper:0.3}"]
    run_spec, start = planned(*RPS, *words)
    league = League(run_spec, Population(), {}, [])
    league.add(start.policies, 0)
    shares = {
        tuple((agent, who.key) for agent, who in option.seats.items()): option.weight
        for option in league.opponents()
    }
    each_side = {"rock": 0.05, "paper": 0.15, "snapshot_0": 0.15}
    seats = {((f"player_{n}", who),): share for who, share in each_side.items() for n in (0, 1)}
    assert shares == pytest.approx({(): 0.3} | seats)


def test_both_seats_learn_to_beat_an_anchor(refused):
    run = train_small(*RPS, "competition=league", "competition.anchors.rock=1", "sharing=none")
    assert returns(run, "players.player_1=rock")["player_0"] > 0.9
    assert returns(run, "players.player_0=rock")["player_1"] > 0.9
    command = ("train", *RPS, "competition=league")
    assert "add up to 1.2" in refused(*command, "competition.anchors={rock:0.6,paper:0.6}")
    assert "rock" in refused(*command, "competition.anchors.rok=0.5")


def test_psro_finds_the_equilibrium_of_the_biased_game():
    run = marl.train(["experiment=psro_biased", "resources.threads=1"])
    saved, table = load(run.path, False), np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])
    env = saved.game.batch(1, np.random.default_rng(0))
    env.reset(np.arange(1))
    for index, payoffs in enumerate((table, -table.T)):
        seat = marl.Seat(env.spec, env.spec.agents[index], 1, env.rng)
        turn = marl.Turn(np.arange(1), env.observations[index], np.zeros(1), env.legal[index])
        strategy = sum(
            option.weight * option.seats[seat.agent].sit(seat).probabilities(turn)[0]
            for option in saved.pool([seat.agent], greedy=False)
        )
        assert -(strategy @ payoffs).min() <= 0.03
    last = saved.contents.members[saved.contents.record.population.snapshots[-1]]
    for name, weights in saved.contents.policies.items():
        np.testing.assert_equal(weights.arrays, last[name].arrays)


def test_a_warm_start_begins_from_the_checkpoint(refused):
    source = train_small("env=simple_adversary", steps=200)
    _, start = planned("env=simple_adversary", f"warm_start={source.path}")
    np.testing.assert_equal(
        start.policies["agent"].arrays, contents(source).policies["agent"].arrays
    )
    with pytest.warns(UserWarning, match="only its actor"):
        planned("env=simple_adversary", "algorithm=mappo", f"warm_start={source.path}")
    command = ("train", "env=simple_adversary", f"warm_start={source.path}")
    assert "other spaces" in refused(*command, "env.kwargs.N=3")
    assert "another network" in refused(*command, "model.hidden=[8]")
    assert "another network" in refused(*command, "model.activation=tanh")


def test_competition_needs_rivals(refused):
    assert "two learning teams" in refused("train", "env=simple_spread", "competition=league")
    assert "nobody would learn" in refused("train", "env=rps", "players.player=rock")
