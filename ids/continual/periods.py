"""How often to retrain: tasks as periods of one network, each scored before it is learned."""

from collections.abc import Sequence

import numpy as np

from ids.dataset import Dataset
from ids.evaluation.metrics import Ranking
from ids.flows.encoded import Flows
from ids.scorer import Scorer


def scores_ahead(
    models: Sequence[Scorer], periods: Sequence[Dataset], threshold: float
) -> np.ndarray:
    """A[i][j]: the F1 of the model after period i on all flows of a later period j; else NaN.

    None of these flows was trained on, and they form one graph, as they do for `sweeps score`.
    """
    ahead = np.full((len(periods),) * 2, np.nan)
    for j, period in enumerate(periods[1:], 1):
        parts = period.training, period.held_out
        flows = Flows.joined([part.flows for part in parts])
        attack = np.concatenate([part.labels.attack for part in parts])
        benign = np.concatenate([part.labels.benign for part in parts])
        for i, model in enumerate(models[:j]):
            ranking = Ranking.of(model.scores(flows).by_flow(), attack, benign)
            ahead[i, j] = ranking.at(threshold)["f1"]
    return ahead


def f1_by_interval(ahead: np.ndarray) -> list[float]:
    """The mean F1 on all periods but the first, if a new model is deployed every 1, 2, … periods.

    With the last interval, the first model is never replaced.
    """
    later = np.arange(1, len(ahead))
    return [float(ahead[(later - 1) // every * every, later].mean()) for every in later]
