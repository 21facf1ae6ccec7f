"""`marl.Callback`, `callbacks=` and `stop.score`."""

import math
import re
import shutil
from collections import Counter, defaultdict, deque
from pathlib import Path

import numpy as np
import pytest
from forked_commands import forked
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import SMALL

import marl
from marl.algorithms import plain_data
from marl.checkpoints import finding, run_folder
from marl.composition import compose
from marl.training import running

RUN = Path("run")
GAME = ("env.factory=games.loop_games:Fragile", "env.teams={a:[a_0,a_1]}", *SMALL, f"run_dir={RUN}")
BATCH = 192
DOCS = Path(__file__).parents[2] / "docs" / "callbacks.md"


def column(name):
    return [row.get(name) for row in run_folder.read_metrics(RUN)]


class Diary(marl.Callback):
    def __init__(self):
        self.calls = []

    def on_start(self, run):
        self.calls.append(("start", run.env_steps))

    def on_iteration(self, run, metrics):
        self.calls.append(("iteration", run.env_steps, "evaluation/score" in metrics))
        metrics["mine/calls"] = np.int64(len(self.calls))

    def on_evaluation(self, run, metrics):
        self.calls.append(("evaluation", run.env_steps))
        metrics["mine/double"] = 2 * metrics["evaluation/score"]

    def on_checkpoint(self, run, path):
        self.calls.append(("checkpoint", marl.load(path, trust=True).env_steps))

    def on_end(self, run):
        self.calls.append(("end", run.error))


def test_the_hooks_are_called_in_order_and_their_numbers_logged():
    diary = Diary()
    words = [f"stop.env_steps={2 * BATCH}", "evaluation.episodes=2", "evaluation.times=1"]
    run = marl.train([*GAME, *words], callbacks=[diary])
    assert diary.calls == [
        ("start", 0),
        ("evaluation", 0),
        ("iteration", BATCH, False),
        ("evaluation", 2 * BATCH),
        ("iteration", 2 * BATCH, True),
        ("checkpoint", 2 * BATCH),
        ("end", None),
    ]
    assert column("mine/calls") == [None, 3, 5]
    assert run.metrics["mine/double"] == 2 * run.metrics["evaluation/score"]


def test_the_first_evaluation_is_of_the_untrained_policy():
    marl.train([*GAME, f"stop.env_steps={BATCH}", "evaluation.episodes=16"])
    untrained = RUN / "checkpoints" / finding.folder_name(0)
    result = marl.evaluate([f"checkpoint={untrained}", "trust=true", "episodes=16", "seed=1000000"])
    assert column("env_steps") == [0, BATCH]
    assert column("evaluation/score")[0] == pytest.approx(result["teams"]["a"]["mean"])


def test_a_curriculum_reaches_training_and_not_evaluation_and_outlasts_a_resume():
    class Harder(marl.Callback):
        def __init__(self):
            self.raised = 0

        def on_iteration(self, run, metrics):
            if run.iteration == 1:
                self.raised += 1
                assert run.call_envs("set_level", level=10) == [10] * 16
            if run.iteration == 2:
                run.stop()

    run = marl.train([*GAME, "stop.env_steps=1e9", "evaluation.episodes=2"], callbacks=[Harder()])
    assert run.env_steps == 2 * BATCH and run.metrics["evaluation/score"] <= 4
    again = Harder()
    running.resume(RUN, {"trust": True, "stop": {"env_steps": 3 * BATCH}}, [again])
    _, first, second, third = column("return/team/a")
    assert again.raised == 1 and first <= 4 and second > 20 and third >= 40


def test_a_callback_in_a_file_takes_options_keeps_its_state_and_needs_trust(cli, refused):
    Path("mine.py").write_text(
        "import marl\n"
        "class Count(marl.Callback):\n"
        "    def __init__(self, by=1):\n"
        "        self.by, self.total, self.log, self._lock = by, 0, open('log', 'a'), object()\n"
        "    def on_iteration(self, run, metrics):\n"
        "        metrics['total'] = self.total = self.total + self.by\n"
        "    def on_end(self, run):\n"
        "        self.log.close()\n"
        "class Plain: ...\n"
        "class Typo(marl.Callback):\n"
        "    def on_step(self, run): ...\n"
        "class Text(marl.Callback):\n"
        "    def on_iteration(self, run, metrics): metrics['mood'] = 'good'\n"
    )
    train = ("train", "env=rps", *SMALL, f"run_dir={RUN}", f"stop.env_steps={BATCH}")
    assert "'by'" in refused(*train, "callbacks=[{callback:mine.py:Count,byy:2}]")
    assert "'by'" in refused(*train, "callbacks=[{callback:mine.py:Text,by:2}]")
    assert "no name" in refused(*train, "callbacks=[{by:2}]")
    assert "no marl.Callback" in refused(*train, "callbacks=[mine.py:Plain]")
    assert "on_iteration" in refused(*train, "callbacks=[mine.py:Typo]")
    assert "'mood'" in refused(*train, "callbacks=[mine.py:Text]")
    assert "Unknown callback" in refused(*train, "callbacks=[nothing]")
    outcome = cli(*train, "callbacks=[{callback:mine.py:Count,by:5}]")
    assert (outcome.status, outcome.err) == (0, "")
    assert marl.load(RUN).env_steps == BATCH
    resume = ("resume", f"run_dir={RUN}", f"stop.env_steps={3 * BATCH}")
    assert "trust=true" in refused(*resume, f"run_dir={shutil.copytree(RUN, 'copy')}")
    assert cli(*resume).status == 0
    assert column("total") == [5, 10, 15]


def test_stop_score_ends_a_run_at_the_first_evaluation_that_reaches_it(cli, refused):
    words = ["stop.score=3.8", "evaluation.episodes=16", f"evaluation.every_env_steps={BATCH}"]
    run = marl.train([*GAME, "stop.env_steps=50000", *words])
    *earlier, last = column("evaluation/score")
    assert max(earlier) < 3.8 <= last and run.env_steps < 50_000
    assert marl.load(RUN / "best", trust=True).env_steps == run.env_steps
    assert "with a score" in cli("resume", f"run_dir={RUN}", "trust=true").err
    assert "evaluation.episodes" in refused("train", "env=rps", *SMALL, "stop.score=1")


def test_a_job_that_is_started_again_goes_on_with_its_own_run_and_no_other():
    words = [*GAME, f"stop.env_steps={BATCH}"]
    running.train_or_resume(compose(words))
    running.train_or_resume(compose([*words, f"stop.env_steps={2 * BATCH}"]))
    assert column("iteration") == [1, 2]
    with pytest.raises(marl.UserError, match=r"algorithm\.lr"):
        running.train_or_resume(compose([*words, "algorithm.lr=0.5"]))


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.sampled_from(["", "list", "ü\x1b"])
)
PLAIN = st.recursive(
    SCALARS | st.sets(SCALARS),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(SCALARS, inner),
    max_leaves=8,
)


def restored(value):
    return plain_data.decode(plain_data.from_array(plain_data.to_array(plain_data.encode(value))))


@settings(max_examples=40)
@given(PLAIN)
def test_plain_data_comes_back_equal(value):
    assert restored(value) == value and type(restored(value)) is type(value)


def test_the_usual_containers_come_back_as_what_they_were():
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert restored(array).dtype == np.float32 and (restored(array) == array).all()
    assert type(restored(np.int32(3))) is np.int32 and math.isnan(restored(math.nan))
    assert restored(deque([1, 2], maxlen=2)).maxlen == 2
    assert restored(defaultdict(list, a=[1]))["b"] == [] and restored(Counter("aa"))["b"] == 0
    rng = np.random.default_rng(1)
    assert restored(rng).random() == rng.random()


def test_the_examples_in_the_docs_run(cli):
    text = DOCS.read_text()
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(code)
    listed = "curriculum.py:Harder,{callback:patience.py:Patience,evaluations:2},norm.py:WeightNorm"
    words = ["stop.env_steps=1e9", "evaluation.episodes=4", f"evaluation.every_env_steps={BATCH}"]
    outcome = cli("train", *GAME, *words, f"callbacks=[{listed}]", "loggers=[lines.py:Lines]")
    assert outcome.status == 0 and "Note" not in outcome.err, outcome.err
    scores = column("evaluation/score")
    assert scores.index(max(scores)) == len(scores) - 3
    assert column("mine/level")[-1] == 0 and column("weight_norm/a")[-1] > 0
    assert len((RUN / "steps.txt").read_text().splitlines()) == len(scores)


@pytest.mark.slow
def test_an_evaluation_beside_training_scores_the_checkpoint_that_it_played():
    words = [f"stop.env_steps={4 * BATCH}", "evaluation.episodes=16", "evaluation.times=4"]
    words += ["resources.evaluation_runners=1", "checkpoints.keep=9"]
    with forked("train", *GAME, *words) as command:
        assert command.status() == 0, command.err
    late = {
        row["evaluation/env_steps"]: row["evaluation/score"]
        for row in run_folder.read_metrics(RUN)
        if "evaluation/env_steps" in row
    }
    assert list(late) == [BATCH, 2 * BATCH]
    for step, score in late.items():
        folder = RUN / "checkpoints" / finding.folder_name(step)
        played = marl.evaluate(
            [f"checkpoint={folder}", "trust=true", "episodes=16", "seed=1000000"]
        )
        assert finding.read_manifest(folder)["score"] == score
        assert played["teams"]["a"]["mean"] == pytest.approx(score)
