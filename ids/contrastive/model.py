"""A trained contrastive detector: feature encoding, encoder, outlier detector and threshold."""

from dataclasses import asdict, dataclass

import numpy as np
import torch

from ids.contrastive.anomal_e import EGraphSAGE
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.data import encode_flows
from ids.contrastive.detection import detector_rows, score_rows
from ids.contrastive.detectors import State
from ids.contrastive.pretrain import initial_model
from ids.flows.encode import FeatureEncoder
from ids.flows.table import FlowTable
from ids.storage import Stored


@dataclass(frozen=True)
class ContrastiveModel:
    config: ContrastiveConfig
    features: FeatureEncoder
    encoder: EGraphSAGE | None  # None when the detector sees only the flow
    scale: float
    detector: State  # with the one chosen setting
    threshold: float

    def score(self, table: FlowTable) -> tuple[np.ndarray, np.ndarray]:
        """(score, attack) for every flow, in order. The table's flows form the graph."""
        flows = encode_flows(table, self.features)
        cpu = torch.device("cpu")
        rows = detector_rows(
            flows, lambda: flows.graph(cpu).view, self.encoder, self.config.sees, self.scale
        )
        scores = score_rows(self.detector, rows, self.config)[0][rows.of_flow]
        return scores, scores > self.threshold

    def stored(self) -> Stored:
        weights = self.encoder.state_dict() if self.encoder else {}
        meta = {"config": asdict(self.config), "scale": self.scale, "threshold": self.threshold}
        return Stored({"kind": "contrastive"} | meta).including(
            features=self.features.stored(),
            encoder=Stored(arrays={name: w.cpu().numpy() for name, w in weights.items()}),
            detector=Stored(arrays=self.detector),
        )

    @classmethod
    def restore(cls, stored: Stored) -> "ContrastiveModel":
        config = ContrastiveConfig(**stored.meta["config"])
        features = FeatureEncoder.restore(stored.part("features"))
        encoder = None
        if config.has_encoder:
            encoder = initial_model(features.width, config, seed=0).encoder
            weights = stored.part("encoder").arrays
            encoder.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
        detector = {name: array.copy() for name, array in stored.part("detector").arrays.items()}
        return cls(
            config, features, encoder, stored.meta["scale"], detector, stored.meta["threshold"]
        )
