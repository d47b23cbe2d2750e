"""Groups of attack classes, each of which is left out of one training to be met as new."""

from dataclasses import dataclass

import numpy as np

from ids.evaluation.kinds import centres_of, nearest_kind
from ids.flows.table import Labels

_MOST_CLUSTERED = 6000


@dataclass(frozen=True)
class ClassGroups:
    """Made of training flows alone. Where they have one attack class, clusters stand in."""

    count: int
    of_class: np.ndarray | None = None  # [classes]
    centres: np.ndarray | None = None  # [groups, features]

    @classmethod
    def of(
        cls, features: np.ndarray, labels: Labels, groups: int, rng: np.random.Generator
    ) -> "ClassGroups | None":
        """None if the attacks cannot be parted, since leaving one group out would leave none."""
        if groups < 2 or not labels.attack.any():
            return None
        sizes = np.bincount(
            labels.classes.codes[labels.attack], None, len(labels.classes.categories)
        )
        if (classes := int(np.count_nonzero(sizes))) > 1:
            count, place = min(groups, classes), np.argsort(np.argsort(-sizes, kind="stable"))
            return cls(count, of_class=(place % count).astype(np.int8))
        some = features[rng.permutation(np.flatnonzero(labels.attack))[:_MOST_CLUSTERED]]
        centres = centres_of(some, groups, rng)
        centres = centres[np.unique(nearest_kind(some, centres))]
        return cls(len(centres), centres=centres) if len(centres) > 1 else None

    def masks(self, features: np.ndarray, labels: Labels) -> list[np.ndarray]:
        """For each group, which flows are its attacks."""
        group, attack = np.full(len(features), -1, np.int8), labels.attack
        if self.of_class is not None:
            group[attack] = self.of_class[labels.classes.codes[attack]]
        elif self.centres is not None and attack.any():
            group[attack] = nearest_kind(features[attack], self.centres)
        return [group == each for each in range(self.count)]
