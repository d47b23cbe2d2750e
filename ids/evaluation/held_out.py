"""The flows that a model is judged on, and what is reported of them."""

from dataclasses import dataclass

import numpy as np

from ids.evaluation.metrics import Scores, intervals
from ids.flows.encoded import Flows
from ids.flows.space import FeatureSpace
from ids.flows.split import Split
from ids.flows.table import FlowTable, Labels


@dataclass(frozen=True, eq=False)
class HeldOut:
    flows: Flows  # one graph, apart from the training flows'
    labels: Labels
    validation: np.ndarray  # masks over the flows
    test: np.ndarray

    @classmethod
    def of(cls, table: FlowTable, split: Split, space: FeatureSpace) -> "HeldOut":
        labels = table.require_labels().take(split.held_out)
        return cls(Flows.encode(table, space, split.held_out), labels, split.validation, split.test)

    def metrics(self, scores: Scores, threshold: float) -> dict[str, float]:
        """`val_f1`, and the metrics of the test flows."""
        (validation,), (test,) = (
            scores.rankings(self.labels, part) for part in (self.validation, self.test)
        )
        return {"val_f1": validation.at(threshold)["f1"], **test.metrics(threshold)}

    def tested(self, scores: Scores, threshold: float) -> tuple[Labels, np.ndarray]:
        """The test flows' labels, and which of them are flagged."""
        return self.labels.take(self.test), scores.by_flow()[self.test] > threshold

    def f1_interval(self, scores: Scores, threshold: float) -> list[float]:
        labels, flagged = self.tested(scores, threshold)
        return intervals(flagged, labels, self.flows.flow_pair[self.test])["f1"]
