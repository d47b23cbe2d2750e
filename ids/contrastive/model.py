"""A trained contrastive detector: feature encoding, encoder, outlier detectors and threshold."""

from dataclasses import asdict, dataclass

import numpy as np
import torch

from ids.contrastive.calibration import Scorer, Tier, tier_for
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.graph import Flows
from ids.contrastive.pretrain import initial_model
from ids.flows.blocks import in_blocks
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
        hosts = table.require_hosts()
        flows = Flows.of(in_blocks(self.features.transform, table), hosts.source, hosts.destination)
        largest, tier = self.tiers[0], tier_for(self.tiers, flows)
        scores = self.scorer.scores(tier.detector, flows)
        cut = self.scorer.threshold(tier, flows, scores) if tier is largest else tier.threshold
        if tier is not largest or cut != self.threshold:  # one scale and threshold for all files
            scores = self.threshold + (scores - cut) * (largest.spread / tier.spread)
        return scores, scores > self.threshold

    def stored(self) -> Stored:
        weights = self.scorer.encoder.state_dict() if self.scorer.encoder else {}
        meta = {"config": asdict(self.config), "scale": self.scorer.scale}
        tiers = {
            str(place): Stored({k: v for k, v in vars(t).items() if k != "detector"}, t.detector)
            for place, t in enumerate(self.tiers)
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
        detectors = stored.part("detectors")
        tiers = (
            Tier(detector={name: a.copy() for name, a in part.arrays.items()}, **part.meta)
            for part in (detectors.part(str(place)) for place in range(len(detectors.meta)))
        )
        return cls(features, Scorer(config, encoder, stored.meta["scale"]), tuple(tiers))
