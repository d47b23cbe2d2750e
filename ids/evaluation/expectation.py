"""What to expect of a model in use: its mean over the conditions, at its one threshold."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ids.evaluation.conditions import Conditions
from ids.evaluation.held_out import HeldOut
from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows


def expectation(
    score: Callable[[Flows], Scores], threshold: float, held_out: Sequence[HeldOut]
) -> tuple[dict[str, float], dict[str, Any]]:
    """Metrics and details, from the conditions of the test flows of one or more tasks."""
    conditions = measured(score, threshold, [each.test_conditions for each in held_out])
    rates = [own["fpr"] for own in conditions.values() if "fpr" in own]
    metrics = {
        "expected_f1": mean_f1(conditions),
        "expected_fpr": fmean(rates) if rates else np.nan,
        "worst_f1": min(own["f1"] for own in conditions.values()),
        "worst_fpr": max(rates, default=np.nan),
    }
    last = held_out[-1]
    about = {"benign_per_day": last.benign_per_day, "split_by": last.made_by}
    return metrics, {"conditions": conditions} | about


def measured(
    score: Callable[[Flows], Scores], threshold: float, tasks: Sequence[Conditions]
) -> dict[str, dict[str, float]]:
    """Each condition's metrics, as means over the tasks that have them."""
    found: dict[str, dict[str, list[float]]] = {}
    for task in tasks:
        for name, metrics in task.measured(score(task.flows), threshold).items():
            for metric, value in metrics.items():
                found.setdefault(name, {}).setdefault(metric, []).append(value)
    return {name: {metric: fmean(v) for metric, v in own.items()} for name, own in found.items()}


def mean_f1(conditions: dict[str, dict[str, float]]) -> float:
    return fmean(own["f1"] for own in conditions.values())
