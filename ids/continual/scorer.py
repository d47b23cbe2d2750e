"""A trained FN-GNN with its buffer."""

from dataclasses import dataclass

import numpy as np

from ids.continual.buffer import Buffer, Memory
from ids.continual.condensed import Clusters
from ids.continual.config import ReplayConfig
from ids.continual.fast import FastFNGNN, Weights
from ids.continual.graph import graph_of
from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows
from ids.scorer import Scorer
from ids.storage import Stored


@dataclass(frozen=True)
class ReplayScorer(Scorer):
    config: ReplayConfig
    seed: int
    tasks: tuple[str, ...]  # the names of those learned, in order
    weights: Weights
    buffer: Buffer
    device: str = "cpu"

    @property
    def needs_hosts(self) -> bool:
        return self.config.edges != "none"

    def score(self, flows: Flows) -> Scores:
        """Each flow's attack logit."""
        graph = graph_of(flows, self.config.edges, self.device)
        return Scores(FastFNGNN(self.weights, self.device).logits(graph)[None])

    def embeddings(self, flows: Flows) -> np.ndarray:
        graph = graph_of(flows, self.config.edges, self.device)
        return FastFNGNN(self.weights, self.device).embeddings(graph)

    def stored(self) -> Stored:
        memories = {str(i): Stored({}, memory.arrays()) for i, memory in enumerate(self.buffer)}
        return Stored({"seed": self.seed, "tasks": list(self.tasks)}).including(
            network=Stored({}, self.weights), buffer=Stored().including(**memories)
        )

    @classmethod
    def restore(cls, stored: Stored, config: ReplayConfig) -> "ReplayScorer":
        buffer, kind = stored.part("buffer"), Clusters if config.condensed else Memory
        return cls(
            config,
            int(stored.meta["seed"]),
            tuple(stored.meta["tasks"]),
            stored.part("network").arrays,
            tuple(kind(**buffer.part(str(i)).arrays) for i in range(len(buffer.meta))),
        )
