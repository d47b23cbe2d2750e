"""What training and evaluating one seed gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ids.errors import Diverged
from ids.storage import Stored

CURVE_POINTS = 100

# What picks winners: the mean F1 of the validation conditions or, as published, `val_f1`.
CHOSEN_ON = "val_score"

Curve = list[tuple[int, float]]  # (step, value)


@dataclass(frozen=True)
class Result:
    seed: int
    metrics: dict[str, float] = field(default_factory=dict)  # the columns of results.csv
    curves: dict[str, Curve] = field(default_factory=dict)  # MLflow metrics by step
    details: dict[str, Any] = field(default_factory=dict)  # JSON, for the report
    failure: str | None = None
    seconds: float = 0.0
    device: str = ""
    crashed: bool = False  # the failure is one that another run may not meet
    model: Stored | None = None
    # This result with the very model that was scored. Few are wanted, so it is stored on demand.
    with_model: Callable[[], "Result"] | None = field(default=None, compare=False, repr=False)


def finite_losses(losses: list[float]) -> list[float]:
    """Returns the loss of each epoch, unless training diverged."""
    for epoch in np.flatnonzero(~np.isfinite(losses))[:1]:
        raise Diverged(f"the loss is not finite at epoch {epoch + 1}; try a lower lr")
    return losses


def thinned(values: Sequence[float]) -> Curve:
    """About `CURVE_POINTS` evenly spaced points of a curve, with its first and last."""
    steps = np.linspace(0, len(values) - 1, min(len(values), CURVE_POINTS)).round().astype(int)
    return [(step, float(values[step])) for step in steps.tolist()]
