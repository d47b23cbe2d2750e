"""One detector for files of every size.

A host's mean over a few flows is noisy, so a detector that knew only a large graph would find every
host of a small file strange. Two things prevent that, and neither looks beyond a flow's own hosts.
The detector also learns small graphs. And where hosts have so few flows that over a tenth of their
benign ones would be flagged, scores are lowered until a tenth are.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from ids.flows.encoded import Flows
from ids.seeding import derive_seed

FLOWS = 6000
_SIZES = (1, 10, 100, 1000)
_BINS, _FEWEST_IN_A_BIN = 8, 50
_BENIGN_QUANTILE = 0.9


@dataclass(frozen=True)
class SmallGraphs:
    flows: Flows  # runs of a graph's flows, each run a graph of its own
    origin: np.ndarray  # [flows], the row of each in the whole graph

    @classmethod
    def of(cls, whole: Flows, purpose: str) -> "SmallGraphs":
        def draw() -> SmallGraphs:
            rng, runs = np.random.default_rng(derive_seed("small graphs", purpose)), []
            each = min(len(whole), FLOWS) / len(_SIZES)
            for size in (min(size, len(whole)) for size in _SIZES):
                starts = rng.integers(len(whole) - size + 1, size=ceil(each / size))
                runs += [np.arange(start, start + size) for start in starts]
            return cls(whole.apart(runs), np.concatenate(runs))

        return whole.derived(("small graphs", purpose), draw)


def evidence(flows: Flows) -> np.ndarray:
    """[pairs]: the logarithm of the busier host's number of flows."""

    def count() -> np.ndarray:
        on_pair = np.bincount(flows.flow_pair)
        on_host = sum(np.bincount(end, on_pair, len(flows.hosts)) for end in flows.pairs)
        return np.log(np.asarray(on_host)[flows.pairs].max(axis=0))

    return flows.derived("evidence", count)


@dataclass(frozen=True)
class ScoreByEvidence:
    """A score for each detector setting at some knots of `evidence`, and interpolated between."""

    knots: np.ndarray  # ascending
    scores: np.ndarray  # [detector settings, knots], never rising

    @classmethod
    def high_for_benign(cls, scores: np.ndarray, evidence: np.ndarray) -> "ScoreByEvidence":
        """What nine in ten stay below, of benign flows' scores [detector settings, flows]."""
        bins = max(1, min(_BINS, len(evidence) // _FEWEST_IN_A_BIN))
        ends = np.unique(np.quantile(evidence, np.linspace(0, 1, bins + 1)[1:], method="higher"))
        members = [np.searchsorted(ends, evidence) == place for place in range(len(ends))]
        high = np.stack([np.quantile(scores[:, m], _BENIGN_QUANTILE, axis=1) for m in members], 1)
        falling = np.maximum.accumulate(high[:, ::-1], axis=1)[:, ::-1]
        return cls(np.array([evidence[m].mean() for m in members]), falling)

    def only(self, setting: int) -> "ScoreByEvidence":
        return replace(self, scores=self.scores[[setting]])

    def above(self, threshold: float) -> "ScoreByEvidence":
        """By how much. It is zero for the busiest hosts, on which the threshold was chosen."""
        floor = np.maximum(self.scores[:, -1:], threshold)
        return replace(self, scores=(self.scores - floor).clip(0))

    def at(self, evidence: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(evidence, self.knots, own) for own in self.scores])
