import numpy as np
import pytest
from scipy import stats

from marl.stats.aggregates import (
    interquartile_mean,
    probability_of_improvement,
    seed_band,
    seed_mean,
)


def test_the_interquartile_mean_is_scipys_trimmed_mean():
    tasks = [[1, 9, 4, 1000], [2, 3, -50], [7, 8, 5]]
    assert interquartile_mean(tasks)[0] == stats.trim_mean(np.concatenate(tasks), 0.25)


def test_the_bootstrap_redraws_seeds_and_not_tasks():
    assert interquartile_mean([[0] * 3, [10] * 3]) == (5, 5, 5)
    assert np.isnan(interquartile_mean([[0], [10]])[1:]).all()


@pytest.mark.parametrize(("means", "seeds"), [([0], 5), ([0], 10), ([-1, 0, 1], 5)])
def test_interquartile_intervals_cover_the_truth_with_few_seeds(means, seeds):
    runs = np.random.default_rng(0).normal(np.c_[means], size=(600, len(means), seeds))
    _, low, high = np.array([interquartile_mean(scores) for scores in runs]).T
    assert 0.93 <= np.mean((low <= 0) & (high >= 0)) <= 0.97


def test_the_probability_of_improvement_is_the_mean_mann_whitney_statistic():
    first, second = [[1, 2, 3], [5, 5]], [[2, 0], [5, 9, 1, 7]]
    each = [
        stats.mannwhitneyu(ours, theirs).statistic / len(ours) / len(theirs)
        for ours, theirs in zip(first, second, strict=True)
    ]
    assert probability_of_improvement(first, second)[0] == pytest.approx(np.mean(each))


def test_few_seeds_get_no_interval_and_a_rates_stays_a_rate():
    assert np.isnan([seed_mean([1, 1, 1, 0])[1:], interquartile_mean([[1, 1, 1, 0]])[1:]]).all()
    rates = [1, 1, 1, 0, 0.9]
    low, high = stats.ttest_1samp(rates, 0).confidence_interval()
    assert high > 1 and seed_mean(rates, (0, 1)) == pytest.approx((0.78, low, 1))
    _, low, high = interquartile_mean([rates], bounds=(0, 1))
    assert 0 <= low < high == 1


def test_a_few_wins_are_no_certainty():
    estimate, low, high = probability_of_improvement([[3, 4]], [[1, 2]])
    assert estimate == high == 1 and low < 0.5
    assert probability_of_improvement([[1, 2]], [[3, 4]]) == pytest.approx((0, 0, 1 - low))


def test_improvement_intervals_cover_the_truth_93_to_97_percent_of_the_time():
    runs, truth = np.random.default_rng(0).normal(size=(800, 2, 2, 8)), stats.norm.cdf(0.5**1.5)
    _, low, high = np.array([probability_of_improvement(a + 0.5, b) for a, b in runs]).T
    assert 0.93 <= np.mean((low <= truth) & (truth <= high)) <= 0.97


def test_a_band_spans_the_steps_that_every_seed_reached():
    band = seed_band([([0, 10, 20, 30], [0, 10, np.nan, 30]), ([5, 25], [7, 27])] * 3)
    assert band.steps.tolist() == [5, 10, 25]
    assert band.mean == pytest.approx([6, 11, 26])
    assert band.high - band.mean == pytest.approx([stats.t.ppf(0.975, 5) / 5**0.5] * 3)


def test_a_band_of_one_seed_or_none_has_no_bounds():
    band = seed_band([(range(1000), range(1000))], points=4)
    assert band.mean.tolist() == [0, 333, 666, 999] and np.isnan(band.low).all()
    assert seed_band([([1], [np.nan])]).mean.size == seed_band([]).steps.size == 0
