"""Choosing a model's variant and threshold. Only validation labels are read here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ids.evaluation.conditions import Conditions
from ids.evaluation.metrics import Ranking, Scores


class Choice(NamedTuple):
    variant: int
    threshold: float
    score: float  # what made it the best


def best_f1(rankings: Sequence[Ranking], allowed: np.ndarray | None = None) -> Choice:
    """The variant and threshold of the best macro F1.

    The threshold is the best cut, or else the best of that variant's row of `allowed`.
    """
    options = []
    for variant, ranking in enumerate(rankings):
        for threshold in [ranking.best_threshold()] if allowed is None else allowed[variant]:
            options.append(Choice(variant, float(threshold), ranking.at(threshold)["f1"]))
    return max(options, key=lambda option: option.score)


def best_across(
    conditions: Conditions, scores: Scores, max_fpr: float, allowed: np.ndarray | None = None
) -> Choice:
    """The variant and threshold of the best mean F1 that keep to `max_fpr` in every condition.

    Where no threshold of `allowed` keeps to it, one is raised until it does.
    """
    options = []
    for variant in range(len(scores.values)):
        cuts = conditions.cuts(scores, variant) if allowed is None else np.sort(allowed[variant])
        cuts = np.maximum(cuts, conditions.lowest_threshold(scores, variant, max_fpr))
        f1 = conditions.outcomes(scores, variant, cuts).f1.mean(axis=0)
        options.append(Choice(variant, float(cuts[f1.argmax()]), float(f1.max())))
    return max(options, key=lambda option: option.score)


def threshold_at(scores: np.ndarray, alert_rate: float) -> float:
    """The cut that flags the share nearest `alert_rate`: equal scores cannot be parted."""
    everything = np.ones(len(scores), bool)
    ranking = Ranking.of(scores, everything, ~everything)
    cut = int(np.abs(ranking.tp[:-1] - alert_rate * len(scores)).argmin())
    return float(ranking.scores[max(cut - 1, 0)] + ranking.scores[cut]) / 2
