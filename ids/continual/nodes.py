"""Encoded flows with the addresses that join them: the input of a flow graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ids.flows.encoded import Flows


@dataclass(frozen=True)
class Nodes:
    features: np.ndarray  # [nodes, features], float32
    source: np.ndarray  # [nodes], a host's number
    destination: np.ndarray  # [nodes]
    copies: np.ndarray  # [nodes]: how many identical flows each stands for; 1 outside the buffer

    @classmethod
    def of(cls, flows: Flows) -> "Nodes":
        return cls(flows.features, flows.source, flows.destination, np.ones(len(flows), np.float32))

    def __len__(self) -> int:
        return len(self.features)

    def keys(self, edges: str) -> list[np.ndarray]:
        """The edge rule: two nodes are joined if they agree on any of these."""
        if edges == "none":
            return [np.arange(len(self))]
        return {
            "source": [self.source],
            "destination": [self.destination],
            "either": [self.source, self.destination],
        }[edges]

    def neighbours(self, node: int, edges: str) -> np.ndarray:
        joined = np.logical_or.reduce([key == key[node] for key in self.keys(edges)])
        joined[node] = False
        return np.flatnonzero(joined)


def disjoint_union(parts: Sequence[Nodes]) -> Nodes:
    """All the nodes in order, with hosts renumbered so that no edge joins two parts."""
    hosts = [int(max(part.source.max(), part.destination.max())) + 1 for part in parts]
    first_host = np.repeat(np.cumsum(hosts) - hosts, [len(part) for part in parts])
    return Nodes(
        np.concatenate([part.features for part in parts]),
        np.concatenate([part.source for part in parts]) + first_host,
        np.concatenate([part.destination for part in parts]) + first_host,
        np.concatenate([part.copies for part in parts]),
    )
