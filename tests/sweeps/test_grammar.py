"""Reading a sweep, and refusing a bad one before Ray starts."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scale_games import ECHO

from marl import UserError
from marl.composition import compose
from marl.config.overrides import parse, quoted
from marl.rllib import ray_start
from marl.sweeps.grammar import read_space, with_whole_numbers
from marl.sweeps.space import Interval

TWO = "algorithm.lr=1e-3,1e-2"


@pytest.mark.parametrize(
    ("word", "values"),
    [
        ("k=a,b,a", ["a", "b"]),
        ("k=range(2,8,2)", [2, 4, 6]),
        ("k=range(0,0.3,0.1)", [0, 0.1, 0.2]),
        ("k=3e-4,null,true", [3e-4, None, True]),
        ("k=[8],[8,16]", [[8], [8, 16]]),
        ("k=sort(3,1,2)", [1, 2, 3]),
        ("k='a b,c','it\\'s'", ["a b,c", "it's"]),
        ("algorithm=glob(*appo,exclude=[rllib*])", ["happo", "mappo"]),
    ],
)
def test_lists_read_back_as_their_values(word, values):
    space = read_space(["seed=1", word])
    assert space.fixed == ["seed=1"]
    assert [parse(space.words(point)[-1]).value() for point in space.grid()] == values


def test_an_interval_over_a_count_is_of_whole_numbers():
    words = ["algorithm.epochs=interval(2,8)", "algorithm.lr=tag(log,interval(1e-4,1))"]
    words += ["algorithm.entropy=interval(0,1)", "env.kwargs.bonus=int(interval(1,3))"]
    assert with_whole_numbers(read_space([ECHO[0], *words]), compose).intervals == {
        "algorithm.epochs": Interval(2, 8, log=False, whole=True),
        "algorithm.lr": Interval(1e-4, 1, log=True, whole=False),
        "algorithm.entropy": Interval(0, 1, log=False, whole=False),
        "env.kwargs.bonus": Interval(1, 3, log=False, whole=True),
    }


@given(st.floats(1e-9, 1e6), st.floats(1e-4, 1e4), st.floats(0, 1), st.booleans())
def test_a_rounded_value_stays_in_its_interval_and_near_what_was_drawn(low, growth, place, log):
    high = low * (1 + growth)
    drawn = low + place * (high - low)
    value = parse(f"k={Interval(low, high, log, False).text(drawn)}").value()
    assert low <= value <= high
    assert abs(value - drawn) <= 1e-3 * min(high - low, drawn if log else high)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([], "Nothing is swept"),
        (["algorithm.lrr=1,2"], "algorithm.lr'"),
        (["algorithm.gamma=0.9,0.99,7"], "at most 1"),
        (["algorithm.gamma=interval(0.9,2)"], "at most 1"),
        (["algorithm=ippo,mapo"], "mappo"),
        (["algorithm.lr=interval(1e-2,1e-3)"], "lower first"),
        (["algorithm.lr=tag(log,interval(0,1))"], "above 0"),
        (["algorithm.lr=tag(lg,interval(0.1,1))"], "only one is log"),
        (["env.kwargs.bonus=interval(1)"], "Cannot read"),
        (["seed=range(3,3)"], "no values"),
        (["seed=range(0,5,0)"], "step"),
        (["seed=shuffle(range(0,1000000000000))"], "over 1,000"),
        (["seed=range(0,100)", "env.kwargs.bonus=range(0,100)"], "10,000 trials"),
        (["env.kwargs.bonus=range(0,500)", "sweep.seeds=100"], "50,000 runs"),
        (["seed=1,2", "sweep.seeds=2"], "only one"),
        ([TWO, "algorithm.lr=1"], "given again"),
        ([TWO, "sweep.trials=0"], "at least 1"),
        ([TWO, "sweep.seed=2"], "sweep.seeds"),
        ([TWO, "sweep.mode=up"], "max"),
        ([TWO, "sweep.metric=episode_length"], "sweep.mode=min"),
        ([TWO, "sweep.metric=evaluation/scor"], "evaluation/score"),
        ([TWO, "evaluation.episodes=0"], "never logged"),
        ([TWO, "env.kwargs.bonsu=1"], "bonus"),
        (["resources.runners=0,1"], "same in every trial"),
        ([TWO, "resources.learners=1"], "Remove resources.learners"),
        ([TWO, "hydra/launcher=joblib"], "marl train -m"),
        ([TWO, f"run_dir={quoted(__file__)}"], "not an empty folder"),
    ],
)
def test_bad_input_is_refused_before_ray_starts(refused, monkeypatch, words, reason):
    monkeypatch.setattr(ray_start, "start", lambda address: pytest.fail("Ray was started"))
    assert reason in refused("sweep", *ECHO, *words)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "words",
    [
        ["env.factory=trap.py:X"],
        ["algorithm=trap.py:X"],
        ["model={name:'${oc.select:nothing,trap.py:X}'}"],
        ["callbacks=[trap.py:X]"],
        ["warm_start=trained:X", "algorithm={name:'${warm_start}'}"],
        ["hydra.searchpath=[pkg://trap]"],
        ["trust=true"],
    ],
)
def test_a_strangers_sweep_imports_nothing(words):
    for name in ("trap.py", "trained.py"):
        Path(name).write_text("open('sprung', 'w')")
    with pytest.raises(UserError, match="trust=true"):
        compose(words, trusted=False)
    assert not Path("sprung").exists()
