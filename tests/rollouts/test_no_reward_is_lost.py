"""Generated games in every interface: what reaches a learner, against what each game paid."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from games import generated_games
from games.generated_games import INTERFACES, PLAYED, draw_habits, env_settings
from games.habit_play import verdict
from in_process import sampler_for
from ray.rllib.env.env_context import EnvContext

from marl import UserError
from marl.algorithms.assembly import phase_steps
from marl.composition import compose
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.rllib.stock.env import StockEnv
from marl.rollouts.rollout import join
from marl.training.new_run import new_run

SEEDS = range(6)


@cache
def config_of(algorithm):
    # Spreading the phases plays moves that are not learned from.
    words = "algorithm.num_envs=3", "algorithm.spread_phases=false", "evaluation.episodes=0"
    return compose(["env.factory=tiny_games:Cue", f"algorithm={algorithm}", *words])


def planned(interface, seed, habits, algorithm="ippo", one_team=False, **sampling):
    env = EnvConfig(**env_settings(interface, seed, habits))
    if one_team:
        env = replace(env, teams={"all": generated_games.Rules(seed, ()).names}, reward="team_sum")
    config = config_of(algorithm)
    config = replace(config, env=env, algorithm=config.algorithm | sampling)
    return new_run(config, Game(env))


def play(run_spec, start, seed):
    """Two runners' rollouts of random lengths, as {(key, time, place): what is stored for it}."""
    PLAYED.clear()
    runners = [sampler_for(run_spec, start, 2 * seed + i, as_in_training=True) for i in range(2)]
    stored = {}
    for steps in np.random.default_rng(seed).integers(1, 9, 12):
        samples = [runner.sample(steps) for runner in runners]
        for name in run_spec.policy_specs:
            rollout = join([sample.rollouts[name] for sample in samples])
            seen = rollout.inputs["observation"][..., :3]
            after = rollout.following(seen, rollout.finals["observation"][:, :3])
            for cell in map(tuple, np.argwhere(rollout.acted)):
                move = tuple(seen[cell].astype(int).tolist())
                assert move not in stored, "a move is stored twice"
                fate = "truncated" if rollout.final[cell] >= 0 else int(after[cell][1])
                fate = "terminated" if rollout.terminated[cell] else fate
                stored[move] = rollout.actions[cell][0], rollout.rewards[cell], fate
    return stored


def settled_moves(episode, payers=lambda place: [place]):
    """From an episode's own account: each move, what `payers` got until its end, and its fate."""
    for time, place, action in episode.moves:
        turns = [(t - 1, t) for t, p, _ in episode.moves if p == place and t > time]
        turns += [(episode.time - 1, episode.time)] * bool(episode.acting[place])
        exits = [
            (t, "truncated" if cut else "terminated")
            for t, p, cut in episode.exits
            if p == place and t >= time
        ]
        if exits or turns:
            last, fate = min(exits + turns, key=lambda end: end[0])
            paid = (
                x for t, p, x, _ in episode.payments if p in payers(place) and time <= t <= last
            )
            yield (episode.key, time, place), (action, sum(paid), fate)


def unreached(episode):
    """The payments that follow a move of their agent, and fall outside all of its moves' spans."""
    for time, place, amount, _ in episode.payments:
        moved = max((t for t, p, _ in episode.moves if p == place and t <= time), default=None)
        if moved is not None and any(p == place and moved <= t < time for t, p, _ in episode.exits):
            yield amount


@pytest.mark.parametrize("interface", INTERFACES)
def test_each_reward_reaches_the_learner_once_for_its_move_or_the_game_is_refused(interface):
    outcomes = Counter()
    for seed in SEEDS:
        habits = draw_habits(interface, seed, without=["late_pay"] * (seed % 2))
        run_spec, start = planned(interface, seed, habits, ("ippo", "mappo", "iql")[seed % 3])
        try:
            stored = play(run_spec, start, seed)
        except UserError as error:
            assert "no move is left" in str(error)
            assert any(list(unreached(episode)) for episode in PLAYED)
            outcomes["refused"] += 1
        else:
            assert not any(list(unreached(episode)) for episode in PLAYED)
            assert stored == {k: v for episode in PLAYED for k, v in settled_moves(episode)}
            outcomes["learned"] += len(stored) > 100
    assert outcomes["learned"] >= 3 and outcomes["refused"] >= 1, outcomes


@pytest.mark.parametrize("interface", [one for one in INTERFACES if one != "aec"])
def test_a_teams_reward_holds_what_its_leavers_are_paid(interface):
    habits = {"leaves", "returns", "joins", "late_pay"} - generated_games.CANNOT[interface]
    run_spec, start = planned(interface, 1, sorted(habits), one_team=True)
    stored = play(run_spec, start, 1)
    assert any(list(unreached(episode)) for episode in PLAYED)
    assert stored == {k: v for one in PLAYED for k, v in settled_moves(one, lambda _: range(9))}


def test_copies_that_restart_to_spread_their_phases_forget_who_had_left():
    run_spec, start = planned(
        "arrays", 0, ["leaves", "waits"], num_envs=32, batch_env_steps=32, spread_phases=True
    )
    assert phase_steps(run_spec) > 4
    assert sampler_for(run_spec, start, as_in_training=True).sample(5).env_steps == 160


@pytest.mark.parametrize("interface", INTERFACES)
def test_late_pay_is_refused_before_training_unless_a_team_takes_it(interface):
    settings = env_settings(interface, 1, ["leaves", "late_pay"])
    make = generated_games.Arrays if interface == "arrays" else generated_games.make
    teams = {"all": generated_games.Rules(1, ()).names}
    assert "no move is left" in verdict(make, kwargs=settings["kwargs"])[0]
    assert verdict(make, kwargs=settings["kwargs"], teams=teams, reward="team_sum")[0] is None


def waiting_unseen(algorithm, one_team=False):
    """A run of an RLlib env whose agents begin to wait only after random play has looked at it."""
    run_spec, start = planned("rllib", 1, [], algorithm, one_team)
    assert not run_spec.game.spec.turn_based
    run_spec.game.config.kwargs["habits"] = ["waits"]
    return run_spec, start


@pytest.mark.parametrize("algorithm", ["ippo", "mappo"])
def test_any_agent_of_an_rllib_env_may_begin_to_wait(algorithm):
    stored = play(*waiting_unseen(algorithm), 1)
    assert any(isinstance(fate, int) and fate > move[1] + 1 for move, (*_, fate) in stored.items())
    assert stored == {k: v for episode in PLAYED for k, v in settled_moves(episode)}


def test_a_run_that_needs_moves_made_together_stops_when_an_agent_waits():
    with pytest.raises(UserError, match="sits out a step"):
        play(*waiting_unseen("vdn", one_team=True), 1)


@pytest.mark.parametrize(
    ("habits", "cause"),
    [(["waits"], "sits out a step"), (["leaves", "late_pay"], "no move is left")],
)
def test_rllibs_own_algorithms_stop_where_they_would_lose_a_reward(habits, cause):
    run_spec, _ = waiting_unseen("rllib_ppo")
    run_spec.game.config.kwargs["habits"] = habits
    with pytest.raises(UserError, match=cause):
        shown_to_rllib(run_spec)


@pytest.mark.parametrize("interface", [one for one in INTERFACES if one != "aec"])
def test_rllibs_own_algorithms_are_shown_each_moves_reward(interface):
    habits = {"joins", "leaves", "returns", "truncation"} - generated_games.CANNOT[interface]
    run_spec, _ = planned(interface, 1, sorted(habits), "rllib_ppo")
    shown = shown_to_rllib(run_spec)
    assert shown == {
        move: (reward, fate == "terminated")
        for episode in PLAYED
        for move, (_, reward, fate) in settled_moves(episode)
    }


def shown_to_rllib(run_spec):
    """{move: (its reward, whether it was terminated)}, over 100 steps of RLlib's view of a game."""
    env, shown = StockEnv(EnvContext({"run_spec": run_spec}, worker_index=0)), {}
    env.open([], [], np.random.default_rng(0))
    PLAYED.clear()
    seen, _ = env.reset()
    for _ in range(100):
        moves = {seat: tuple(seen[seat][:3].astype(int).tolist()) for seat in env.agents}
        seen, rewards, ends, cuts, _ = env.step(dict.fromkeys(moves, 1))
        shown |= {move: (rewards[seat], seat in ends) for seat, move in moves.items()}
        if ends["__all__"] or cuts["__all__"]:
            seen, _ = env.reset()
    return shown
