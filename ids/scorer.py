"""The seam for a model: what a method's `fit` returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ids.errors import Diverged, InputError
from ids.evaluation.classes import with_benign
from ids.evaluation.drift import Change, KnownTraffic, sampled
from ids.evaluation.metrics import Scores
from ids.evaluation.usual import Usual
from ids.flows.encoded import Flows
from ids.flows.space import FeatureSpace
from ids.flows.table import FlowTable
from ids.results import Curve
from ids.settings import Settings
from ids.storage import Stored
from ids.updating.corrections import Corrections
from ids.updating.kept import Kept


class Scorer(ABC):
    """Scores encoded flows, and stores itself as arrays and JSON. Two methods are required."""

    @abstractmethod
    def score(self, flows: Flows) -> np.ndarray | Scores:
        """A score for each flow; higher is more suspicious.

        It may depend only on the flows that are connected to it, and not on their order.
        """

    @abstractmethod
    def stored(self) -> Stored:
        """All that the method's `restore` needs."""

    @property
    def needs_hosts(self) -> bool:
        return True

    def variant(self, index: int) -> "Scorer":
        """If one fit serves several settings: the scorer of that row of its `Scores`."""
        return self

    def at_threshold(self, threshold: float) -> "Scorer":
        """The scorer to use once its threshold is chosen. It may lower scores, but raise none."""
        return self

    def allowed_thresholds(self) -> np.ndarray | None:
        """[variants, thresholds], unless the threshold may lie anywhere."""
        return None

    def attack_classes(self, flows: Flows) -> pd.Categorical | None:
        """The class that each flow would have if it were an attack; see `names_classes`."""
        return None

    def embeddings(self, flows: Flows) -> np.ndarray | None:
        """[flows, width], if it has any."""
        return None

    def curves(self) -> dict[str, Curve]:
        """What was measured in training, such as the loss."""
        return {}

    def details(self) -> dict[str, object]:
        """JSON for the journal."""
        return {}

    def scores(self, flows: Flows) -> Scores:
        """`score`, checked. Both a sweep and `sweeps score` call this."""
        scores = self.score(flows)
        if not isinstance(scores, Scores):
            if np.shape(scores) != (len(flows),):
                raise InputError(
                    f"{type(self).__name__}.score must return {len(flows):,} numbers, one for each "
                    f"flow, not an array of shape {np.shape(scores)}"
                )
            scores = Scores(np.asarray(scores, np.float64)[None])
        if not np.isfinite(scores.values).all():
            raise Diverged("some scores are not finite")
        return scores


@dataclass(frozen=True)
class Trained:
    """A scorer with all that it takes to get from a flow table to verdicts."""

    config: Settings
    space: FeatureSpace
    scorer: Scorer
    threshold: float  # flows that score higher are flagged
    usual: Usual | None = None
    known: tuple[KnownTraffic, ...] = ()  # of its dataset, or of each of its tasks
    kept: Kept = field(default_factory=Kept)
    corrections: Corrections = field(default_factory=Corrections)

    def encode(self, table: FlowTable) -> Flows:
        if not len(table):
            raise InputError(f"{table.name} has no flows")
        if self.scorer.needs_hosts:
            table.require_hosts()
        return Flows.encode(table, self.space)

    def score(self, table: FlowTable) -> tuple[np.ndarray, np.ndarray]:
        """(score, attack) for every flow, in order. The table's flows form the graph."""
        scores = self.corrected_scores(self.encode(table), table)
        return scores, scores > self.threshold

    def corrected_scores(self, flows: Flows, table: FlowTable | None = None) -> np.ndarray:
        """`table` has the addresses and times of `flows`, if they are known."""
        scores = self.scorer.scores(flows).by_flow()
        return self.corrections.applied(scores, self.threshold, flows.features, table)

    def classes(self, table: FlowTable, flagged: np.ndarray) -> pd.Categorical | None:
        """`benign`, or the class of each flagged flow, if the model names classes."""
        if not self.config.names_classes:
            return None
        named = self._attack_classes(table, flagged) if len(table) else None
        return with_benign(pd.Categorical([]) if named is None else named, flagged)

    def _attack_classes(self, table: FlowTable, flagged: np.ndarray) -> pd.Categorical | None:
        """Right for the flagged flows. Without a graph, the others need not be looked at."""
        if self.scorer.needs_hosts:
            return self.scorer.attack_classes(self.encode(table))
        asked = np.append(True, flagged[1:])  # never none, so that the categories are known
        named = self.scorer.attack_classes(self.encode(table.take(np.flatnonzero(asked))))
        return None if named is None else named[asked.cumsum() - 1]

    def drift(self, table: FlowTable, flagged: np.ndarray) -> list[Change]:
        """How the scored flows differ from the known traffic that is nearest to them."""
        if not len(table):
            return []
        rows, names = sampled(len(table)), self.space.names(table)
        sample = self.space.transform(table.take(rows)), flagged[rows]
        each = (known.changes(flagged, sample, names) for known in self.known)
        return min(each, key=lambda changes: sum(change.moved for change in changes), default=[])

    def stored(self) -> Stored:
        meta = {"threshold": self.threshold, "config": dict(vars(self.config))}
        meta["in_sequence"] = self.config.in_sequence
        known = {str(place): Stored(arrays=vars(own)) for place, own in enumerate(self.known)}
        return Stored(meta).including(
            space=self.space.stored(),
            scorer=self.scorer.stored(),
            usual=Stored(arrays=vars(self.usual) if self.usual else {}),
            known=Stored().including(**known),
            kept=self.kept.stored(),
            corrections=Stored(arrays=vars(self.corrections) if len(self.corrections) else {}),
        )

    @classmethod
    def restore(cls, stored: Stored, config: Settings, scorer: Scorer) -> "Trained":
        usual, known = stored.part("usual").arrays, stored.part("known")
        return cls(
            config,
            FeatureSpace.restore(stored.part("space")),
            scorer,
            stored.meta["threshold"],
            Usual(**usual) if usual else None,
            tuple(KnownTraffic(**known.part(place).arrays) for place in known.meta),
            Kept.restore(stored.part("kept")) if "kept" in stored.meta else Kept(),
            Corrections(
                **stored.part("corrections").arrays if "corrections" in stored.meta else {}
            ),
        )
