import json

import pytest

from marl.checkpoints import finding
from marl.config.directions import direction


@pytest.mark.parametrize(
    ("version", "settings", "best"),
    [
        (3, {"best": "evaluation/score", "mode": None}, 2),
        (3, {"best": "evaluation/exploitability", "mode": None}, 1),
        (3, {"best": "game/crashes", "mode": "min"}, 1),
        (2, {"best": "game/crashes"}, 2),
        (2, {"best": "evaluation/exploitability"}, 2),
    ],
)
def test_the_best_checkpoint_follows_the_direction_that_its_run_had(
    tmp_path, version, settings, best
):
    for steps, score in enumerate([None, 0.7, 1.2, 0.9]):
        (folder := tmp_path / "checkpoints" / finding.folder_name(steps)).mkdir(parents=True)
        config = {"checkpoints": settings, "env": {}, "algorithm": {}, "model": {}}
        manifest = {"format_version": version, "score": score, "config": config}
        (folder / "manifest.json").write_text(json.dumps(manifest))
    assert finding.steps_of(finding.best_of(tmp_path)) == best


def test_only_built_in_metrics_have_a_direction():
    for metric in "evaluation/hard/score", "return/team/a", "evaluation/game/win_rate":
        assert direction(metric) == "max"
    assert direction("evaluation/nash_conv") == direction("evaluation/cut_short") == "min"
    for metric in "episode_length", "game/score", "evaluation/game/score", "game/return/a":
        assert direction(metric) is None
