"""The flows that a model is judged on, and what is reported of them."""

from dataclasses import dataclass

import numpy as np

from ids.evaluation.conditions import Conditions
from ids.evaluation.left_out import ClassGroups
from ids.evaluation.metrics import Scores, intervals
from ids.flows.encoded import Flows
from ids.flows.space import FeatureSpace
from ids.flows.split import Split
from ids.flows.table import FlowTable, Labels
from ids.seeding import derive_seed
from ids.settings import Settings

_SHORTEST_CAPTURE_SECONDS = 600  # of which a day's flows are estimated


@dataclass(frozen=True, eq=False)
class HeldOut:
    flows: Flows  # one graph, apart from the training flows'
    labels: Labels
    validation: np.ndarray  # masks over the flows
    test: np.ndarray
    validation_conditions: Conditions | None  # None where the choice is made as published
    test_conditions: Conditions
    benign_per_day: float | None  # flows, at the pace of the capture
    made_by: str  # the kind of split

    @classmethod
    def of(
        cls,
        table: FlowTable,
        split: Split,
        space: FeatureSpace,
        config: Settings,
        groups: ClassGroups | None = None,
    ) -> "HeldOut":
        flows = Flows.encode(table, space, split.held_out)
        labels, new = table.require_labels().take(split.held_out), _of_new_host(table, split)

        def conditions(name: str, part: np.ndarray) -> Conditions:
            rng = np.random.default_rng(derive_seed("conditions", name, config.split_seed))
            rows = rng.permutation(np.flatnonzero(part))
            if table.time is not None:
                rows = rows[np.argsort(table.time[split.held_out[rows]], kind="stable")]
            made = Conditions.of(flows, labels, rows, new, rng)
            if groups is None:
                return made
            masks = groups.masks(flows.features, labels)
            return made.with_new_classes(flows, labels, rows, masks, rng)

        return cls(
            flows,
            labels,
            split.validation,
            split.test,
            None if config.as_published else conditions("validation", split.validation),
            conditions("test", split.test),
            _benign_per_day(table, config.sample),
            split.made_by,
        )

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


def _of_new_host(table: FlowTable, split: Split) -> np.ndarray:
    """[held-out flows]: whether either end has no flow in training."""
    if (hosts := table.hosts) is None:
        return np.zeros(len(split.held_out), bool)
    seen = np.zeros(len(hosts.names), bool)
    seen[hosts.source[split.train]] = seen[hosts.destination[split.train]] = True
    return ~(seen[hosts.source[split.held_out]] & seen[hosts.destination[split.held_out]])


def _benign_per_day(table: FlowTable, sample: float) -> float | None:
    if table.time is None:
        return None
    seconds = np.ptp(np.quantile(table.time, [0.01, 0.99])) / 0.98  # so stray times do not count
    if seconds < _SHORTEST_CAPTURE_SECONDS:
        return None
    return float(table.require_labels().benign.sum() / sample * 86_400 / seconds)
