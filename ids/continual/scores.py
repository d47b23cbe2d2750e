"""Scores on held-out flows, and what a matrix of them says about forgetting.

R[i][j] is the score on task j after learning i tasks: row 0 is the untrained network.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ids.continual.data import Task
from ids.metrics import Ranking

THRESHOLD = 0.0  # the classifier's own decision: no cut is tuned


def detection(logits: np.ndarray, attack: np.ndarray, counted: np.ndarray) -> dict[str, float]:
    """The metrics of the `counted` flows; NaN for those that need a label which is absent."""
    ranking = Ranking.of(logits, attack & counted, ~attack & counted)
    return ranking.at(THRESHOLD) | {
        "pr_auc": ranking.pr_auc(),
        "recall_at_1pct_fpr": ranking.recall_at_fpr(0.01),
    }


def mean_over_tasks(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean over the tasks that define it."""
    defined = {key: [s[key] for s in scores if not np.isnan(s[key])] for key in scores[0]}
    return {key: float(np.mean(values or np.nan)) for key, values in defined.items()}


def forgetting(matrix: np.ndarray) -> float:
    """Points lost from each earlier task's best score before the last task, on average."""
    lost = [matrix[j + 1 : -1, j].max() - matrix[-1, j] for j in range(matrix.shape[1] - 1)]
    return 100 * float(np.mean(lost))


def backward_transfer(matrix: np.ndarray) -> float:
    """Points that each earlier task has gained since it was learned, on average."""
    return 100 * float(np.mean((matrix[-1] - matrix[1:].diagonal())[:-1]))


def forward_transfer(matrix: np.ndarray) -> float:
    """Points by which each later task, just before it is learned, beats the untrained network."""
    return 100 * float(np.mean((matrix.diagonal() - matrix[0])[1:]))


def recall_by_class(tasks: Sequence[Task], logits: Sequence[np.ndarray]) -> dict[str, float]:
    """The share of each attack class's test flows that is flagged, over all tasks."""
    flows: Counter[str] = Counter()
    flagged: Counter[str] = Counter()
    for task, task_logits in zip(tasks, logits, strict=True):
        attacks = task.attack & task.test
        for tally, rows in ((flows, attacks), (flagged, attacks & (task_logits > THRESHOLD))):
            counts = np.bincount(task.classes[rows]).tolist()
            tally.update(dict(zip(task.class_names, counts, strict=False)))
    return {name: flagged[name] / count for name, count in sorted(flows.items()) if count}
