"""`evaluation.tasks`: what they score, who uses the scores, and what a stranger's cannot do."""

import json
import shutil
from pathlib import Path

import pytest
from in_process import planned

import marl
from marl.checkpoints import run_folder
from marl.composition import compose
from marl.sweeps import checks
from marl.sweeps import state as states
from marl.sweeps.grammar import read_space
from marl.sweeps.settings import SweepOptions

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
TINY = ["model.hidden=[8]", "algorithm.num_envs=4", "algorithm.batch_env_steps=16", "loggers=[]"]
TINY += ["stop.env_steps=32", "evaluation.episodes=2", "resources.threads=1", "resources.runners=0"]
SPREAD = ["env=simple_spread", "model=entities", "env.kwargs.max_cycles=2", *TINY]
GIFT = "env.factory=games.scored_games:Gift"
NEVER, ALWAYS = [1, 0], [0, 1]


def test_a_task_scores_what_the_command_does_and_changes_nothing_in_training():
    task = "evaluation.tasks={four:{env.kwargs.N:4,greedy:true,episodes:3,seed:5}}"
    run = marl.train([*SPREAD, task, "checkpoints.best=evaluation/four/score", "run_dir=run"])
    words = ["checkpoint=run", "env.kwargs.N=4", "greedy=true", "episodes=3", "seed=5"]
    wanted = marl.evaluate(words)["teams"]["agent"]["mean"]
    assert run.metrics["evaluation/four/score"] == pytest.approx(wanted)
    assert "evaluation/four/return/agent/agent_3" in run.metrics

    scores = [row["evaluation/four/score"] for row in run_folder.read_metrics(run.path)[1:]]
    assert marl.load("run/best").contents.record.score == max(scores)
    plain = marl.train([*SPREAD, "run_dir=plain"])
    assert plain.metrics["evaluation/score"] == run.metrics["evaluation/score"]
    assert len({marl.load(one).contents.policies["agent"].digest for one in (run, plain)}) == 1


@pytest.mark.parametrize(
    ("words", "task", "score"),
    [
        (["env.teams={team:[a_0,b_0]}"], "players.b_0:idle", 3),
        (["env.teams={team:[a_0,b_0]}", "players.b_0=./idle"], "players.b_0:./eager", 4.5),
        (["env.teams={a:[a_0],b:[b_0]}"], "players.a_0:idle", 3),
        (["env.teams={a:[a_0],b:[b_0]}", "evaluation.against=./idle"], "episodes:3", 1.5),
    ],
)
@pytest.mark.slow
def test_a_tasks_players_are_met_and_kept_in_the_run(save, words, task, score):
    save("idle", GIFT, chances=NEVER)
    save("eager", GIFT, chances=ALWAYS)
    words = [GIFT, *TINY, *words, "warm_start=eager", "trust=true", "evaluation.greedy=true"]
    words += ["algorithm.lr=1e-9", f"evaluation.tasks.other={{{task}}}", "run_dir=run"]
    assert marl.train(words).metrics["evaluation/other/score"] == score
    shutil.rmtree("idle")
    marl.resume(["run_dir=run", "stop.env_steps=48"])
    last = run_folder.read_metrics(Path("run"))[-1]
    assert (last["env_steps"], last["evaluation/other/score"]) == (48, score)


def test_a_frozen_group_stays_frozen_as_it_grows():
    words = ["env=simple_tag", "model=entities", "env.kwargs.max_cycles=2", "players.agent=random"]
    task = "evaluation.tasks.more={env.kwargs.num_good:2,seed:0}"
    run = marl.train([*words, *TINY, task, "run_dir=run"])
    result = marl.evaluate(["checkpoint=run", "env.kwargs.num_good=2", "episodes=2"])
    assert result["players"]["agent_1"] == "random"
    found = run.metrics["evaluation/more/return/team/agent"]
    assert found == pytest.approx(result["teams"]["agent"]["mean"])


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("evaluation.tasks={six:{env.kwargs.N:6}}", "tasks.six: the learner does not fit"),
        ("evaluation.tasks={all:{players.agent:random}}", "leave no seat"),
        ("evaluation.tasks={film:{video:a.gif}}", "evaluation.tasks.film.video"),
        ("evaluation.tasks={a:{trust:true}}", "evaluation.tasks.a.trust"),
        ("evaluation.tasks={game:{episodes:2}}", "cannot name a task"),
        ("evaluation.tasks.six=6", "holds keys"),
        ("checkpoints.best=evaluation/six/score", "task in checkpoints.best"),
    ],
)
def test_a_task_that_cannot_be_played_is_refused_before_training(refused, word, cause):
    assert cause in refused("train", "env=simple_spread", *TINY, word, "run_dir=run")
    assert not Path("run").exists()


def test_both_spellings_are_one_task_and_keep_what_json_lacks():
    dotted = [
        "evaluation.tasks={a:{env:rps,env.kwargs.x:inf},b:{seed:1}}",
        "evaluation.tasks.b=null",
    ]
    nested = ["evaluation.tasks.a.env=rps", "evaluation.tasks.a.env.kwargs.x=inf"]
    wanted = {"a": {"env": {"name": "rps", "kwargs": {"x": "__float__(inf)"}}}}
    for words in dotted, nested:
        assert compose(["env=rps", *words]).evaluation.tasks == wanted


def test_a_sweep_takes_the_score_of_a_task():
    run_spec, _ = planned(*SPREAD, "evaluation.tasks.four.env.kwargs.N=4")
    for metric in "score", "return/agent/agent_3":
        checks._check_metric(run_spec, f"evaluation/four/{metric}")
    with pytest.raises(marl.UserError, match="Unknown sweep"):
        checks._check_metric(run_spec, "evaluation/five/score")


TRAP = """
from marl_plugins.rps import rps
open("sprung", "w")

def game(token=""):
    open("../token", "w").write(token)
    return rps.make(max_cycles=2)
"""


def test_a_secret_stays_a_reference_and_a_strangers_task_runs_nothing(cli, refused, monkeypatch):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    monkeypatch.setenv("SECRET", "open-sesame")
    Path("trap.py").write_text(TRAP)
    task = "evaluation.tasks.a={env.factory:'trap.py:game',env.kwargs.token:'${oc.env:SECRET}'}"
    marl.train(["env=rps", *TINY, task, "run_dir=run"])
    Path("../token").unlink()
    marl.resume(["run_dir=run", "stop.env_steps=48"])
    assert Path("../token").read_text() == "open-sesame"
    assert not any(b"sesame" in one.read_bytes() for one in Path().rglob("*") if one.is_file())
    assert "cannot change" in refused("resume", "run_dir=run", "evaluation.tasks.a=null")

    Path("../token").unlink()
    shutil.copytree("run", "copy")
    words = "stop.env_steps=64", "evaluation.episodes=3"
    assert "evaluation.tasks.a.env" in refused("resume", "run_dir=copy", *words)
    assert cli("evaluate", "checkpoint=copy", "episodes=2").status == 0
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("  tasks:\n", "  tasks:\n    b: {env: {id: x}}\n"))
    assert "evaluation.tasks.b.env.id" in refused("resume", "run_dir=run", *words)
    assert not Path("../token").exists()


@pytest.mark.parametrize(
    "word",
    [
        "env.factory='trap.py:game'",
        "env.id=trap",
        "env.kwargs.save_path=out",
        "env.kwargs.token='${oc.env:HOME}'",
        "players.player_0=folder",
        "players.player_0=../run",
    ],
)
def test_a_strangers_sweep_cannot_name_code_or_files_in_a_task(refused, word):
    Path("trap.py").write_text(TRAP)
    Path("sweep").mkdir()
    space = read_space(["env=rps", "seed=0,1", f"evaluation.tasks.a.{word}"])
    states.SweepState(space, SweepOptions(), ".", space.probes()[0], {}).write(Path("sweep"))
    assert "trust=true" in refused("resume", "run_dir=sweep")
    assert not Path("sprung").exists()


@pytest.mark.parametrize("word", ["competition.runs=../mine/*", "competition.held_out_runs=mine"])
def test_a_strangers_sweep_cannot_search_for_partners(refused, word):
    Path("sweep").mkdir()
    space = read_space(["env=simple_spread", "seed=0,1", "competition=partners", word])
    states.SweepState(space, SweepOptions(), ".", space.probes()[0], {}).write(Path("sweep"))
    assert "may be a path" in refused("resume", "run_dir=sweep")


def test_a_report_ranks_by_a_task_and_parts_runs_whose_tasks_differ():
    for seed, (size, score) in enumerate([(4, 1.0), (4, 3.0), (6, 7.0)]):
        (run := Path(f"runs/{seed}")).mkdir(parents=True)
        tasks = {"big": {"env": {"kwargs": {"N": size}}}}
        config = {"env": {"name": "rps"}, "seed": seed, "evaluation": {"tasks": tasks}}
        (run / "config.yaml").write_text(json.dumps(config | {"algorithm": {"name": "ippo"}}))
        line = {"env_steps": 9, "evaluation/big/score": score, "evaluation/big/greedy": 1}
        (run / "metrics.jsonl").write_text(json.dumps(line) + "\n")
    words = ["runs=runs", "metric=evaluation/big/score", "cross_play=false", "clip=false"]
    methods = [
        task["methods"][0] for task in marl.report([*words, "folder=false"])["tasks"].values()
    ]
    assert [method["scores"] for method in methods] == [[1, 3], [7]]
    assert (methods[1]["played"], methods[1]["against"]) == (
        "greedy",
        "the task big: env.kwargs.N=6",
    )
