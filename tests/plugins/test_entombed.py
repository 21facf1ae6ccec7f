from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

import marl
from marl.checkpoints.finding import read_manifest
from marl.composition import compose
from marl_plugins.atari import entombed_cooperative
from marl_plugins.atari.entombed_maze import Scene, cell_of, offset_in_cell
from marl_plugins.atari.entombed_shaping import DEATH, shaped
from marl_plugins.atari.entombed_window import PLAYER_SHADES, WINDOWS, windows
from marl_plugins.atari.settings import EntombedPreprocessing

NOOP, FIRE, UP, RIGHT, LEFT, DOWN = range(6)
OPTIONS = {"view": "maze", "reduced_actions": True, "shaping": True}
SHIPPED = "trained:entombed_cooperative"


def make(**preprocessing):
    preprocessing = EntombedPreprocessing(**preprocessing)
    return entombed_cooperative.make(preprocessing, render_mode="rgb_array")


def scene_of(env):
    return Scene(env.ale.getRAM().tobytes())


def follow_route(scene, player):
    x, y = scene.players[player]
    (row, column), (right, down) = cell_of(x, y), offset_in_cell(x, y)
    next_row, next_column = scene.maze.next_cell(row, column)
    if scene.in_wall[player] or scene.heights[player] > 110:
        return NOOP
    if next_row != row:
        along = DOWN if next_row > row else UP
        return along if abs(right) <= 1.5 else LEFT if right > 0 else RIGHT
    along = RIGHT if next_column > column else LEFT
    return along if abs(down) <= 3.5 else UP if down > 0 else DOWN


@cache
def recording():
    """Each step of a scripted game: its scene, its screen and both kinds of reward."""
    env, steps = make(**OPTIONS), []
    env.reset(seed=0)
    while env.agents and len(steps) < 900:
        actions = {one: follow_route(scene_of(env), i) for i, one in enumerate(env.agents)}
        observations, rewards, _, _, infos = env.step(actions)
        assert all(env.observation_space(one).contains(observations[one]) for one in actions)
        training = infos["first_0"]["training_reward"]
        steps.append((scene_of(env), env.render(), rewards["first_0"], training))
    return steps


def line_of(scene, y):
    """On the screen a row is 16 lines high, and the maze begins at line 15."""
    return round(scene.scroll - 1 + y * 16 / 15)


def test_walls_from_memory_are_the_walls_on_the_screen():
    compared = 0
    for scene, screen, *_ in recording()[::7]:
        if not scene.paused and 2 < scene.scroll < 15:
            lines = [line_of(scene, 15 * row + 7) for row in range(1, 11)]
            drawn = (screen[lines] == screen[100, 0]).all(axis=2)[:, 16:144].reshape(10, 16, 8)
            # A sprite hides part of a cell at most, but a power-up has the walls' colour.
            wrong = (drawn.any(axis=2) != scene.maze.walls[1:11]).any(axis=1)
            for row in np.flatnonzero(wrong) + 1:
                assert scene.power_up and row == cell_of(*scene.power_up)[0]
            compared += drawn.any()
    assert compared > 50


@pytest.mark.parametrize("thing", ["zombie", "power_up"])
def test_things_from_memory_are_drawn_where_they_are_said_to_be(thing):
    found = []
    for scene, screen, *_ in recording():
        where = getattr(scene, thing)
        if where and not scene.paused and 30 < where[1] < 150:
            row, column = cell_of(*where)
            if not scene.maze.walls[row][column]:
                line, x = line_of(scene, where[1]), round(where[0]) + 16
                found.append(screen[line - 1 : line + 2, x - 1 : x + 1].any())
    assert len(found) > 30 and np.mean(found) > 0.9


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.binary(min_size=128, max_size=128))
def test_routes_are_the_shortest_paths_of_the_whole_maze(ram):
    maze = Scene(ram).maze
    cells = [(row, column) for row in range(12) for column in range(16)]
    costs = np.zeros((len(cells), len(cells)))
    for start, (row, column) in enumerate(cells):
        for end, (r, c) in enumerate(cells):
            if abs(r - row) + abs(c - column) == 1:
                off_the_top = 1600 * (r < row and r < 2)
                costs[start, end] = (8 if r == row else 15) + 400 * maze.walls[r][c] + off_the_top
    expected = shortest_path(costs)[:, -16:].min(axis=1)
    assert np.array_equal(np.ravel(maze.distances), expected)


def test_shaping_pays_for_going_down_the_maze():
    steps = recording()
    first_life = next(i for i, (scene, *_) in enumerate(steps) if scene.paused)
    assert sum(training - raw for *_, raw, training in steps[:first_life]) > 1


def test_the_game_pays_for_dying_and_shaping_charges_for_it():
    env = make(**OPTIONS)
    env.reset(seed=0)
    raw, training = [], []
    while env.agents:
        _, rewards, _, _, infos = env.step(dict.fromkeys(env.agents, NOOP))
        raw.append(rewards["first_0"])
        training.append([info["training_reward"] for info in infos.values()])
    assert sum(raw) == 2
    assert np.equal(training, DEATH).sum() >= 3 and np.max(training) < 0.1
    assert entombed_cooperative.metrics(env) == {"frames": pytest.approx(4 * len(raw), abs=3)}


def test_a_wasted_make_break_is_charged_to_the_player_who_fired():
    env = make(**OPTIONS)
    env.reset(seed=0)
    training = np.zeros(2)
    for first in [DOWN] * 2 + [FIRE] * 4:
        infos = env.step({"first_0": first, "second_0": NOOP})[4]
        training += [info["training_reward"] for info in infos.values()]
    assert list(scene_of(env).make_breaks) == [0, 1]
    assert training[0] < -0.3 < training[1]


def test_walking_to_a_power_up_pays_what_walking_away_costs():
    def in_an_open_maze(x):
        scene = Scene(bytes(128))
        scene.players, scene.zombie, scene.power_up = [(x, 157.5)] * 2, None, (60, 157.5)
        return scene

    far, near = in_an_open_maze(28), in_an_open_maze(44)
    assert shaped(far, near, 0, 0) == pytest.approx(2 * 0.15) == -shaped(near, far, 0, 0)


def test_the_options_are_off_by_default_and_do_not_change_the_game():
    plain, changed = make(), make(**OPTIONS)
    assert (plain.action_space("first_0").n, changed.action_space("first_0").n) == (18, 6)
    assert plain.observation_space("first_0").shape == (84, 84, 6)
    plain.reset(seed=4), changed.reset(seed=4)
    for pair in np.random.default_rng(0).integers(6, size=(150, 2)):
        actions = dict(zip(plain.agents, pair, strict=True))
        _, rewards, _, _, infos = plain.step(actions)
        assert changed.step(actions)[1] == rewards
        assert infos["first_0"]["training_reward"] == rewards["first_0"]
    assert np.array_equal(plain.ale.getRAM(), changed.ale.getRAM())


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(14, 180), st.integers(16, 136))
def test_a_window_is_the_average_of_the_pixels_around_the_sprite(seed, y, x):
    screen = np.random.default_rng(seed).integers(2, size=(210, 160), dtype=np.uint8) * 148
    screen[:, :16] = 148
    screen[y : y + 10, x : x + 6] = PLAYER_SHADES[1]
    planes = windows(screen[..., None], 20, 20)
    assert not planes[..., :4].any(), "the first player is not on the screen"
    walls = np.pad(screen[14:190] == 148, 100, constant_values=True)
    y, x = y - 14 + 5 + 100, x + 3 + 100
    for plane, ((top, bottom), (left, right)) in zip((4, 6), WINDOWS, strict=True):
        crop = walls[y + top : y + bottom, x + left : x + right]
        means = crop.reshape(20, len(crop) // 20, 20, -1).mean(axis=(1, 3))
        assert planes[..., plane] == pytest.approx(255 * means, abs=0.51)


def test_each_player_gets_its_own_windows_and_a_teacher_gets_the_maze_view():
    options = {"height": 20, "width": 20, "frame_stack": 2, "max_frames": 1, "frame_skip": 5}
    env, maze = make(view="window", **options), make(view="maze", **options)
    env.reset(seed=1), maze.reset(seed=1)
    actions, crops = {"first_0": DOWN, "second_0": LEFT}, []
    for _ in range(20):
        seen, expected = env.step(actions)[0], maze.step(actions)[0]
        crops.append(windows(env.ale.getScreenGrayscale(), 20, 20))
    for agent, own in zip(env.agents, np.split(np.array(crops[-2:]), 2, axis=3), strict=True):
        assert own.any() and np.array_equal(seen[agent][..., :8], np.concatenate(own, axis=2))
        assert np.array_equal(env.teacher_observation(agent), expected[agent])


def test_the_keys_work_with_the_reduced_actions():
    keys = entombed_cooperative.keys()
    assert set(keys.values()) == set(range(6))
    assert (keys[()], keys["down",], keys["down", "space"]) == (NOOP, DOWN, FIRE)


def test_the_shipped_policy_has_the_recipes_settings_and_steps():
    recipe = compose(["experiment=entombed_cooperative"])
    shipped = marl.load(SHIPPED)
    # As it was written, without the settings that came later than the policy.
    config = read_manifest(shipped.path)["config"]
    assert config["algorithm"].items() <= recipe.algorithm.items()
    assert config["env"]["preprocessing"].items() <= recipe.env.preprocessing.items()
    assert shipped.env_steps == recipe.stop.env_steps


@pytest.mark.slow
def test_the_shipped_policy_clearly_beats_random_play():
    trained, random = (
        marl.evaluate([f"checkpoint={SHIPPED}", "episodes=4", *players])
        for players in ([], ["players.player=random"])
    )
    assert trained["teams"]["player"]["mean"] > 2 * random["teams"]["player"]["mean"]
    assert trained["metrics"]["frames"]["mean"] > 3 * random["metrics"]["frames"]["mean"]


@pytest.mark.slow
def test_the_policy_from_pixels_survives_only_while_it_sees_the_screen():
    live, frozen = (
        marl.evaluate(["checkpoint=trained:entombed_pixels", "episodes=3", "seed=7", *more])
        for more in ([], ["env.preprocessing.screen=frozen"])
    )
    assert live["metrics"]["frames"]["mean"] > 2 * frozen["metrics"]["frames"]["mean"]
