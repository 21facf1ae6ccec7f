import gym
import numpy as np
import pytest
from games.habit_games import LAMPS, LIT
from games.habit_play import best_returns, game_of, lamps, notices, verdict
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st

from marl.envs.actions import ActionCodec
from marl.envs.spaces import as_gymnasium
from marl.envs.teams import Teams

BYTES, PICTURE = Box(0, 255, (3,), np.uint8), Box(0, 255, (4, 5, 3), np.uint8)


def masked(mask, key="action_mask", **changes):
    return lamps(tell=lambda env, index: {key: mask}, **changes)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lamps(show=lambda lamp: np.ones(4)), "shape (4,), but its space has (3,)"),
        (
            lamps(seen=PICTURE, show=lambda _: np.ones((3, 4, 5))),
            "(3, 4, 5), but its space has (4,",
        ),
        (lamps(seen=BYTES, show=lambda lamp: LIT[lamp] / 2), "0.5, which its space's dtype uint8"),
        (lamps(seen=BYTES, show=lambda lamp: np.array([0, 0, 300])), "holds 300"),
        (lamps(seen=Discrete(3), show=lambda lamp: -1), "is -1, which is not in Discrete(3)"),
        (lamps(seen=MultiDiscrete([2, 3]), show=lambda lamp: (2, 0)), "is [2, 0], which is not"),
        (lamps(show=lambda lamp: 500 * LIT[lamp]), "500, outside its bounds of 0 to 1"),
        (lamps(show=lambda lamp: LIT[lamp] * np.nan), "NaN"),
        (lamps(show=lambda lamp: {"x": 1, "y": 2}), "Declare its space as a Dict"),
        (lamps(seen=Dict(x=LAMPS, y=LAMPS), show=lambda _: {"x": LIT[0]}), "lacks the key 'y'"),
        (lamps(seen=Dict(action_mask=LAMPS)), "empty but for its action_mask"),
        (masked([1]), "length 1, but Discrete(3) needs one of length 3"),
        (masked(np.ones((3, 2)), moves=MultiDiscrete([3, 2])), "shape (3, 2)"),
        (masked([0, 0, 0]), "mask allows no legal action"),
        (masked([0, -np.inf, 0]), "other than 0 and 1"),
        (masked([1, 1, 0], "avail_actions"), "Give it as action_mask"),
        (masked([0, 2], "legal_moves"), "Give it as action_mask"),
        (masked([1, 1, 0], moves=MultiBinary(3), press=np.argmax), "write 2 for a free one"),
        (masked([1], moves=LAMPS), "only for discrete actions"),
        (lamps(moves=Box(0, 10**6, (1,), np.int64)), "over 1,024 whole values"),
        (lamps(moves=Text(3)), "is not supported"),
        (lamps(moves=Box(-1e5, 1e5, (1,)), press=np.sum), "bounds of -100000 to 100000"),
        (lamps(pay=lambda hits: np.eye(2)), "reward has shape (2,)"),
        (lamps(pay=lambda hits: [None, None]), "NaN"),
    ],
)
def test_what_would_be_learned_wrongly_is_refused_with_the_cause(make, words):
    assert words in verdict(make)[0]


@pytest.mark.parametrize(
    "make",
    [
        lamps(show=lambda lamp: LIT[lamp].astype(float).tolist()),
        lamps(show=lambda lamp: LIT[lamp][:, None]),
        lamps(show=lambda lamp: {"observation": LIT[lamp], "action_mask": [1, 1, 1]}),
        lamps(seen=gym.spaces.Box(0, 1, (3,)), moves=gym.spaces.Discrete(3)),
        lamps(pay=lambda hits: hits[:, None]),
    ],
)
def test_a_harmless_habit_is_taken_without_a_word(make):
    assert verdict(make) == (None, [])
    assert best_returns(game_of(make))[0] == [4, 4]


def test_a_value_a_little_outside_its_bounds_is_warned_of_once():
    refusal, (warning,) = verdict(lamps(show=lambda lamp: 1.5 * LIT[lamp]))
    assert refusal is None and "1.5, outside its bounds of 0 to 1" in warning


def test_fractions_in_a_box_of_integers_are_refused_only_where_they_would_be_lost():
    whole = Box(0, 1, (3,), np.int64)
    refusal, (warning,) = verdict(lamps(seen=whole, show=lambda lamp: LIT[lamp] / 2))
    assert refusal is None and "int64" in warning
    assert "int64" in verdict(lamps(seen=Tuple([whole]), show=lambda lamp: [LIT[lamp] / 2]))[0]


def test_a_fault_that_begins_late_is_still_found():
    batch = game_of(lamps(seen=BYTES)).batch(16, np.random.default_rng(0))
    rows = np.arange(16)
    for _ in range(20):
        batch.reset(rows)
    for env in batch.envs:
        env.show = lambda lamp: LIT[lamp] / 2
    with pytest.raises(Exception, match="dtype uint8"):
        for _ in range(20):
            batch.reset(rows)


def test_the_game_of_a_checkpoint_is_only_warned_of_and_is_encoded_as_before():
    teams = Teams({"a": ["a_0", "a_1"]}, "declared")
    game = game_of(lamps(seen=BYTES, show=lambda lamp: 1.5 * LIT[lamp]), teams)
    batch = game.batch(1, np.random.default_rng(0))
    (warning,) = notices(batch.reset, np.arange(1))
    assert "uint8" in warning and sorted(batch.observations[0][0]) == [0, 0, 1]


DISCRETE_SPACES = st.recursive(
    st.builds(Discrete, st.integers(1, 4), start=st.integers(-2, 2))
    | st.builds(MultiDiscrete, st.lists(st.integers(1, 3), min_size=1, max_size=2))
    | st.builds(MultiBinary, st.integers(1, 2))
    | st.builds(lambda low: Box(low, low + 2, (2,), np.int8), st.integers(-3, 3)),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=2).map(Tuple)
        | st.dictionaries(st.sampled_from("ab"), parts, min_size=1).map(Dict)
    ),
    max_leaves=4,
)


@settings(max_examples=40)
@given(DISCRETE_SPACES, st.integers(0, 99))
def test_different_choices_decode_to_different_actions_of_the_space(space, seed):
    codec = ActionCodec(space)
    drawn = np.random.default_rng(seed).integers(codec.choices, size=(6, len(codec.choices)))
    actions = [codec.decode(row.reshape(codec.shape)) for row in drawn]
    assert all(map(space.contains, actions))
    assert len(set(map(repr, actions))) == len(np.unique(drawn, axis=0))


def test_continuous_parts_are_joined_and_parted_in_order():
    codec = ActionCodec(Dict(gas=Box(0, 5, (2,)), steer=Box(-1, 1, (1,))))
    assert codec.high.tolist() == [5, 5, 1]
    action = codec.decode(np.float32([2, 3, -1]))
    assert (action["gas"].tolist(), action["steer"].tolist()) == ([2, 3], [-1])


@pytest.mark.parametrize(
    ("space", "mask", "legal"),
    [
        (MultiBinary(3), [0, 1, 2], [1, 0, 0, 1, 1, 1]),
        (MultiDiscrete([3, 2]), ([1, 0, 1], [0, 1]), [1, 0, 1, 0, 1]),
        (Tuple([Discrete(2), MultiBinary(1)]), ([0, 1], [2]), [0, 1, 1, 1]),
        (Dict(a=Discrete(2), b=Discrete(3)), {"b": [1, 1, 0], "a": [0, 1]}, [0, 1, 1, 1, 0]),
    ],
)
def test_a_mask_is_read_as_gymnasium_samples_with_it(space, mask, legal):
    assert ActionCodec(space).legal(None, {"action_mask": mask}).tolist() == legal


def test_nested_gym_spaces_become_their_equals():
    old = gym.spaces
    space = old.Dict(a=old.Tuple([old.Discrete(2, start=1), old.MultiBinary(2)]))
    assert as_gymnasium(space) == Dict(a=Tuple([Discrete(2, start=1), MultiBinary(2)]))
