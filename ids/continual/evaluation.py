"""A replay model on the held-out flows of every task, after learning each."""

from collections.abc import Sequence

import numpy as np

from ids.continual import forgetting, periods
from ids.dataset import Dataset
from ids.evaluation.expectation import expectation, mean_f1, measured
from ids.evaluation.metrics import mean_metrics, recall_by_class
from ids.results import CHOSEN_ON, Result
from ids.scorer import Scorer


def threshold_within(max_fpr: float, scorer: Scorer, tasks: Sequence[Dataset]) -> float:
    """The classifier's own decision, unless a budget of false alarms raises it.

    A cut tuned on old tasks' flows would use what the model is meant to have given up.
    """
    if max_fpr == 1:
        return 0.0
    each = filter(None, (task.held_out.validation_conditions for task in tasks))
    return max(0.0, *(own.lowest_threshold(scorer.scores(own.flows), 0, max_fpr) for own in each))


def evaluate_stages(
    stages: Sequence[Scorer], tasks: Sequence[Dataset], threshold: float, seed: int
) -> Result:
    """`stages` are the untrained network, and the network after each task."""
    held_out = [task.held_out for task in tasks]
    scores = [[stage.scores(each.flows) for each in held_out] for stage in stages]
    cells = [
        [each.metrics(own, threshold) for each, own in zip(held_out, row, strict=True)]
        for row in scores
    ]
    matrices = {
        name: np.array([[cell[name] for cell in row] for row in cells])
        for name in ("f1", "accuracy")
    }
    f1 = matrices["f1"]
    plain, score = mean_metrics(cells[-1]), stages[-1].scores
    expected, details = expectation(score, threshold, held_out)
    validation = [own for each in held_out if (own := each.validation_conditions)]
    by_interval = periods.f1_by_interval(periods.scores_ahead(stages[1:], tasks, threshold))
    metrics = {
        CHOSEN_ON: mean_f1(measured(score, threshold, validation))
        if validation
        else plain["val_f1"],
        **expected,
        **plain,
        "forgetting": forgetting.forgetting(f1),
        **{f"f1_task_{number}": float(score) for number, score in enumerate(f1[-1], 1)},
        "accuracy_forgetting": forgetting.forgetting(matrices["accuracy"]),
        "backward_transfer": forgetting.backward_transfer(f1),
        "forward_transfer": forgetting.forward_transfer(f1),
        "next_f1": by_interval[0],
    }
    curves = {
        f"{name}_by_step/task_{number}": list(enumerate(column))
        for name, matrix in matrices.items()
        for number, column in enumerate(matrix.T.tolist(), 1)
    }
    tested = (each.tested(own, threshold) for each, own in zip(held_out, scores[-1], strict=True))
    details |= {
        "tasks": [task.name for task in tasks],
        **{f"{name}_matrix": matrix[1:].tolist() for name, matrix in matrices.items()},
        "f1_by_interval": by_interval,
        "recall_by_class": recall_by_class(tested),
    }
    return Result(seed, metrics, curves, details)
