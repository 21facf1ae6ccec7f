import csv
import html
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats
from sharing_games import save_checkpoint

import marl
from marl import files
from marl.reports import comparison
from marl.reports.curves import read_curves
from marl.reports.runs import read_runs
from marl.reports.study import sort_runs
from marl.reports.templating import render


def study(place="runs"):
    return sort_runs(read_runs([place]), None)


def counted(task):
    return {method.name: [run.name for run in method.runs] for method in task.methods}


def test_seeds_are_pooled_and_compared_as_scipy_does(write_run, report):
    finals = {0.1: [1, 2, 3, 4, 50], 0.5: [0, 2, 2.5, -9, 1]}
    for lr, scores in finals.items():
        for seed, score in enumerate(scores):
            write_run(f"runs/deep/{lr}_{seed}", [-20, score], seed, lr=lr)
    task = report("cross_play=false", "clip=false")["tasks"]["rps"]
    assert [method["name"] for method in task["methods"]] == ["ippo lr=0.1", "ippo lr=0.5"]
    for method, scores in zip(task["methods"], finals.values(), strict=True):
        assert method["iqm"] == pytest.approx(stats.trim_mean(scores, 0.25))
        assert method["ci95"][0] < method["iqm"] < method["ci95"][1]
    (improvement,) = task["improvements"]
    wins = stats.mannwhitneyu(*finals.values()).statistic
    assert (improvement["of"], improvement["probability"]) == (
        "ippo lr=0.1",
        pytest.approx(wins / 25),
    )
    differences = Path("report.html").read_text().partition("Config keys that differ")[2]
    assert re.findall("<code>(.*?)</code>", differences) == ["algorithm.lr"]


def test_methods_match_across_games_whose_defaults_differ(write_run):
    for env, scale, num_envs in ("small", 1, 8), ("large", 1000, 256):
        for name, final in ("ippo", 1), ("mappo", 4):
            write_run(f"runs/{env}_{name}", [0, final * scale], env=env, name=name, envs=num_envs)
    write_run("runs/alone", [0, 2], env="small", name="qmix")
    overall = comparison.over_tasks(study(), seed=0)["methods"]
    assert [(one["name"], one["iqm"]) for one in overall] == [("mappo", 1), ("ippo", 0.25)]


def test_runs_against_other_opponents_are_other_tasks(write_run):
    for who in "rock", "paper":
        with (write_run(f"runs/{who}", [1]) / "config.yaml").open("a") as config:
            config.write(f"players: {{player_1: {who}}}\n")
    names = [task.name for task in study().tasks]
    assert names == ["rps players.player_1=paper", "rps players.player_1=rock"]


def test_half_written_runs_are_named_and_not_counted(write_run, report):
    write_run("runs/whole", [1, 2, 3])
    write_run("runs/whole_copy", [1, 2, 3])
    with (write_run("runs/cut", [1], seed=1, stop=300) / "metrics.jsonl").open("a") as file:
        file.write('{"env_steps": "x"}\n{"env_steps": 150, "evaluation/score": NaN}\n{"env_st')
    (write_run("runs/new", [], seed=2, stop=300) / "metrics.jsonl").unlink()
    (write_run("runs/torn", [7]) / "config.yaml").write_text("env: {name: [")
    (write_run("runs/bomb", [8]) / "config.yaml").write_text("a: &a [1]\nalgorithm: [*a, *a]")
    os.symlink("..", "runs/loop")
    assert [counted(task) for task in study().tasks] == [
        {"bomb": ["bomb"], "torn": ["torn"]},
        {"ippo": ["whole"]},
    ]
    notes = " ".join(report()["notes"])
    for part in "cut is unfinished", "new has not logged", "whole_copy repeats", "cannot be played":
        assert part in notes and part in Path("report.html").read_text()


def test_a_run_with_nothing_logged_still_gets_a_page_named_by_output(write_run, cli):
    write_run("new", [], stop=100)
    assert cli("report", "runs=new", "output=out/page.html").status == 0
    assert "No run has logged" in Path("out/page.html").read_text()
    assert sorted(os.listdir()) == ["new", "out"]


def test_a_checkpoint_that_needs_trust_drops_only_what_would_play_it(write_run, report):
    run = write_run("run", [1, 2])
    save_checkpoint(Path("theirs/step_000000000200"), "env.factory=sharing_games:Noise")
    shutil.copytree("theirs", run / "checkpoints")
    unscored, note = report("runs=run")["notes"]
    assert "keeps its last logged score" in unscored
    page = Path("report.html").read_text()
    assert "trust=true" in note and "Learning curves" in page and "<img" not in page
    table = report("runs=run", "trust=true", "episodes=3")["tasks"]["rps"]["cross_play"]
    assert table["players"] == ["200 steps", "random"] and "<img" in Path("report.html").read_text()


def test_the_data_files_hold_what_was_logged(write_run, report):
    for seed in range(3):
        write_run(f"runs/=a{seed}", [-1.5, 0, seed], seed, name="IPPO")
    for seed in range(2):
        write_run(f"runs/b{seed}", [1, 2, 3, 4, 5], seed, name="mappo")
    report("csv=all.csv", "marl_eval=scores.json", "cross_play=false", "clip=false")
    rows = list(csv.reader(Path("all.csv").read_text().splitlines()))
    assert rows[:2] == [
        ["run", "task", "method", "seed", "env_steps", "evaluation/score"],
        ["'=a0", "rps", "IPPO stop.env_steps=300", "0", "100", "-1.5"],
    ]
    assert len(rows) == 1 + 3 * 3 + 2 * 5
    task = json.loads(Path("scores.json").read_text())["marl"]["rps"]
    assert [list(task[name]) for name in ("ippo", "mappo")] == [["run_1", "run_2"]] * 2
    assert list(task["mappo"]["run_2"].items()) == [
        ("step_1", {"step_count": 0, "return": [1]}),
        ("step_2", {"step_count": 100, "return": [1]}),
        ("step_3", {"step_count": 200, "return": [2]}),
        ("step_4", {"step_count": 300, "return": [3]}),
        ("absolute_metrics", {"return": [5]}),
    ]
    assert "some seeds; ends with the shortest run" in Path("report.html").read_text()


@given(st.text("=+-@; \t\r\na"))
def test_no_name_becomes_a_formula(name):
    for cell in re.split("[;\t\r\n]", files.spreadsheet_text(name)):
        assert not cell.strip().startswith(tuple("=+-@"))


def test_a_large_sweep_draws_its_best_and_lists_all(write_run, report):
    for trial, lr in enumerate(np.geomspace(1e-5, 1e-2, 12).tolist()):
        write_run(f"runs/trial_{trial}", [0, trial], lr=lr)
    report("runs=runs/trial_*", "cross_play=false", "clip=false")
    page = Path("report.html").read_text()
    assert "best 8 of 12" in page and "lr=0.01 (n=1)" in page
    assert "lr=1e-05 (n=1)" not in page and ">trial_0<" in page


def test_bad_input_is_refused_before_anything_is_written(write_run, refused):
    assert "no run at runs" in refused("report")
    write_run("runs/a", [1])
    assert "no run at b" in refused("report", "runs=[runs/a,b]")
    assert "'evaluation/score'" in refused("report", "metric=evaluation/scor")
    assert "is a folder" in refused("report", "csv=runs")
    assert "one file" in refused("report", "csv=./report.html")
    assert os.listdir() == ["runs"]


def test_a_name_has_every_setting_that_differs_and_still_matches_across_tasks(write_run):
    for env, gamma in ("near", 0.9), ("far", 0.999):
        write_run(f"runs/{env}/0", [0, 1], env=env, name="ippo", gamma=0.99, clip=0.2)
        write_run(f"runs/{env}/1", [0, 2], env=env, name="qmix", gamma=gamma, tau=0.1)
    far, near = ([method.name for method in task.methods] for task in study().tasks)
    assert (near[1], far) == ("qmix gamma=0.9", ["ippo gamma=0.99", "qmix gamma=0.999"])
    assert [one["name"] for one in comparison.over_tasks(study(), 0)["methods"]] == ["qmix", "ippo"]


def test_long_names_and_close_values_are_spelled_out(write_run):
    for job, rate in enumerate([0.99991, 0.99992]):
        write_run(f"runs/{job}", [1], **{f"a_long_setting_{n}": rate for n in range(4)})
    for method, rate in zip(study().tasks[0].methods, ["0.99991", "0.99992"], strict=True):
        assert method.name.count(rate) == 4


def test_a_run_that_reached_its_score_is_finished(write_run):
    config = write_run("runs/a", [1, 5], stop=1000) / "config.yaml"
    config.write_text(config.read_text().replace("minutes: null", "score: 4"))
    assert read_runs(["runs"])[0].finished


def test_the_table_is_also_markdown_and_latex_and_each_plot_a_pdf(write_run, report):
    for seed, score in enumerate([1000, 1002]):
        write_run(f"runs/a{seed}", [0, score], seed, hidden=[8, 8], note="50%|<b>")
        write_run(f"runs/b{seed}", [0, -score], seed, hidden=[4], note="x_1")
    report("cross_play=false", "clip=false", "marl_eval=scores.json")
    folder = Path("report_files")
    best = r"| rps | ippo hidden=\[8,8\] note=50%\|\<b\> | 2 | 1,001 |  | 1,001 | 1,000; 1,002"
    assert (folder / "scores.md").read_text().splitlines()[2].startswith(best)
    assert r"rps & ippo hidden={[}4] note=x\_1 & $2$ & $-1{,}001$ &  & $-1{,}001$" in (
        (folder / "scores.tex").read_text()
    )
    plots = {file.name: file.read_bytes()[:5] for file in folder.glob("*.pdf")}
    names = ["evaluation_score_by_env_steps", "iqm", "improvement"]
    assert plots == {f"rps_{name}.pdf": b"%PDF-" for name in names}
    assert ">Evaluation score<" in Path("report.html").read_text()
    assert "," not in "".join(json.loads(Path("scores.json").read_text())["marl"]["rps"])


@given(st.text("\\{}$&%#_^~|*[]<>`\na "))
def test_a_name_stays_text_in_both_tables(name):
    commands = r"\\(text[a-z]+\{\}|[&%$#_{}])|\{[\[*]\}"
    tasks = [[(f"x{name}x", "m", *"1234567", "", "")]]
    cell = render("scores.tex", tasks=tasks).splitlines()[4].partition(" & m & ")[0]
    assert not set(re.sub(commands, "", cell)) & set("\\{}$&%#_^~|*[<>\n")
    table = MarkdownIt().enable("table").render(render("scores.md", tasks=tasks))
    shown = html.unescape(re.search("<td>([^<]*)</td>", table)[1])
    assert shown == f"x{name}x".replace("\n", "?")


def test_a_curves_file_stands_in_for_its_runs_beside_the_users_own(write_run, report, refused):
    quick = ["cross_play=false", "clip=false", "folder=false"]
    for seed in range(2):
        write_run(f"old/{seed}", np.linspace(0, 1 + seed, 500).tolist(), seed)
    write_run("old/other", [1], env="elsewhere")
    before = report("runs=old", "curves=paper.csv", *quick)["tasks"]["rps"]
    saved = Path("paper.csv").read_text()
    assert len(saved.splitlines()) == 2 + 2 * 50 and "old/" not in saved
    # As a spreadsheet saves it.
    Path("paper.csv").write_bytes(("\ufeff" + saved + ",,,,\n").replace("\n", "\r\n").encode())
    write_run("mine", [0, 9], stop=50_000)
    after = report("runs=[mine,paper.csv]", *quick)["tasks"]
    assert list(after) == ["rps"]
    mine, theirs = after["rps"]["methods"]
    assert (mine["name"], mine["iqm"]) == ("ippo", 9)
    assert theirs == before["methods"][0] | {"name": "ippo curves=paper"}
    steps, values = read_curves("paper.csv")[1].curve("evaluation/score")
    assert values == pytest.approx((steps - 100) / 49_900, abs=1e-4)
    Path("paper.csv").write_text(saved.replace(",", ";"))
    assert "commas" in refused("report", "runs=paper.csv")
    assert "Unknown set of curves" in refused("report", "runs=curves:nothing")


def test_the_final_score_is_trainings_own_measure_on_fresh_episodes(report):
    words = ["env=simple_adversary", "env.kwargs.max_cycles=3", "env.twin=false"]
    words += ["algorithm.num_envs=4", "stop.env_steps=24", "evaluation.episodes=4"]
    run = marl.train([*words, "resources.threads=1", "run_dir=run"])
    quick = ["runs=run", "cross_play=false", "clip=false", "folder=false"]
    logged = run.metrics["evaluation/score"]
    (same,) = report(*quick, "final_episodes=4", "seed=1000000")["runs"]
    assert same["score"] == pytest.approx(logged)
    result = report(*quick)
    (fresh,) = result["runs"]
    assert (fresh["logged_score"], fresh["final_episodes"]) == (logged, 100)
    assert fresh["score"] == result["tasks"]["simple_adversary"]["methods"][0]["iqm"] != logged
    assert "100 fresh episodes" in Path("report.html").read_text()


def test_an_evaluation_beside_training_is_drawn_at_the_step_that_it_judged(write_run):
    late = {"env_steps": 900, "evaluation/env_steps": 500, "evaluation/score": 2}
    with (write_run("runs/a", [1]) / "metrics.jsonl").open("a") as file:
        file.write(json.dumps(late))
    assert read_runs(["runs"])[0].curve("evaluation/score").tolist() == [[100, 500], [1, 2]]
