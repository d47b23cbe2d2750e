"""A trained contrastive model: the encoder, and the outlier detector on top of it."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch

from ids.contrastive.anomal_e import EGraphSAGE
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.detection import Rows, detector_rows, pooled, score_rows
from ids.contrastive.detectors import State
from ids.contrastive.small_graphs import ScoreByEvidence, evidence
from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows
from ids.results import Curve, thinned
from ids.scorer import Scorer
from ids.storage import Stored


@dataclass(frozen=True)
class ContrastiveScorer(Scorer):
    """Its variants are the detector's settings."""

    config: ContrastiveConfig
    encoder: EGraphSAGE | None  # None when the detector sees only the flow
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

    def curves(self) -> dict[str, Curve]:
        return {"loss": thinned(self.losses)} if self.losses else {}

    def details(self) -> dict[str, object]:
        return {"detector_setting": self.detector["settings"][0].item()}

    def stored(self) -> Stored:
        weights = self.encoder.state_dict() if self.encoder else {}
        return Stored({"scale": self.scale}).including(
            encoder=Stored(arrays={name: w.cpu().numpy() for name, w in weights.items()}),
            detector=Stored(arrays=self.detector),
            allowance=Stored(arrays=vars(self.allowance) if self.allowance else {}),
        )

    @classmethod
    def restore(cls, stored: Stored, config: ContrastiveConfig) -> "ContrastiveScorer":
        encoder, weights = None, stored.part("encoder").arrays
        if config.has_encoder:
            features = len(weights["layers.0.edge_weight"])
            with torch.device("meta"):  # an edited width must not fill the memory
                encoder = EGraphSAGE(features, config.width, config.depth)
            encoder.load_state_dict({k: torch.tensor(w) for k, w in weights.items()}, assign=True)
        detector = {name: array.copy() for name, array in stored.part("detector").arrays.items()}
        knots = stored.part("allowance").arrays
        allowance = ScoreByEvidence(**knots) if knots else None
        return cls(config, encoder, float(stored.meta["scale"]), detector, allowance)
