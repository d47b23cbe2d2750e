"""The verdict's error rates, on simulated results whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ids.results import CHOSEN_ON
from sweeps.analysis.statistics import Noise, critical_value
from sweeps.analysis.summary import compare, lead_margin, summarise
from sweeps.analysis.verdict import against_baseline
from sweeps.methods.contrastive.studies import AUGMENTATIONS

DEVIATION = 0.02
NAMES = [f"t{index:03}" for index in range(100)]
BASELINES = dict.fromkeys(NAMES, NAMES[0])


def simulated_f1(rng, planted=0.0, seeds=5):
    """[100 configurations, seeds]. The first is the baseline, and the last has the planted gain."""
    f1 = 0.85 + rng.normal(0, 0.02, seeds) + rng.normal(0, DEVIATION, (len(NAMES), seeds))
    f1[-1] += planted * DEVIATION
    return f1


def as_rows(f1):
    seeds = f1.shape[1]
    fixed = {"status": "ok", "reason": None, "role": "candidate", "device": "cpu", "seconds": 1.0}
    # The hardest case for honesty: validation picks the very configuration that test luck favours.
    scores = {CHOSEN_ON: f1.ravel(), "f1": f1.ravel()}
    scores["f1_gain"] = AUGMENTATIONS.effect.of(f1, f1[0]).ravel()
    keys = {"trial": np.repeat(NAMES, seeds), "seed": np.tile(range(seeds), len(NAMES))}
    return pd.DataFrame(keys | fixed | scores)


def summary_of(rows):
    return summarise(rows, [CHOSEN_ON, "f1", "f1_gain"], AUGMENTATIONS.effect, 5, BASELINES)


def named_winner(f1):
    """The configuration that the verdict calls better than the baseline, if any."""
    rows = as_rows(f1)
    summary = summary_of(rows)
    results = SimpleNamespace(
        seeds=5,
        rows=pd.DataFrame({"method": ["anomal-e"]}),
        name_of=str,
        study=AUGMENTATIONS,
        trials={name: SimpleNamespace(baseline=NAMES[0]) for name in NAMES},
        comparison=lambda _: compare(rows, "f1_gain", BASELINES),
    )
    return summary["trial"][0] if "is better" in against_baseline(results, "", summary)[0] else None


def test_with_no_true_difference_a_false_winner_is_rare():
    rng = np.random.default_rng(0)
    assert np.mean([named_winner(simulated_f1(rng)) is not None for _ in range(400)]) <= 0.05


def test_a_gain_of_three_deviations_is_found():
    rng = np.random.default_rng(1)
    assert np.mean([named_winner(simulated_f1(rng, 3)) == NAMES[-1] for _ in range(150)]) >= 0.8


def test_the_intervals_hold_together_and_the_best_is_among_the_tied():
    rng, covered, tied = np.random.default_rng(2), [], []
    for _ in range(2000):
        f1 = simulated_f1(rng)
        means, noise = f1.mean(axis=1), Noise.pooled([f1])
        covered.append(np.abs(means - means[0]).max() <= noise.margin(99))
        tied.append(means[0] >= means.max() - noise.margin(99, two_sided=False))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)
    assert np.mean(tied) == pytest.approx(0.95, abs=0.015)
    summary = summary_of(as_rows(simulated_f1(rng, planted=8)))
    assert summary.loc[summary["tied_with_best"], "trial"].tolist() == [NAMES[-1]]


@pytest.mark.parametrize("degrees_of_freedom", [1, 4, 396])
def test_one_comparison_is_students_test(degrees_of_freedom):
    assert critical_value(1, degrees_of_freedom, 0.05, True) == pytest.approx(
        stats.t.isf(0.025, degrees_of_freedom), 0.01
    )


def test_the_critical_value_is_dunnetts():
    samples = np.random.default_rng(0).normal(size=(8, 5))
    interval = stats.dunnett(*samples[1:], control=samples[0], rng=0).confidence_interval()
    error = np.sqrt(samples.var(axis=1, ddof=1).mean() * 2 / 5)
    expected = (interval.high - interval.low)[0] / 2 / error
    assert critical_value(7, 32, 0.05, True) == pytest.approx(expected, rel=0.005)


def test_the_advised_number_of_seeds_has_the_promised_power():
    rng = np.random.default_rng(3)
    seeds = Noise(DEVIATION, 396, 5).seeds_to_detect(DEVIATION, 99)
    repeats = (simulated_f1(rng, planted=1, seeds=seeds) for _ in range(600))
    found = [f1[-1].mean() - f1[0].mean() > Noise.pooled([f1]).margin(99) for f1 in repeats]
    assert np.mean(found) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("deviation", [0, 0.01, 0.4, 3, 40])
def test_the_advised_number_of_seeds_is_the_least_that_suffices_and_takes_few_steps(deviation):
    def suffices(seeds):
        noise = Noise(deviation, 9 * (seeds - 1), seeds)
        return noise.margin(9) + stats.norm.ppf(0.8) * deviation * (2 / seeds) ** 0.5 <= 1

    critical_value.cache_clear()
    seeds = Noise(deviation, 9, 2).seeds_to_detect(1, 9)
    assert critical_value.cache_info().misses < 20
    assert suffices(seeds)
    assert seeds == 2 or not suffices(seeds - 1)


def test_a_control_or_a_configuration_with_a_failed_seed_cannot_win():
    f1 = simulated_f1(np.random.default_rng(4))
    f1[[1, 2, 3]] += [[0.3], [0.25], [0.2]]
    rows = as_rows(f1)
    rows.loc[rows["trial"] == NAMES[1], "role"] = "control"
    rows.loc[(rows["trial"] == NAMES[2]) & (rows["seed"] == 0), "status"] = "failed"
    assert summary_of(rows)["trial"][0] == NAMES[3]


def test_quiet_candidates_do_not_hide_the_noise_of_the_two_compared():
    rng, misses = np.random.default_rng(5), []
    for _ in range(300):
        f1 = np.full((len(NAMES), 5), 0.85)
        f1[-1] += rng.normal(0, DEVIATION, 5)
        margin = lead_margin(as_rows(f1), pd.Series(NAMES[:5]), NAMES[-1])
        misses.append(abs(f1[-1].mean() - 0.85) > margin)
    assert np.mean(misses) < 0.08
