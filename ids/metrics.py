"""Detection metrics on tallies: rows that each stand for some attack and some benign flows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def macro_f1(tp: ArrayLike, fp: ArrayLike, fn: ArrayLike, tn: ArrayLike) -> np.ndarray:
    """Mean F1 of the labels that occur in the truth or the prediction, elementwise."""
    errors = np.add(fp, fn)
    hits = 2.0 * np.stack(np.broadcast_arrays(tp, tn, errors)[:2])
    totals = hits + errors
    per_label = np.divide(hits, totals, out=np.zeros_like(totals), where=totals > 0)
    return per_label.sum(axis=0) / np.maximum((totals > 0).sum(axis=0), 1)


@dataclass(frozen=True)
class Ranking:
    """Every distinct cut through a list of scores, from flagging nothing to flagging all."""

    scores: np.ndarray  # [k], distinct and descending
    tp: np.ndarray  # [k + 1], attack flows among the i highest scores
    fp: np.ndarray  # [k + 1], benign flows among them

    @classmethod
    def of(cls, scores: np.ndarray, attacks: np.ndarray, benign: np.ndarray) -> "Ranking":
        """`attacks` and `benign` count the flows behind each score; masks will do."""
        rows = np.flatnonzero((attacks > 0) | (benign > 0))
        rows = rows[np.argsort(-scores[rows])]
        ranked = scores[rows].astype(np.float64)
        last = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
        tp, fp = (np.append(0, np.cumsum(flows[rows])[last]) for flows in (attacks, benign))
        return cls(ranked[last], tp, fp)

    def f1_by_cut(self) -> np.ndarray:
        return macro_f1(self.tp, self.fp, self.tp[-1] - self.tp, self.fp[-1] - self.fp)

    def cut_at(self, threshold: float) -> int:
        """The cut that flags the scores above `threshold`."""
        return int(np.searchsorted(-self.scores, -threshold))

    def best_threshold(self) -> float:
        """The cut of the highest macro F1, midway between two distinct scores."""
        if len(self.scores) == 1:
            return float(self.scores[0])
        cut = 1 + int(self.f1_by_cut()[1:-1].argmax())
        return float(self.scores[cut - 1] + self.scores[cut]) / 2

    def at(self, threshold: float) -> dict[str, float]:
        """Macro F1, accuracy, recall and false-positive rate when scores above it are flagged."""
        cut = self.cut_at(threshold)
        tp, fp, attacks, benign = self.tp[cut], self.fp[cut], self.tp[-1], self.fp[-1]
        return {
            "f1": float(macro_f1(tp, fp, attacks - tp, benign - fp)),
            "accuracy": float((tp + benign - fp) / (attacks + benign)),
            "recall": _share(tp, attacks),
            "fpr": _share(fp, benign),
        }

    def pr_auc(self) -> float:
        """Average precision."""
        precision = self.tp[1:] / (self.tp[1:] + self.fp[1:])
        return _share(np.diff(self.tp) @ precision, self.tp[-1])

    def roc_auc(self) -> float:
        area = np.trapezoid(self.tp.astype(np.float64), self.fp)
        return _share(area, float(self.tp[-1]) * float(self.fp[-1]))

    def recall_at_fpr(self, rate: float) -> float:
        cut = np.searchsorted(self.fp, rate * self.fp[-1], side="right") - 1
        return _share(self.tp[cut], self.tp[-1])


def weighted_quantile(values: np.ndarray, counts: np.ndarray, q: ArrayLike) -> np.ndarray:
    """`np.quantile` of `values` repeated `counts` times, without repeating them."""
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    position = np.asarray(q) * (ends[-1] - 1)
    low, high = (
        values[order[np.searchsorted(ends, rank, side="right")]].astype(np.float64)
        for rank in (np.floor(position), np.ceil(position))
    )
    return low + (high - low) * (position - np.floor(position))


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
