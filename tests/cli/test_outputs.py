"""An output never costs a file that the user has."""

import json
import shutil
import stat
from pathlib import Path

import pytest
from forked_commands import forked

import marl

RUN = Path(__file__).parents[1] / "checkpoints" / "format_1" / "league"
STEP = "run/checkpoints/step_000000000032"
PLAY = "evaluate env=rps episodes=2"
REPORT = "report runs=run final_episodes=0 clip=false cross_play=false"


@pytest.fixture(autouse=True)
def some_files():
    shutil.copytree(RUN, "run")
    rows = [{"env_steps": steps, "evaluation/score": steps, "seconds": 1} for steps in (16, 32)]
    Path("run/metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("run/config.yaml").write_text("env: {name: rps}\nalgorithm: {name: ippo}\n")
    Path("exp.yaml").write_text("defaults: [base]\nenv: rps")
    Path("base.yaml").write_text("seed: 1")
    Path("curves.csv").write_text("run,seed,env_steps,evaluation/score,settings\na,0,1,1,{}\n")
    Path("link.json").symlink_to("run/metrics.jsonl")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        f"{PLAY} output=run/metrics.jsonl",
        f"{PLAY} output=link.json",
        f"{PLAY} output={STEP}/manifest.json",
        f"{PLAY} record={STEP}/more.npz",
        f"{PLAY} record=e.npz output=./e.npz",
        f"{PLAY} video=e.gif output=e.gif",
        "train experiment=exp.yaml output=exp.yaml",
        "train experiment=exp.yaml output=base.yaml",
        "train env=rps run_dir=new output=new/metrics.jsonl",
        "train env=rps run_dir=new output=new",
        "sweep env=rps seed=0,1 run_dir=new output=new/sweep.json",
        "resume run_dir=run output=run/config.yaml",
        "report runs=[run,curves.csv] csv=curves.csv",
        "report runs=run csv=run/metrics.jsonl",
        "report runs=run csv=a.csv curves=a.csv",
        "report runs=run csv=report_files/scores.md",
        "rps cycle plot=a.png output=a.png",
        f"export checkpoint=run onnx={STEP}/policy.onnx",
    ],
)
def test_an_output_onto_an_input_an_output_or_a_runs_file_is_refused_first(refused, words):
    before = everything()
    assert "another file" in refused(*words.split())
    assert everything() == before and not Path("new").exists()


def test_the_functions_refuse_alike():
    with pytest.raises(marl.UserError, match="what runs names"):
        marl.report([Path("curves.csv")], csv="curves.csv")
    with pytest.raises(marl.UserError, match="a file of the run"):
        marl.evaluate(env="rps", record=f"{STEP}/more.npz")


def test_a_result_may_lie_in_a_run_and_be_written_again_with_its_mode(cli):
    for mode in (None, 0o600, 0o664):
        if mode:
            Path("run/result.json").chmod(mode)
        assert cli("list", "output=run/result.json").status == 0
        assert mode in (None, stat.S_IMODE(Path("run/result.json").stat().st_mode))


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "out.txt"])
def test_standard_output_is_added_to(name):
    with forked("list", f"output={name}", before="print('earlier', flush=True)") as command:
        assert command.status() == 0
        printed, brace, result = command.out.partition("{")
    assert printed.startswith("earlier\nenvs:") and "rps" in json.loads(brace + result)["envs"]


def test_a_report_replaces_only_what_a_report_wrote(cli, refused):
    Path("report.html").write_text("<p>mine</p>")
    assert "marl did not write it" in refused(*REPORT.split())
    Path("report.html").rename("mine.html")
    assert cli(*REPORT.split()).status == 0
    first = set(Path("report_files").glob("*.pdf"))
    Path("report_files/mine.pdf").write_text("mine")
    Path("run/config.yaml").write_text("env: {name: tictactoe}\nalgorithm: {name: ippo}\n")
    assert cli(*REPORT.split()).status == 0
    assert first and not any(path.exists() for path in first)
    assert Path("report_files/mine.pdf").read_text() == "mine"
    Path("report_files/scores.tex").write_text("edited")
    assert "scores.tex is not as a report wrote it" in refused(*REPORT.split())


def test_a_report_follows_no_link_and_holds_no_path_or_password(cli, tmp_path):
    for name in ("a", "b", "linked"):
        shutil.copytree("run", f"runs/{name}")
        Path(f"runs/{name}/config.yaml").write_text(
            f"env: {{factory: '{tmp_path}/my private/{name}/game.py:make'}}\n"
            f"warm_start: {tmp_path}/{name}\nalgorithm: {{name: ippo}}\n"
            f"loggers: [{{logger: mlflow, tracking_uri: 'http://{name}:private@host.invalid'}}]\n"
        )
    for manifest in Path("runs").rglob("manifest.json"):
        manifest.write_text(
            manifest.read_text().replace('"rps"', f'"{tmp_path}/my private/x.py:x"')
        )
    Path("keys.yaml").write_text("env: {name: rps}\nkey: private")
    Path("runs/linked/config.yaml").unlink()
    Path("runs/linked/config.yaml").symlink_to(tmp_path / "keys.yaml")
    outcome = cli("report", "folder=false", "csv=all.csv", "curves=few.csv", "output=result.json")
    assert outcome.status == 0 and "leads out of its run" in outcome.err
    for name in ("report.html", "all.csv", "few.csv"):
        assert "private" not in (text := Path(name).read_text()) and tmp_path.name not in text
    # The two games of one name, and the run whose config was not read, stay apart.
    assert len(json.loads(Path("result.json").read_text())["tasks"]) == 3


def test_a_psro_run_is_not_exported_as_if_it_were_one_policy(refused):
    words = ["env=rps", "env.kwargs.max_cycles=2", "competition=psro", "competition.episodes=4"]
    words += ["algorithm.num_envs=2", "algorithm.batch_env_steps=16", "stop.env_steps=32"]
    marl.train([*words, "competition.every_env_steps=16", "evaluation.episodes=0", "run_dir=psro"])
    assert "mixture=false" in refused("export", "checkpoint=psro")
    assert not list(Path().glob("*.onnx"))
