"""The `condensed` buffer: a row is a cluster of flows, and takes no more bytes than one flow."""

from dataclasses import dataclass, fields

import numpy as np
import scipy.sparse

from ids.continual.clustering import centres_of, nearest, sample_to_cluster
from ids.continual.graph import FlowGraph
from ids.continual.shares import by_label
from ids.flows.table import Labels

# In clustering, a flow's context counts less than its own features: it is the part that drifts.
CONTEXT_SCALE = 0.5


@dataclass(frozen=True)
class Clusters:
    """All that remains of one task. A row has a part for the flows, and one for their context."""

    centres: np.ndarray  # [rows, parts, features]; one part only where flows are not joined
    spread: np.ndarray  # [rows, parts]: the root mean square distance from the centre, a feature
    attack: np.ndarray  # [rows], bool
    flows: np.ndarray  # [rows]: how many it stands for
    degree: np.ndarray  # [rows]: the mean of log(1 + neighbours)
    alone: np.ndarray  # [rows]: the share of its flows that have no neighbour

    @classmethod
    def of(cls, graph: FlowGraph, labels: Labels, with_context: bool) -> "Clusters":
        """A row for each labelled flow."""
        known = labels.known
        inputs = graph.inputs.cpu().numpy()[known].reshape(known.sum(), 2, -1)
        degree = graph.degree[graph.group, 0].cpu().numpy()[known]
        alone = degree == 0
        inputs[alone, 1] = inputs[alone, 0]  # a likelier context than zeros, if it were to get one
        centres, ones = inputs[:, : 1 + with_context], np.ones_like(degree)
        spread = np.zeros(centres.shape[:2], np.float16)
        return cls(centres, spread, labels.attack[known], ones, np.log1p(degree), alone * ones)

    def __len__(self) -> int:
        return len(self.attack)

    def arrays(self) -> dict[str, np.ndarray]:
        return {declared.name: getattr(self, declared.name) for declared in fields(self)}

    def shrunk(self, count: int, rng: np.random.Generator) -> "Clusters":
        """At most `count` rows: neighbouring rows of one label merge, so no flow is given up."""
        cluster, first = np.full(len(self), -1), 0
        for rows, share in by_label(~self.attack, self.attack, count):
            if share:
                cluster[rows] = first + self._clustered(rows, share, rng)
                first += share
        return self._merged(cluster)

    def _clustered(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        if count == len(rows):
            return np.arange(count)
        points = self.centres[rows]
        points[:, 1:] *= CONTEXT_SCALE
        points, some = points.reshape(len(rows), -1), sample_to_cluster(len(rows), count, rng)
        return nearest(points, centres_of(points[some], count, rng, self.flows[rows[some]]))

    def _merged(self, cluster: np.ndarray) -> "Clusters":
        """A row for each `cluster` but -1, with the mean and the spread of all its flows."""
        rows = np.flatnonzero(cluster >= 0)
        _, first, into = np.unique(cluster[rows], return_index=True, return_inverse=True)
        flows = np.bincount(into, self.flows[rows])
        shares = (self.flows[rows] / flows[into], (into, rows))
        mean = scipy.sparse.csr_array(shares, shape=(len(flows), len(self)))
        centres = np.stack([mean @ part for part in self.centres.swapaxes(0, 1)], axis=1)
        squares = np.square(self.centres, dtype=np.float64).mean(axis=2)
        variance = mean @ (squares + np.square(self.spread, dtype=np.float64))
        variance -= np.square(centres).mean(axis=2)
        return Clusters(
            centres.astype(np.float32),
            np.sqrt(variance.clip(min=0)).astype(np.float16),
            self.attack[rows[first]],
            flows.astype(np.float32),
            (mean @ self.degree).astype(np.float16),
            (mean @ self.alone).astype(np.float16),
        )
