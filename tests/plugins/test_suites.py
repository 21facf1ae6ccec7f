"""Every suite is trained briefly, evaluated and filmed, and the batched ones keep their rules."""

import builtins
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import marl
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.envs.probe import random_actions

pytestmark = pytest.mark.slow
SIZE = 4
SMALL = [
    f"algorithm.num_envs={SIZE}",
    "algorithm.batch_env_steps=64",
    "stop.env_steps=128",
    "evaluation.episodes=0",
    "resources.runners=0",
    "resources.threads=1",
]


@pytest.fixture(autouse=True)
def quick_compiles(monkeypatch):
    """JAX reads this as it is imported."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")


def started(suite, task, size=SIZE, **kwargs):
    rng = np.random.default_rng(0)
    batch = Game(EnvConfig(name=suite, kwargs={"task": task, **kwargs})).batch(size, rng)
    batch.reset(np.arange(size))
    return batch, rng


@pytest.mark.parametrize(
    ("words", "metric"),
    [
        ("experiment=lbf_mappo env.kwargs.max_steps=8", "team_return"),
        ("experiment=lbf_qmix env.kwargs.max_steps=8 algorithm.warmup_env_steps=64", "team_return"),
        ("experiment=rware_mappo env.kwargs.max_steps=8", "team_return"),
        ("experiment=smax_mappo env.kwargs.max_steps=30", "win_rate"),
        ("experiment=overcooked_ippo env.kwargs.max_steps=20", None),
        ("experiment=vmas_mappo env.kwargs.max_steps=8", None),
        ("experiment=mamujoco_happo env.kwargs.max_episode_steps=8", None),
        ("env=magent algorithm=mappo env.kwargs={map_size:12,max_cycles:8}", "survivors/red"),
    ],
    ids=lambda value: str(value).split()[0],
)
def test_it_trains_and_is_evaluated_and_filmed_with_no_display(words, metric, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    run = marl.train([*words.split(), *SMALL])
    result = marl.evaluate([f"checkpoint={run.path}", f"episodes={SIZE}", "video=clip.gif"])
    assert run.env_steps == 128
    assert np.isfinite([agent["returns"] for agent in result["agents"].values()]).all()
    assert metric is None or np.isfinite(result["metrics"][metric]["mean"])
    with Image.open("clip.gif") as clip:
        assert clip.n_frames > 1 and np.asarray(clip.convert("RGB")).std() > 5


def test_smax_keeps_fallen_allies_and_tells_a_loss_from_the_time_limit():
    batch, _ = started("jaxmarl", "smax_3m", size=32, max_steps=30)
    assert batch.spec.masked and batch.spec.teams == {"ally": ("ally_0", "ally_1", "ally_2")}
    rows, east, west, stop = np.arange(32), 1, 3, 4
    returns, fates, fallen = np.zeros(32), {}, False
    while len(fates) < 32:
        # The first copy's allies run into a wall. The others shoot the first enemy in range.
        shots = [legal[:, 5:] for legal in batch.legal]
        actions = [np.where(one.any(1), 5 + one.argmax(1), east) for one in shots]
        actions = [np.where(rows > 0, one, west) for one in actions]
        batch.step(
            [np.where(m[rows, a], a, stop) for a, m in zip(actions, batch.legal, strict=True)]
        )
        returns += batch.rewards[:, 0]
        only_stops = batch.legal[0].sum(1) == 1
        fallen |= (only_stops & batch.acting[:, 0]).any()
        # The state gives ten numbers for each unit, and its health first.
        health = batch.state()[:, :60:10]
        for row in np.flatnonzero(batch.done).tolist():
            allies, enemies = (health[row].reshape(2, 3) > 0).any(axis=1)
            won = batch.metrics(np.array([row]))["win_rate"][0]
            if fates.setdefault(row, None) is None:
                fates[row] = bool(won)
                # The package pays 1 for the enemy's whole health, and 1 more for a win.
                assert won == (allies and not enemies) == np.isclose(returns[row], 2)
                assert batch.truncated[row].all() == (allies and enemies)
                assert batch.terminated[row].all() != (allies and enemies)
    assert fallen and not fates[0] and any(fates.values())


def test_a_jaxmarl_batch_is_the_package_s_game_and_keeps_the_last_observation():
    from marl_plugins.jaxmarl import batch as batching
    from marl_plugins.jaxmarl import tasks

    batch = batching.JaxBatch(SIZE, np.random.default_rng(1), tasks.family("MPE_simple_v3", {}))
    env, rng = tasks.family("MPE_simple_v3", {}).env, np.random.default_rng(0)
    batch.reset(np.arange(SIZE))
    key = np.random.default_rng(1).integers(2**32, size=(2, 2), dtype=np.uint32)[1]
    seen, state = env.reset(key)
    while not batch.done[1]:
        batch.reset(np.array([0, 2]))
        actions = random_actions(batch, rng)
        batch.step(actions)
        seen, state, rewards, dones, _ = env.step_env(key, state, {"agent_0": actions[0][1]})
        assert np.allclose(batch.observations[0][1], seen["agent_0"], atol=1e-5)
        assert np.isclose(batch.rewards[1, 0], rewards["agent_0"], atol=1e-5)
        assert batch.done[1] == dones["__all__"]
    assert batch.truncated[:, 0].tolist() == [False, True, False, True]


def test_a_cook_s_keys_make_the_package_s_moves():
    from jaxmarl.environments.overcooked.overcooked import OvercookedActions
    from jaxmarl.environments.overcooked_v2.common import OvercookedActionsEnum

    for task, moves in ("overcooked", OvercookedActions), ("overcooked_v2", OvercookedActionsEnum):
        plugin = Game(EnvConfig(name="jaxmarl", kwargs={"task": f"{task}_cramped_room"})).plugin
        arrows = {(name,): moves[name] for name in ("up", "down", "left", "right")}
        assert plugin.keys() == arrows | {(): moves.stay, ("space",): moves.interact}
        assert list(plugin.action_names()) == [moves(action).name for action in range(6)]


def test_overcooked_shapes_only_what_is_learned_from_and_only_when_told():
    batch, _ = started("jaxmarl", "overcooked_cramped_room", max_steps=20)
    up, right, left, stay, interact = 0, 2, 3, 4, 5
    for weight in 0.0, 0.5:
        batch.call("set_shaping", weight)
        batch.reset(np.arange(SIZE))
        # The cook on the left takes an onion and puts it in the pot, for which the package gives 3.
        cook = [left, interact, right, up, interact]
        on_left = batch.observations[0][:, 1, 1, 0] == 1
        for action in cook:
            batch.step([np.where(on_left, action, stay), np.where(on_left, stay, action)])
        assert not batch.rewards.any()
        assert batch.training_rewards.sum(axis=1).tolist() == [3 * weight] * SIZE
    for _ in range(15):
        assert not batch.done.any()
        batch.step([np.full(SIZE, stay)] * 2)
    assert batch.truncated.all() and not batch.terminated.any()


def test_the_shipped_cook_serves_soup_even_beside_a_random_partner():
    for seat in ("agent_0", "agent_1"):
        words = [f"players.{seat}=random", "episodes=16", "reference=false"]
        assert marl.evaluate("trained:overcooked", words)["teams"]["agent"]["mean"] > 90


def test_a_vmas_reset_leaves_the_other_copies_alone_and_the_time_limit_truncates():
    import vmas

    batch, rng = started("vmas", "balance", max_steps=3)
    batch.rng, seed = np.random.default_rng(1), int(np.random.default_rng(1).integers(2**32))
    batch.reset(np.arange(SIZE))
    env = vmas.make_env("balance", SIZE)
    env.reset(seed=seed)
    for step in range(3):
        if step == 1:
            batch.reset(np.array([0, 2]))
        actions = random_actions(batch, rng)
        batch.step(actions)
        seen, rewards, *_ = env.step([one.copy() for one in actions])
        assert np.allclose(batch.observations[1][1::2], seen[1][1::2], atol=1e-5)
        assert np.allclose(batch.rewards[1::2, 1], rewards[1][1::2], atol=1e-4)
    assert batch.truncated.all(axis=1).tolist() == [False, True, False, True]
    assert not batch.terminated.any()


@pytest.mark.parametrize("task", ["ball_trajectory", "buzz_wire", "het_mass", "football"])
def test_a_vmas_copy_plays_the_same_whatever_happens_in_the_others(task, monkeypatch):
    import torch

    # Football's scripted players draw as many numbers as there are copies that need them.
    monkeypatch.setattr(
        torch, "randn", lambda *shape, **_: torch.full(np.ravel(shape).tolist(), 0.3)
    )
    (calm, rng), (disturbed, _) = started("vmas", task), started("vmas", task)
    for step in range(5):
        if step == 2:
            disturbed.reset(np.array([0, 2]))
        actions = random_actions(calm, rng)
        for batch in calm, disturbed:
            batch.step(actions)
        assert np.allclose(calm.observations[0][1::2], disturbed.observations[0][1::2], atol=1e-6)
        assert np.allclose(calm.rewards[1::2], disturbed.rewards[1::2], atol=1e-6)


def test_each_vmas_copy_has_a_goal_of_its_own_that_it_is_shown_and_paid_for():
    batch, rng = started("vmas", "simple_speaker_listener", size=90)
    rows = np.arange(90)
    # The speaker sees the goal's colour, and landmark 0 is red, 1 green and 2 blue.
    first = batch.observations[0].argmax(axis=1)
    batch.reset(rows[:45])
    batch.step(random_actions(batch, rng))
    goals = batch.observations[0].argmax(axis=1)
    assert np.bincount(first, minlength=3).min() > 15
    assert (goals == first)[45:].all() and (goals != first)[:45].sum() > 15
    to_goal = batch.observations[1][:, 2:8].reshape(90, 3, 2)[rows, goals]
    assert np.allclose(batch.rewards[:, 0], -2 * np.linalg.norm(to_goal, axis=1), atol=1e-5)


@pytest.mark.parametrize("task", ["simple_adversary", "simple_push", "simple_reference", "passage"])
def test_a_vmas_batch_draws_nothing_once_for_all_its_copies(task):
    batch, _ = started("vmas", task, size=16)
    seen = batch.observations[-1]
    if task == "passage":
        drawn = (seen[:, 0] + seen[:, 6]).round(2)  # Where the gap is.
    elif task == "simple_adversary":
        drawn = (seen[:, :2] == seen[:, 2:4]).all(axis=1)  # The goal is the first landmark.
    else:
        drawn = seen[:, 4:7] if task == "simple_push" else seen[:, 8:11]  # The goal's colour.
    assert len(np.unique(drawn, axis=0)) > 1


def test_jaxmarl_s_games_are_those_of_its_baselines_unless_told_otherwise():
    from marl_plugins.jaxmarl import tasks

    smax = tasks.family("smax_3m", {}).env
    assert smax.see_enemy_actions and smax.walls_cause_death and smax.attack_mode == "closest"
    task = "overcooked_v2_grounded_coord_simple"
    kitchen = tasks.family(task, {}).env
    assert kitchen.observation_space("agent_0").shape[:2] == (5, 5)
    assert kitchen.negative_rewards and kitchen.sample_recipe_on_delivery
    assert kitchen.random_agent_positions
    assert tasks.family(task, {"agent_view_size": None}).env.agent_view_size is None


def test_the_coin_game_s_end_is_not_valued_by_the_next_game_s_start():
    batch, rng = started("jaxmarl", "coin_game", num_inner_steps=2, num_outer_steps=2)
    for _ in range(4):
        assert not batch.done.any()
        batch.step(random_actions(batch, rng))
    assert batch.terminated.all() and not batch.truncated.any()
    assert sys.modules["jax"].config.jax_platforms == "cpu", "JAX may take the learner's GPU"


def test_a_smax_duel_is_won_by_the_side_that_outlives_the_other():
    from marl_plugins.jaxmarl import tasks

    family = tasks.family("smax_duel_3m", {})
    assert Game(EnvConfig(name="jaxmarl", kwargs={"task": "smax_duel_3m"})).plugin.has_winner
    for alive, expected in ("010000", (1, 0)), ("000011", (0, 1)), ("111001", (0, 0)):
        scores = family.metrics(SimpleNamespace(unit_alive=np.array(list(alive)) == "1"))
        assert len(scores) == 6 and (scores["score/ally_2"], scores["score/enemy_0"]) == expected


def test_in_magent_s_first_step_each_side_plays_its_own_actions():
    game = Game(EnvConfig(name="magent", kwargs={"task": "battle", "map_size": 16}))
    env, stay, attack = game.make(), 6, 13
    env.reset(seed=0)
    rewards = env.step({a: stay if a.startswith("red") else attack for a in env.agents})[1]
    # A step costs 0.005, and an attack 0.1 more.
    assert (rewards["red_0"], rewards["blue_0"]) == pytest.approx((-0.005, -0.105))


def test_a_robot_s_parts_of_the_reward_add_up_to_its_return():
    words = ["env=mamujoco", "env.kwargs.max_episode_steps=5", "episodes=2"]
    result = marl.evaluate(words)
    parts = sum(result["metrics"][name]["mean"] for name in ("reward_forward", "reward_ctrl"))
    assert parts == pytest.approx(np.mean(result["agents"]["agent_0"]["returns"]), abs=1e-4)


@pytest.mark.parametrize("task", ["ManySegmentAnt_2x3", "ManySegmentSwimmer_3x2"])
def test_a_robot_of_many_segments_writes_no_file_that_processes_share(task, monkeypatch):
    written, real = [], builtins.open

    def watched(file, mode="r", *args, **kwargs):
        written.extend([str(file)] * ("w" in mode))
        return real(file, mode, *args, **kwargs)

    monkeypatch.setattr(builtins, "open", watched)
    batch, rng = started("mamujoco", task, size=2, agent_obsk=0, max_episode_steps=1)
    batch.step(random_actions(batch, rng))
    assert batch.truncated.all() and len(set(written)) == len(written) > 1


@pytest.mark.parametrize(
    ("suite", "task", "teams"),
    [
        ("jaxmarl", "MPE_simple_crypto_v3", {"agent": 2, "adversary": 1}),
        ("jaxmarl", "MPE_simple_facmac_v1", {"adversary": 3}),
        ("jaxmarl", "coin_game", {"agent_0": 1, "agent_1": 1}),
        ("vmas", "simple_speaker_listener", {"agent": 2}),
        ("vmas", "simple_tag", {"adversary": 3, "agent": 1}),
        ("mamujoco", "humanoid_9|8", {"agent": 2}),
        ("magent", "combined_arms", {"red": 81, "blue": 81}),
    ],
)
def test_teams_are_the_game_s_sides(suite, task, teams):
    spec = Game(EnvConfig(name=suite, kwargs={"task": task})).spec
    assert {name: len(agents) for name, agents in spec.teams.items()} == teams


def test_magent_s_state_maps_every_agent():
    batch, _ = started("magent", "battle", size=1, map_size=30)
    red, blue = 4 * batch.state().reshape(2, 15, 15)
    assert red.sum() == len(batch.spec.teams["red"]) and blue.sum() == len(batch.spec.teams["blue"])
    assert not red[8:].any() and not blue[:8].any()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("env=jaxmarl env.kwargs.task=smax_3n", "smax_3m"),
        ("env=jaxmarl env.kwargs.task=ant_4x2", "env=mamujoco"),
        ("env=jaxmarl env.kwargs={task:MPE_simple_v3,max_step:3}", "max_steps"),
        ("env=open_spiel env.kwargs.task=dark_hex_ir", "imperfect recall"),
        ("env=open_spiel env.kwargs.task=misere(game=dark_hex_ir())", "imperfect recall"),
        ("env=open_spiel env.kwargs.task=python_dynamic_routing", "empty tensor"),
        ("env=open_spiel env.kwargs.task=python_hangman", "empty tensor"),
        ("env=vmas env.kwargs.task=balanse", "balance"),
        ("env=vmas env.kwargs.n_agent=3", "n_agent"),
        ("env=mamujoco env.kwargs.task=HalfCheetah_3x2", "HalfCheetah_2x3"),
        ("env=magent env.kwargs.task=batle", "battle"),
        ("env=magent env.kwargs.map_size=100000", "at most 200"),
    ],
)
def test_bad_tasks_and_arguments_are_refused(words, cause, refused):
    assert cause in refused("evaluate", *words.split())


@pytest.mark.parametrize(
    ("suite", "package"),
    [
        ("lbf", "lbforaging"),
        ("rware", "rware"),
        ("vmas", "vmas"),
        ("jaxmarl", "jaxmarl"),
        ("mamujoco", "gymnasium_robotics"),
        ("magent", "magent2"),
    ],
)
def test_without_its_extra_a_suite_gives_the_install_command(suite, package, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    error = refused("evaluate", f"env={suite}")
    assert "pip install" in error and f"[{suite}]" in error
