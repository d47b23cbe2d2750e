"""What `sweeps score` says: a few lines on each file, and then on all of them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ids.evaluation.drift import Change
from ids.evaluation.metrics import Scores
from ids.flows.table import FlowTable, Hosts, Labels
from ids.models import Model
from sweeps.report.printing import print_lines, print_table
from sweeps.scoring.drift import notice
from sweeps.scoring.outputs import Output

_HOSTS_LISTED = 10


def title(table: FlowTable) -> str:
    return f"{table.name} (simulated)" if table.simulated else table.name


class Summary:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._sources: list[pd.DataFrame] = []

    def add(
        self, table: FlowTable, scores: np.ndarray, flagged: np.ndarray, changes: list[Change]
    ) -> None:
        """Prints all that is said of one scored file."""
        if not len(table):
            print_lines(f"{title(table)}: no flows.")
            return
        share = f"{flagged.sum():,} of {len(table):,} flows flagged ({flagged.mean():.1%})"
        print_lines(f"{title(table)}: {share}.", *notice(changes, flagged))
        if table.labels and table.labels.known.any():
            print_lines(_against_labels(scores, self._model.trained.threshold, table.labels))
        if table.hosts:
            self._sources.append(_by_source(table.hosts, scores, flagged))

    def finish(self, scores_to: Output | None, alerts_to: Output | None, alerts: pa.Table) -> None:
        if self._model.origin.get("simulated"):
            print_lines("The model was trained on simulated traffic.")
        if self._sources:
            print_table("Most suspicious sources", _most_suspicious(pd.concat(self._sources)))
        print_lines("")
        if scores_to:
            print_lines(f"Scores: {scores_to.name}")
        if alerts_to:
            print_lines(f"Alerts: {alerts_to.name} ({len(alerts):,})")
        if not scores_to and not alerts_to:
            print_lines("Add --out FILE to write the scores, or --alerts FILE for alerts.")


def _by_source(hosts: Hosts, scores: np.ndarray, flagged: np.ndarray) -> pd.DataFrame:
    flows, alerts, total = (np.bincount(hosts.source, w) for w in (None, flagged, scores))
    sums = {"flows": flows, "flagged": alerts.astype(int), "total": total}
    return pd.DataFrame({"source": hosts.names[: len(flows)], **sums})[flows > 0]


def _most_suspicious(sums: pd.DataFrame) -> pd.DataFrame:
    """Sources with the most flagged flows first, and among equals the highest mean score."""
    sources = sums.groupby("source", sort=False, as_index=False).sum()
    sources["mean score"] = sources.pop("total") / sources["flows"]
    return sources.nlargest(_HOSTS_LISTED, ["flagged", "mean score"])


def _against_labels(scores: np.ndarray, threshold: float, labels: Labels) -> str:
    (ranking,) = Scores.tallied(scores).rankings(labels)
    at = ranking.metrics(threshold)
    if not labels.attack.any():
        return f"Every labelled flow is benign: false-positive rate {at['fpr']:.3f}."
    if not labels.benign.any():
        return f"Every labelled flow is an attack: recall {at['recall']:.3f}."
    return (
        f"Against its labels: macro F1 {at['f1']:.3f}, ROC-AUC {at['roc_auc']:.3f}, PR-AUC "
        f"{at['pr_auc']:.3f}, recall {at['recall']:.3f}, false-positive rate {at['fpr']:.3f}."
    )
