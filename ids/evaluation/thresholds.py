"""Choosing a model's variant and threshold. Only validation labels are read here."""

from collections.abc import Sequence

import numpy as np

from ids.evaluation.metrics import Ranking


def best_f1(rankings: Sequence[Ranking], allowed: np.ndarray | None = None) -> tuple[int, float]:
    """The variant and threshold of the best macro F1.

    The threshold is the best cut, or else the best of that variant's row of `allowed`.
    """
    options = []
    for variant, ranking in enumerate(rankings):
        for threshold in [ranking.best_threshold()] if allowed is None else allowed[variant]:
            options.append((ranking.at(threshold)["f1"], variant, float(threshold)))
    _, variant, threshold = max(options, key=lambda option: option[0])
    return variant, threshold


def threshold_at(scores: np.ndarray, alert_rate: float) -> float:
    """The cut that flags the share nearest `alert_rate`: equal scores cannot be parted."""
    everything = np.ones(len(scores), bool)
    ranking = Ranking.of(scores, everything, ~everything)
    cut = int(np.abs(ranking.tp[:-1] - alert_rate * len(scores)).argmin())
    return float(ranking.scores[max(cut - 1, 0)] + ranking.scores[cut]) / 2
