"""`marl evaluate` against a loop that shares no code with it, on generated games."""

import numpy as np
import pytest
from games import generated_games as generated

import marl

EPISODES, CAP = 20, 8
REDUCE = {"last": lambda values: values[-1], "sum": sum, "mean": np.mean, "max": max}


def plain_loop(played, how):
    """Deals an episode again, and plays the same actions. Gives its returns, length and metrics."""
    episode = generated.Episode(played.rules, played.key)
    returns, said = np.zeros(episode.rules.count), {}
    if how == "last":
        said = {place: [info] for place, info in enumerate(episode.infos) if info}
    while not episode.done and episode.time < CAP:
        episode.step({place: action for t, place, action in played.moves if t == episode.time})
        returns += episode.rewards
        for place, info in enumerate(episode.infos):
            if info:
                said.setdefault(place, []).append(info)
    levels = [REDUCE[how]([info["level"] for info in own]) for own in said.values()]
    hits = [own[-1]["hit"] for own in said.values()]
    metrics = {"level": np.mean(levels), "hit": np.mean(hits)} if said else {}
    return returns, episode.time, episode.done, metrics


@pytest.mark.filterwarnings("ignore::marl.errors.Notice")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("interface", generated.INTERFACES)
def test_evaluate_finds_what_a_plain_loop_finds(interface, seed):
    how, habits = list(REDUCE)[seed % 4], generated.draw_habits(interface, seed)
    names = generated.Rules(seed, habits).names
    settings = generated.env_settings(interface, seed, habits)
    settings["teams"] = {"first": names[:1], "rest": names[1:]}
    settings["factory"] = "games.scored_games:contest" + "_of_arrays" * (interface == "arrays")
    if interface != "arrays":
        settings["metrics"] = {"level": how}
    keys = {f"env.{key}": value for key, value in settings.items()}
    keys |= {"episodes": EPISODES, "max_episode_steps": CAP, "seed": seed}
    result = marl.evaluate(keys)

    # Reference envs are played sixteen at a time, and the last round's spare ones do not count.
    played = generated.PLAYED[-EPISODES if interface == "arrays" else -32 :][:EPISODES]
    generated.PLAYED.clear()
    assert len({episode.key for episode in played}) == EPISODES
    returns, lengths, ended, metrics = zip(*(plain_loop(one, how) for one in played), strict=True)
    returns, ended = np.array(returns), np.array(ended)
    assert [own["returns"] for own in result["agents"].values()] == returns.T.tolist()
    assert result["episode_length"]["mean"] == pytest.approx(np.mean(lengths))
    assert result["cut_short"] == (~ended).sum()
    lead = returns[:, 0] - returns[:, 1:].mean(axis=1)
    for outcome, happened in (("win", lead > 0), ("draw", lead == 0), ("loss", lead < 0)):
        assert result["outcomes"]["first"][outcome]["rate"] == (happened & ended).mean()
    for name in metrics[0] if interface != "arrays" else ():
        assert result["metrics"][name]["mean"] == pytest.approx(np.mean([m[name] for m in metrics]))
        assert result["metrics"][name]["episodes"] == EPISODES
