"""What to expect of a model in use: its mean over the conditions, at its one threshold."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ids.evaluation.conditions import NEW_CLASSES, Conditions, Score
from ids.evaluation.held_out import HeldOut


def expectation(
    score: Score, threshold: float, held_out: Sequence[HeldOut], unaware: Sequence[Score] = ()
) -> tuple[dict[str, float], dict[str, Any]]:
    """Metrics and details, from the conditions of the test flows of one or more tasks."""
    conditions = measured(score, threshold, [each.test_conditions for each in held_out], unaware)
    rates = [own["fpr"] for own in conditions.values() if "fpr" in own]
    metrics = {
        "expected_f1": mean_f1(conditions),
        "expected_fpr": fmean(rates) if rates else np.nan,
        "worst_f1": min(own["f1"] for own in conditions.values()),
        "worst_fpr": max(rates, default=np.nan),
    }
    if NEW_CLASSES in conditions:
        metrics["new_classes_f1"] = conditions[NEW_CLASSES]["f1"]
    last = held_out[-1]
    about = {"benign_per_day": last.benign_per_day, "split_by": last.made_by}
    return metrics, {"conditions": conditions} | about


def measured(
    score: Score, threshold: float, tasks: Sequence[Conditions], unaware: Sequence[Score] = ()
) -> dict[str, dict[str, float]]:
    """Each condition's metrics, as means over the tasks that have them."""
    found: dict[str, dict[str, list[float]]] = {}
    for task in tasks:
        for name, metrics in task.measured(task.scores(score, unaware), threshold).items():
            for metric, value in metrics.items():
                found.setdefault(name, {}).setdefault(metric, []).append(value)
    return {name: {metric: fmean(v) for metric, v in own.items()} for name, own in found.items()}


def mean_f1(conditions: dict[str, dict[str, float]]) -> float:
    return fmean(own["f1"] for own in conditions.values())
