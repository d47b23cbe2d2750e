"""What the supervised networks share: their loss, and a scorer of their logits."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from torch import Tensor

from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows
from ids.results import Curve, thinned
from ids.scorer import Scorer
from ids.storage import Stored
from ids.supervised.targets import likeliest_attack
from ids.weights import stored_weights


def cross_entropy(logits: Tensor, weights: Tensor) -> Tensor:
    """Both are [rows, classes]. A weight is the share of the loss of a row's flows of a class."""
    return -(logits.log_softmax(1) * weights).sum()


@dataclass(frozen=True)
class NetworkScorer(Scorer):
    network: Any
    config: Any
    names: tuple[str, ...]  # of the attack classes, if it tells them apart
    losses: list[float] = field(default_factory=list)

    @abstractmethod
    def logits(self, flows: Flows) -> tuple[np.ndarray, np.ndarray]:
        """[rows, classes], and the row of each flow."""

    @property
    def needs_hosts(self) -> bool:
        return self.config.uses_graph

    def score(self, flows: Flows) -> Scores:
        """The log-odds of an attack."""
        logits, of_flow = self.logits(flows)
        return Scores((logsumexp(logits[:, 1:], axis=1) - logits[:, 0])[None], of_flow)

    def attack_classes(self, flows: Flows) -> pd.Categorical | None:
        if not self.names:
            return None
        logits, of_flow = self.logits(flows)
        return likeliest_attack(logits, self.names)[of_flow]

    def curves(self) -> dict[str, Curve]:
        return {"loss": thinned(self.losses)}

    def stored(self) -> Stored:
        return Stored({"classes": list(self.names)}, stored_weights(self.network).arrays)
