"""Whether a model got clearly worse on some labelled flows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtrc

from ids.errors import InputError
from ids.evaluation.metrics import macro_f1

MAX_LOSS = 5.0  # points of macro F1
_MAX_LOSS_FOR_NOTHING = 1.0  # where no task gains in return
_CHANCE = 0.05


class WorseModel(InputError):
    """An update is refused. `report` is what would have been the model's `origin["update"]`."""

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report or {}


@dataclass(frozen=True)
class Comparison:
    """Two models' verdicts on the same labelled flows. Each array is [flows]."""

    task: str
    measured_on: str
    attack: np.ndarray
    before: np.ndarray
    after: np.ndarray
    weights: np.ndarray | None = None

    def f1(self, flagged: np.ndarray) -> float:
        outcome = 2 * ~flagged + ~self.attack  # tp, fp, fn, tn
        return float(macro_f1(*np.bincount(outcome, self.weights, minlength=4)))

    @property
    def gain(self) -> float:
        """In points of F1."""
        return 100 * (self.f1(self.after) - self.f1(self.before))

    def loses_more_than(self, points: float) -> bool:
        """Whether F1 falls that far, and by more flows of one label than chance would turn."""
        if -self.gain <= points:
            return False
        turned, wrong = self.before != self.after, self.after != self.attack
        return any(
            bdtrc(np.sum(own & wrong) - 1, own.sum(), 0.5) < _CHANCE  # a sign test
            for own in (turned & self.attack, turned & ~self.attack)
        )

    def row(self) -> dict[str, Any]:
        about = {"task": self.task, "measured_on": self.measured_on, "flows": len(self.attack)}
        return about | {"f1_before": self.f1(self.before), "f1_after": self.f1(self.after)}


def gains_anywhere(comparisons: Sequence[Comparison]) -> bool:
    return any(own.gain > 0 for own in comparisons)


def clear_harm(comparisons: Sequence[Comparison], max_loss: float) -> str:
    """In words; empty if there is none. A limit that the user has raised holds as it is."""
    for_nothing = not gains_anywhere(comparisons)
    if for_nothing and max_loss <= MAX_LOSS:
        max_loss = min(max_loss, _MAX_LOSS_FOR_NOTHING)
    worse = (own.row() for own in comparisons if own.loses_more_than(max_loss))
    falls = (f"{r['task']} from {r['f1_before']:.3f} to {r['f1_after']:.3f}" for r in worse)
    if not (listed := " and on ".join(falls)):
        return ""
    return f"lowers macro F1 on {listed}" + ", and raises it nowhere" * for_nothing
