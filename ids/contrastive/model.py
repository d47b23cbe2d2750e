"""A trained contrastive detector: feature encoding, encoder, outlier detectors and threshold."""

from dataclasses import asdict, dataclass

import numpy as np
import torch

from ids.contrastive.calibration import Scorer, Tier, tier_for
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.data import encode_flows
from ids.contrastive.pretrain import initial_model
from ids.flows.encode import FeatureEncoder
from ids.flows.table import FlowTable
from ids.storage import Stored, restored_settings

KIND = "contrastive"


@dataclass(frozen=True)
class ContrastiveModel:
    features: FeatureEncoder
    scorer: Scorer
    tiers: tuple[Tier, ...]  # the sweep's own detector, then those for smaller files

    @property
    def config(self) -> ContrastiveConfig:
        return self.scorer.config

    @property
    def threshold(self) -> float:
        return self.tiers[0].threshold

    def score(self, table: FlowTable) -> tuple[np.ndarray, np.ndarray]:
        """(score, attack) for every flow, in order. The table's flows form the graph."""
        largest, tier = self.tiers[0], tier_for(self.tiers, len(table))
        scores = self.scorer.scores(tier.detector, encode_flows(table, self.features))
        if tier is not largest:  # one scale and one threshold, whatever the file's size
            scores = self.threshold + (scores - tier.threshold) * (largest.spread / tier.spread)
        return scores, scores > self.threshold

    def stored(self) -> Stored:
        weights = self.scorer.encoder.state_dict() if self.scorer.encoder else {}
        meta = {"config": asdict(self.config), "scale": self.scorer.scale}
        tiers = {
            str(t.flows): Stored({"threshold": t.threshold, "spread": t.spread}, t.detector)
            for t in self.tiers
        }
        return Stored({"kind": KIND, "threshold": self.threshold} | meta).including(
            features=self.features.stored(),
            encoder=Stored(arrays={name: w.cpu().numpy() for name, w in weights.items()}),
            detectors=Stored().including(**tiers),
        )

    @classmethod
    def restore(cls, stored: Stored) -> "ContrastiveModel":
        config = restored_settings(ContrastiveConfig, stored.meta["config"])
        features = FeatureEncoder.restore(stored.part("features"))
        encoder = None
        if config.has_encoder:
            encoder = initial_model(features.width, config, seed=0).encoder
            weights = stored.part("encoder").arrays
            encoder.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
        detectors, tiers = stored.part("detectors"), []
        for flows in sorted(map(int, detectors.meta), reverse=True):
            part = detectors.part(str(flows))
            tiers.append(Tier(flows, {k: a.copy() for k, a in part.arrays.items()}, **part.meta))
        return cls(features, Scorer(config, encoder, stored.meta["scale"]), tuple(tiers))
