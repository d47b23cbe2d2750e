"""Choosing on validation flows, and reporting on test flows. Held-out labels are read only here."""

from typing import Any

import numpy as np

from ids.contrastive.data import Dataset
from ids.contrastive.detection import Rows, pair_rows
from ids.metrics import Ranking, macro_f1

CONTAMINATIONS = (0.001, 0.01, 0.04, 0.05, 0.1, 0.2)
_BOOTSTRAP_DRAWS = 400


def ranking(scores: np.ndarray, rows: Rows, data: Dataset, part: np.ndarray) -> Ranking:
    attack = data.labels.attack
    return Ranking.of(scores, rows.counts(part & attack), rows.counts(part & ~attack))


def calibrate(
    scores: np.ndarray, rows: Rows, data: Dataset, thresholds: np.ndarray | None = None
) -> tuple[int, float]:
    """The detector setting and threshold of the best validation F1.

    The threshold is the best cut, or else the best of that setting's row of `thresholds`.
    """
    options = []
    for setting, candidate in enumerate(scores):
        ranked = ranking(candidate, rows, data, data.validation)
        for threshold in [ranked.best_threshold()] if thresholds is None else thresholds[setting]:
            options.append((ranked.at(threshold)["f1"], setting, float(threshold)))
    _, setting, threshold = max(options, key=lambda option: option[0])
    return setting, threshold


def assess(
    scores: np.ndarray, threshold: float, rows: Rows, data: Dataset
) -> tuple[dict[str, float], dict[str, Any]]:
    """The metrics and details of a result."""
    test = ranking(scores, rows, data, data.test)
    metrics = {
        "val_f1": ranking(scores, rows, data, data.validation).at(threshold)["f1"],
        **test.at(threshold),
        "pr_auc": test.pr_auc(),
        "roc_auc": test.roc_auc(),
        "recall_at_1pct_fpr": test.recall_at_fpr(0.01),
    }
    attacks = data.test & data.labels.attack
    classes = data.labels.classes[attacks]
    flows = np.bincount(classes.codes)
    found = np.bincount(classes.codes, scores[rows.of_flow[attacks]] > threshold)
    recall = {str(classes.categories[c]): found[c] / flows[c] for c in np.flatnonzero(flows)}
    return metrics, {"recall_by_class": recall, "threshold": threshold}


def f1_interval(flagged: np.ndarray, data: Dataset) -> list[float]:
    """95% of test F1s when host pairs are redrawn: the flows of one pair are not independent."""
    outcome = 2 * ~flagged[data.test] + ~data.labels.attack[data.test]  # tp, fp, fn, tn
    _, pair = np.unique(data.held_out.flow_pair[data.test], return_inverse=True)
    confusion = np.bincount(4 * pair + outcome, minlength=4 * (pair.max() + 1)).reshape(-1, 4)
    kinds, pairs = np.unique(confusion, axis=0, return_counts=True)
    redrawn = np.random.default_rng(0).multinomial(
        pairs.sum(), pairs / pairs.sum(), _BOOTSTRAP_DRAWS
    )
    return np.quantile(macro_f1(*(redrawn @ kinds).T), [0.025, 0.975]).tolist()


def known_sources(data: Dataset) -> tuple[dict[str, float], dict[str, Any]]:
    """Control: flag every flow whose source attacked in training."""
    train, held_out = data.train, data.held_out
    attackers = train.hosts[train.pairs[0, train.flow_pair[data.train_attack]]]
    scores = np.isin(held_out.hosts[held_out.pairs[0]], attackers).astype(np.float64)
    return assess(scores, 0.5, pair_rows(held_out, scores.__getitem__), data)


def pair_ceiling(data: Dataset) -> tuple[dict[str, float], dict[str, Any]]:
    """Control: each pair scores its true share of attacks, cut where that is best. It cheats."""
    rows = pair_rows(data.held_out, np.asarray)

    def cheat(part: np.ndarray) -> tuple[dict[str, float], dict[str, Any]]:
        scores = rows.counts(part & data.labels.attack) / np.maximum(rows.counts(part), 1)
        return assess(scores, ranking(scores, rows, data, part).best_threshold(), rows, data)

    metrics, details = cheat(data.test)
    return metrics | {"val_f1": cheat(data.validation)[0]["val_f1"]}, details
