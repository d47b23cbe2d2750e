"""Labelled flows that a model keeps of each task, encoded and without addresses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from ids.flows.encoded import Flows
from ids.flows.table import BENIGN, Labels
from ids.storage import Stored

MOST_SAMPLES = 10  # beyond which the oldest tasks share one, so that none gets too small


@dataclass(frozen=True)
class Sample:
    tasks: tuple[str, ...]  # the names of those it is drawn from
    flows: Flows  # a graph of their own
    labels: Labels
    weights: np.ndarray  # [flows]: how many flows each stands for

    @classmethod
    def of(cls, task: str, flows: Flows, labels: Labels, among: np.ndarray, size: int) -> "Sample":
        """About `size` of the labelled flows in the mask `among`."""
        return cls((task,), flows, labels, (among & labels.known).astype(np.float32)).thinned(size)

    @classmethod
    def joined(cls, parts: Sequence["Sample"]) -> "Sample":
        attack = np.concatenate([part.labels.attack for part in parts])
        classes = union_categoricals([part.labels.classes for part in parts])
        return cls(
            tuple(task for part in parts for task in part.tasks),
            Flows.side_by_side([part.flows for part in parts]),
            Labels(attack, classes),
            np.concatenate([part.weights for part in parts]),
        )

    @property
    def name(self) -> str:
        return self.tasks[0] if len(self.tasks) == 1 else f"{self.tasks[0]} to {self.tasks[-1]}"

    def thinned(self, size: int) -> "Sample":
        """Each class keeps its share of `size`, and a rare one more: half as many again at most."""
        rng, counted = np.random.default_rng(0), np.flatnonzero(self.weights)
        codes = self.labels.classes.codes[counted]
        classes = [counted[codes == code] for code in np.unique(codes)]
        weights = np.zeros_like(self.weights)
        for rows in classes:
            share = max(len(rows) / len(counted), 0.5 / len(classes))
            kept = rng.permutation(rows)[: max(1, round(share * size))]
            weights[kept] = self.weights[kept] * self.weights[rows].sum() / self.weights[kept].sum()
        rows = np.flatnonzero(weights)
        return Sample(self.tasks, self.flows.apart([rows]), self.labels.take(rows), weights[rows])

    def stored(self) -> Stored:
        classes = self.labels.classes.remove_unused_categories()
        return Stored(
            {"tasks": list(self.tasks), "classes": list(map(str, classes.categories))},
            {
                "features": self.flows.features,
                "ends": np.stack([self.flows.source, self.flows.destination]),
                "class": classes.codes,
                "weights": self.weights,
            },
        )

    @classmethod
    def restore(cls, stored: Stored) -> "Sample":
        arrays = stored.arrays
        classes = pd.Categorical.from_codes(arrays["class"], pd.Index(stored.meta["classes"]))
        flows = Flows.of(arrays["features"], *arrays["ends"])
        labels = Labels(np.asarray(classes != BENIGN), classes)
        return cls(tuple(stored.meta["tasks"]), flows, labels, arrays["weights"])


def within(size: int, samples: Sequence[Sample]) -> tuple[Sample, ...]:
    """The samples, thinned to equal shares of `size`, so that a model does not grow with age."""
    if (surplus := len(samples) - MOST_SAMPLES) > 0:
        samples = [Sample.joined(samples[: surplus + 1]), *samples[surplus + 1 :]]
    return tuple(sample.thinned(size // len(samples)) for sample in samples)
