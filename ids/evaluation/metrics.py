"""Detection metrics on tallies: rows that each stand for some attack and some benign flows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ids.flows.table import Labels

_REDRAWS = 400


def macro_f1(tp: ArrayLike, fp: ArrayLike, fn: ArrayLike, tn: ArrayLike) -> np.ndarray:
    """The mean F1 of the labels that some flow really has, elementwise.

    Counting an absent label too would let one false alarm halve the F1 of benign traffic.
    """
    tp, fp, fn, tn = np.broadcast_arrays(tp, fp, fn, tn)
    hits, occurs = 2.0 * np.stack([tp, tn]), np.stack([tp + fn, tn + fp]) > 0
    per_label = np.divide(hits, hits + fp + fn, out=np.zeros_like(hits), where=occurs)
    return per_label.sum(axis=0) / np.maximum(occurs.sum(axis=0), 1)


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

    def metrics(self, threshold: float) -> dict[str, float]:
        """All that is reported of some flows; NaN for what needs a label that none has."""
        return self.at(threshold) | {
            "pr_auc": self.pr_auc(),
            "roc_auc": self.roc_auc(),
            "recall_at_1pct_fpr": self.recall_at_fpr(0.01),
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


@dataclass(frozen=True)
class Scores:
    """Higher is more suspicious. Flows that must score alike may share a row."""

    values: np.ndarray  # [variants, rows]: one fit may serve several settings
    of_flow: np.ndarray | None = None  # [flows], the row of each; None if each has its own

    @classmethod
    def tallied(cls, by_flow: np.ndarray) -> "Scores":
        """A row for each distinct score, since sorting millions of flows is slow."""
        of_flow, distinct = pd.factorize(by_flow)
        return cls(distinct[None], of_flow)

    def by_flow(self, variant: int = 0) -> np.ndarray:
        return self.values[variant] if self.of_flow is None else self.values[variant][self.of_flow]

    def counts(self, mask: np.ndarray) -> np.ndarray:
        """[rows]: how many of the flows in `mask` each stands for."""
        if self.of_flow is None:
            return mask
        return np.bincount(self.of_flow[mask], minlength=self.values.shape[1])

    def rankings(self, labels: Labels, part: np.ndarray | bool = True) -> list[Ranking]:
        """For each variant, of the labelled flows in the mask `part`."""
        attacks, benign = self.counts(labels.attack & part), self.counts(labels.benign & part)
        return [Ranking.of(scores, attacks, benign) for scores in self.values]

    def beside(self, *others: "Scores") -> "Scores":
        """The scores of these flows, and then of the others'."""
        if not others:
            return self
        parts, start, of_flow = (self, *others), 0, []
        for part in parts:
            rows = part.values.shape[1]
            of_flow.append(start + (np.arange(rows) if part.of_flow is None else part.of_flow))
            start += rows
        return Scores(np.hstack([part.values for part in parts]), np.concatenate(of_flow))

    def only(self, variant: int) -> "Scores":
        return Scores(self.values[[variant]], self.of_flow)


def recall_by_class(parts: Iterable[tuple[Labels, np.ndarray]]) -> dict[str, float]:
    """The share of each attack class that is flagged, over several (labels, flagged)."""
    flows: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for labels, flagged in parts:
        for tally, rows in ((flows, labels.attack), (found, labels.attack & flagged)):
            counts = np.bincount(labels.classes.codes[rows]).tolist()
            tally.update(dict(zip(map(str, labels.classes.categories), counts, strict=False)))
    return {name: found[name] / count for name, count in sorted(flows.items()) if count}


def mean_metrics(each: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean over those that define it."""
    defined = {key: [own[key] for own in each if not np.isnan(own[key])] for key in each[0]}
    return {key: float(np.mean(values or np.nan)) for key, values in defined.items()}


def intervals(flagged: np.ndarray, labels: Labels, pair: np.ndarray) -> dict[str, list[float]]:
    """95% of the F1, recall and false-positive rate when the host pairs are drawn again.

    Pairs and not flows, because the flows of one pair are not independent.
    """
    known = labels.known
    outcome = 2 * ~flagged[known] + ~labels.attack[known]  # tp, fp, fn, tn
    _, pair = np.unique(pair[known], return_inverse=True)
    confusion = np.bincount(4 * pair + outcome, minlength=4 * (pair.max() + 1)).reshape(-1, 4)
    kinds, pairs = np.unique(confusion, axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    tp, fp, fn, tn = (rng.multinomial(pairs.sum(), pairs / pairs.sum(), _REDRAWS) @ kinds).T
    drawn = {"f1": macro_f1(tp, fp, fn, tn)}
    for name, (part, rest) in {"recall": (tp, fn), "fpr": (fp, tn)}.items():
        if (some := part + rest > 0).any():
            drawn[name] = part[some] / (part + rest)[some]
    return {name: np.quantile(values, [0.025, 0.975]).tolist() for name, values in drawn.items()}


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
