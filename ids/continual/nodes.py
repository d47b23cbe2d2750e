"""Encoded flows with the addresses that join them: the input of a flow graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ids.flows.table import FlowTable, Hosts


@dataclass(frozen=True)
class Nodes:
    features: np.ndarray  # [nodes, features], float32
    source: np.ndarray  # [nodes], a host's number
    destination: np.ndarray  # [nodes]
    copies: np.ndarray  # [nodes]: how many identical flows each stands for; 1 outside the buffer

    @classmethod
    def of(cls, table: FlowTable, features: np.ndarray) -> "Nodes":
        """A table without addresses gets placeholders, which only edges=none may be given."""
        nobody = np.zeros(len(table), np.int32)
        hosts = table.hosts or Hosts(np.empty(0), nobody, nobody)
        return cls(features, hosts.source, hosts.destination, np.ones(len(table), np.float32))

    def __len__(self) -> int:
        return len(self.features)

    def keys(self, edges: str) -> list[np.ndarray]:
        """The edge rule: two nodes are joined if they agree on any of these."""
        return {
            "source": [self.source],
            "destination": [self.destination],
            "either": [self.source, self.destination],
            "none": [np.arange(len(self))],
        }[edges]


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
