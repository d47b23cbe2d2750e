"""A trained contrastive model: the encoder, and the outlier detector on top of it."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch

from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.detection import Rows, detector_rows, embedder, pooled, score_rows
from ids.contrastive.detectors import State
from ids.contrastive.encoders import Encoder
from ids.contrastive.pretrain import new_encoder
from ids.contrastive.published import ENCODER
from ids.contrastive.small_graphs import ScoreByEvidence, evidence
from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows
from ids.results import Curve, thinned
from ids.scorer import Scorer
from ids.storage import Stored
from ids.weights import seeded, stored_weights, with_weights


@dataclass(frozen=True)
class ContrastiveScorer(Scorer):
    """Its variants are the detector's settings."""

    config: ContrastiveConfig
    encoder: Encoder | None  # None when the detector sees only the flow
    scale: float  # of the embedding, against the flow's own features
    detector: State
    allowance: ScoreByEvidence | None = None  # taken off the scores of hosts with few flows
    # The rest is known only to the sweep that fitted it.
    benign_scores: ScoreByEvidence | None = None
    losses: list[float] = field(default_factory=list)
    contamination_cuts: np.ndarray | None = None  # the paper's thresholds, by setting

    def score(self, flows: Flows) -> Scores:
        # In float32 a host's rounding would depend on the other hosts, and a tree can split on it.
        rows = detector_rows(flows, self.encoder, self.config.sees, self.scale, torch.float64)
        return Scores(self.score_rows(rows), rows.of_flow)

    def score_rows(self, rows: Rows) -> np.ndarray:
        scores = score_rows(self.detector, rows, self.config.detector)
        if self.allowance:
            scores -= self.allowance.at(evidence(rows.flows))[:, rows.pair]
        return pooled(scores, rows, self.config.pooling)

    def variant(self, index: int) -> "ContrastiveScorer":
        detector = self.detector | {"settings": self.detector["settings"][[index]]}
        benign = self.benign_scores and self.benign_scores.only(index)
        return replace(self, detector=detector, benign_scores=benign, contamination_cuts=None)

    def at_threshold(self, threshold: float) -> "ContrastiveScorer":
        allowance = self.benign_scores and self.benign_scores.above(threshold)
        return replace(self, allowance=allowance) if allowance and allowance.scores.any() else self

    def allowed_thresholds(self) -> np.ndarray | None:
        return self.contamination_cuts

    def embeddings(self, flows: Flows) -> np.ndarray | None:
        return (
            embedder(self.encoder, flows, torch.float64)(flows.flow_pair) if self.encoder else None
        )

    def curves(self) -> dict[str, Curve]:
        return {"loss": thinned(self.losses)} if self.losses else {}

    def details(self) -> dict[str, object]:
        return {"detector_setting": self.detector["settings"][0].item()}

    def stored(self) -> Stored:
        meta = {"scale": self.scale, "features": self.encoder.features if self.encoder else 0}
        return Stored(meta).including(
            encoder=stored_weights(self.encoder) if self.encoder else Stored(),
            detector=Stored(arrays=self.detector),
            allowance=Stored(arrays=vars(self.allowance) if self.allowance else {}),
        )

    @classmethod
    def restore(cls, stored: Stored, config: ContrastiveConfig) -> "ContrastiveScorer":
        encoder = None
        if config.has_encoder:
            # An edited width must not fill the memory. Other modules have to run to be built.
            with torch.device("meta" if config.encoder == ENCODER else "cpu"), seeded(0, "modules"):
                encoder = new_encoder(stored.meta["features"], config)
            encoder = with_weights(encoder, stored.part("encoder")).eval()
        detector = {name: array.copy() for name, array in stored.part("detector").arrays.items()}
        knots = stored.part("allowance").arrays
        allowance = ScoreByEvidence(**knots) if knots else None
        return cls(config, encoder, float(stored.meta["scale"]), detector, allowance)
