"""How the numbers in a game's infos become an episode's metrics."""

from contextlib import closing

import numpy as np
import pytest

from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.players.seating import Assignment, Scripted
from marl.rllib.results import episode_metrics
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest
from marl.rollouts.episodes import concatenate

ERRANDS = "env.factory=games.scored_games:Errands"


@pytest.mark.parametrize("cap", ["null", 3])
def test_an_unset_flag_is_false_and_a_number_says_how_many_episodes_gave_it(result_of, cap):
    result = result_of("evaluate", ERRANDS, "episodes=60", f"max_episode_steps={cap}")
    lucky, metrics = int(sum(result["agents"]["a_0"]["returns"])), result["metrics"]
    assert 5 < lucky < 30 and result["cut_short"] == (60 if cap == 3 else 0)
    assert (metrics["lucky"]["mean"], metrics["lucky"]["episodes"]) == (lucky / 60, 60)
    assert (metrics["prize"]["mean"], metrics["prize"]["episodes"]) == (7, lucky)
    assert ["prize", "7.000", "[7.000,", "7.000]", str(lucky)] in [
        line.split() for line in result["out"].splitlines()
    ]


def test_a_running_count_has_its_final_value_only_where_agents_leave_early(result_of):
    metrics = result_of("evaluate", ERRANDS, "episodes=4")["metrics"]
    assert (metrics["done"]["mean"], metrics["done/final"]["mean"]) == (3.5, 5)
    metrics = result_of("evaluate", ERRANDS, "episodes=4", "env.kwargs.leaver=false")["metrics"]
    assert metrics["done"]["mean"] == 5 and "done/final" not in metrics


@pytest.mark.parametrize(("factory", "steps"), [("Errands", 3.5), ("errands_in_turns", 5)])
def test_each_step_counts_once_in_a_sum_or_a_mean(factory, steps):
    how = {"cost": "sum", "nested/toll": "sum", "fine": "sum", "done": "mean", "lucky": "max"}
    game = Game(EnvConfig(factory=f"games.scored_games:{factory}", metrics=how))
    seating = [[Assignment(dict.fromkeys(game.spec.agents, Scripted("random")))]]
    parts = []
    # Each runner is new, as in another process, so most have never seen the rare keys.
    for seed in range(12):
        with closing(EpisodeRunner(game)) as runner:
            parts.append(runner.play(EvaluationRequest(seating, 1, seed)))
    episodes = concatenate(parts, 2)
    logged, lucky = episode_metrics(game.spec, episodes), np.mean(episodes.returns)
    assert 0 < lucky < 1
    assert (logged["game/cost"], logged["game/nested/toll"]) == (steps / 2, steps)
    assert logged["game/done"] == (steps + 1) / 2
    assert (logged["game/lucky"], logged["game/fine"]) == pytest.approx((lucky, 2 * lucky))
    assert (logged["game/fine/episodes"], logged["game/prize/episodes"]) == (12, 12 * lucky)


def test_a_game_without_infos_refuses_to_reduce_them(cli):
    outcome = cli("evaluate", "env.factory=games.generated_games:Arrays", "env.metrics={level:sum}")
    assert outcome.status == 2 and "Remove env.metrics" in outcome.err
