import json
import math
from pathlib import Path

import pytest
from scipy import stats

import marl
from marl.composition import compose
from marl.sweeps import results
from marl.sweeps.as_begun import Trials
from marl.sweeps.grammar import read_space
from marl.sweeps.settings import SweepOptions
from marl.sweeps.state import SweepState, Trial

QUICK = ["cross_play=false", "clip=false", "folder=false"]


def append(run, file, text):
    with (run / file).open("a") as out:
        out.write(text + "\n")


def renamed(run, metric):
    log = run / "metrics.jsonl"
    log.write_text(log.read_text().replace("evaluation/score", metric))


def test_diverged_seeds_count_and_every_table_says_how_many(write_run, report):
    for seed, scores in enumerate([[0, 5, 9], [0], []]):
        run = write_run(f"runs/fragile{seed}", scores, seed, stop=300, lr=1)
        if seed:
            append(run, "metrics.jsonl", json.dumps({"env_steps": 200, "diverged": 1}))
        write_run(f"runs/steady{seed}", [-3, 2, 4], seed, name="iql")
    write_run("runs/steady3", [-3], 3, stop=300, name="iql")
    result = report(*QUICK[:2], "curves=c.csv", "marl_eval=eval.json")
    steady, fragile = result["tasks"]["rps"]["methods"]
    assert (fragile["scores"], fragile["iqm"], fragile["diverged"]) == ([9, 0, -3], 2, 2)
    assert (steady["runs"], steady["diverged"], steady["left_out"]) == (3, 0, 1)
    table = Path("report_files/scores.md").read_text().splitlines()
    assert table[2].endswith("| 4.000; 4.000; 4.000 | 0 | 1 | greedy | with itself |")
    assert table[3].endswith("| 9.000; 0.000; -3.000 | 2 | 0 | sampled | with itself |")
    held = json.loads(Path("eval.json").read_text())["marl"]["rps"]["ippo"]["run_2"]
    assert {"step_count": 300, "return": [0]} in held.values()
    assert report("runs=c.csv", *QUICK)["tasks"]["rps"]["methods"][1]["scores"] == [9, 0, -3]


def test_a_real_run_that_diverges_at_once_is_kept_and_counted(report):
    class Spoil(marl.Callback):
        def on_start(self, run):
            weights = {name: one.arrays for name, one in run.algorithm.policies().items()}
            for arrays in weights.values():
                arrays |= {key: arrays[key] * math.nan for key in arrays if "critic" in key}
            run.algorithm.load_policies(weights)

    words = ["env=rps", "algorithm.num_envs=4", "algorithm.batch_env_steps=16", "run_dir=runs/a"]
    words += ["evaluation.episodes=2", "resources.runners=0", "evaluation.greedy=true"]
    with pytest.raises(marl.UserError, match="diverged"):
        marl.train(words, callbacks=[Spoil()])
    (method,) = report(*QUICK, "final_episodes=2", "trust=true")["tasks"]["rps"]["methods"]
    assert (method["diverged"], method["played"], method["against"]) == (1, "greedy", "random")


def test_lower_is_better_where_the_metric_or_the_user_says_so(write_run, report, refused):
    for metric in "evaluation/exploitability", "game/crashes":
        for job in range(8):
            run = write_run(f"{metric}/{job}", [9, job], job, env=str(job % 2), lr=job // 4)
            renamed(run, metric)
    assert "mode=min" in refused("report", "runs=game", "metric=game/crashes")
    for words in (
        ["runs=evaluation", "metric=evaluation/exploitability"],
        ["runs=game", "metric=game/crashes", "mode=min"],
    ):
        result = report(*words, *QUICK)
        for compared in result["overall"], result["tasks"]["0"]:
            assert [one["name"] for one in compared["methods"]] == ["ippo lr=0", "ippo lr=1"]
            assert compared["improvements"][0]["probability"] == 1
        assert "lower is better" in Path("report.html").read_text()


def test_a_task_is_its_effective_arguments_and_cap(write_run, report):
    given = ["{}", "{max_cycles: 15}", "{max_cycles: 15.0, num_actions: 3}", "{max_cycles: 4}"]
    caps = ["null", "10000", "null", "null", "5"]
    for seed, (kwargs, cap) in enumerate(zip([*given, "{}"], caps, strict=True)):
        text = f"env: {{name: rps, kwargs: {kwargs}}}\nevaluation: {{max_episode_steps: {cap}}}"
        append(write_run(f"runs/{seed}", [1], seed), "config.yaml", text)
    tasks = report(*QUICK)["tasks"]
    assert {name: task["methods"][0]["runs"] for name, task in tasks.items()} == {
        "rps evaluation.max_episode_steps=10000 max_cycles=15": 3,
        "rps evaluation.max_episode_steps=10000 max_cycles=4": 1,
        "rps evaluation.max_episode_steps=5 max_cycles=15": 1,
    }


def test_the_default_of_a_users_own_game_is_read_from_its_signature(report):
    Path("own.py").write_text(
        "import pettingzoo\n"
        "def make(n=3): return pettingzoo.make('parallel', 'classic/rps-v2', max_cycles=n)"
    )
    words = ["env.factory=own.py:make", "algorithm.num_envs=2", "algorithm.batch_env_steps=16"]
    words += ["stop.env_steps=16", "evaluation.episodes=2", "resources.runners=0"]
    marl.train([*words, "run_dir=runs/a"])
    marl.train([*words, "run_dir=runs/b", "seed=1", "env.kwargs.n=3"])
    (task,) = report(*QUICK, "trust=true", "final_episodes=0")["tasks"].values()
    assert [one["runs"] for one in task["methods"]] == [2]


@pytest.mark.parametrize("rates", [[0.3, 0.46], [1, 1, 0.9, 0, 1]])
def test_a_sweep_and_a_report_give_one_interval(write_run, report, rates):
    metric = "game/win_rate"
    for seed, rate in enumerate(rates):
        renamed(write_run(f"runs/{seed}", [rate], seed), metric)
    (method,) = report(f"metric={metric}", *QUICK)["tasks"]["rps"]["methods"]
    options = SweepOptions(seeds=len(rates), metric=metric)
    state = SweepState(read_space([]), options, ".", {}, {}, [Trial(0, {}, rates)])
    best = results.summary(Path("sweep"), state, Trials(state.space, compose))["best"]
    assert best["scores"] == method["scores"] == rates
    if len(rates) == 2:
        assert method["ci95"] == method["mean_ci95"] == [None, None]
        assert all(map(math.isnan, best["ci95"]))
    else:
        low = stats.ttest_1samp(rates, 0).confidence_interval().low
        assert list(best["ci95"]) == method["mean_ci95"] == pytest.approx([low, 1])
