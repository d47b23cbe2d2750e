"""The two controls that read labels, and fit nothing."""

from dataclasses import dataclass

import numpy as np

from ids.dataset import Training
from ids.evaluation.held_out import HeldOut
from ids.evaluation.metrics import Scores, recall_by_class
from ids.evaluation.thresholds import best_f1
from ids.flows.encoded import Flows
from ids.results import CHOSEN_ON, Result
from ids.scorer import Scorer
from ids.storage import Stored


@dataclass(frozen=True)
class KnownSources(Scorer):
    """Flags every flow whose source attacked in training. It knows only one table's hosts."""

    attackers: np.ndarray

    @classmethod
    def fit(cls, training: Training) -> "KnownSources":
        flows = training.flows
        return cls(np.unique(flows.hosts[flows.source[training.labels.attack]]))

    def score(self, flows: Flows) -> Scores:
        by_pair = np.isin(flows.hosts[flows.pairs[0]], self.attackers)
        return Scores(by_pair[None].astype(np.float64), flows.flow_pair)

    def allowed_thresholds(self) -> np.ndarray:
        return np.array([[0.5]])

    def stored(self) -> Stored:
        return Stored(arrays={"attackers": self.attackers})


def pair_ceiling(held_out: HeldOut, seed: int) -> Result:
    """Each host pair scores its true share of attacks, cut where that is best. It cheats."""
    labels, flows = held_out.labels, held_out.flows

    def cheat(part: np.ndarray) -> tuple[Scores, float]:
        attacks, known = (
            np.bincount(flows.flow_pair, part & mask) for mask in (labels.attack, labels.known)
        )
        scores = Scores((attacks / np.maximum(known, 1))[None], flows.flow_pair)
        return scores, best_f1(scores.rankings(labels, part)).threshold

    scores, threshold = cheat(held_out.test)
    val_f1 = held_out.metrics(*cheat(held_out.validation))["val_f1"]
    recall = recall_by_class([held_out.tested(scores, threshold)])
    details = {"recall_by_class": recall, "threshold": threshold}
    return Result(
        seed,
        held_out.metrics(scores, threshold) | {"val_f1": val_f1, CHOSEN_ON: val_f1},
        details=details,
    )
