"""Detectors for files of every size.

A host's mean over a few flows is noisy, so a detector fitted on a large graph finds all the hosts
of a small one strange. A model therefore has a detector for each of several sizes, fitted on
training flows dealt into graphs of that size. None of them knows an address.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ids.contrastive.anomal_e import EGraphSAGE
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.detection import Rows, detector_rows, fit_detector, score_rows
from ids.contrastive.detectors import State
from ids.contrastive.graph import Flows
from ids.metrics import Ranking
from ids.seeding import derive_seed

STEP = 3  # from one size to the next
SLACK = 1.5  # a detector still serves files this many times smaller than its size
FAR_LARGER = 4
_DEALT_FLOWS = 20_000  # enough to fit and calibrate on, however many there are


@dataclass(frozen=True)
class Tier:
    """A detector for graphs of about `flows` flows, and where its scores lie."""

    flows: int
    flows_a_source: float
    detector: State  # with the one chosen setting
    threshold: float
    spread: float
    alert_rate: float  # on the flows that it was calibrated on

    @classmethod
    def of(
        cls, size: int, graphs: Flows, detector: State, threshold: float, scores: np.ndarray
    ) -> "Tier":
        spread, alert_rate = float(scores.std()) or 1.0, float(np.mean(scores > threshold))
        return cls(size, flows_a_source(graphs), detector, threshold, spread, alert_rate)


@dataclass(frozen=True)
class Scorer:
    """What the tiers of a model share."""

    config: ContrastiveConfig
    encoder: EGraphSAGE | None  # None when the detector sees only the flow
    scale: float

    @property
    def reads_graph(self) -> bool:
        """Whether a flow's score depends on other flows."""
        return self.encoder is not None or self.config.pooling != "none"

    def rows(self, flows: Flows) -> Rows:
        device = self.encoder.pair_bias.device if self.encoder else torch.device("cpu")
        return detector_rows(
            flows, lambda: flows.graph(device).view, self.encoder, self.config.sees, self.scale
        )

    def scores(self, detector: State, flows: Flows) -> np.ndarray:
        rows = self.rows(flows)
        return score_rows(detector, rows, self.config)[0][rows.of_flow]

    def detector(
        self, flows: Flows, fitted: np.ndarray | None, setting: object, seed: int
    ) -> State:
        """Fitted on the flows in the mask `fitted`, with `setting` if they allow it."""
        rows = self.rows(flows)
        state = fit_detector(rows, rows.counts(fitted), self.config, seed)
        return with_setting(state, int(np.argmax(state["settings"] == setting)))

    def smaller_tiers(
        self,
        largest: Tier,
        alert_rate: float,
        train: Flows,
        fitted: np.ndarray,
        held_out: Flows,
        seed: int,
    ) -> list[Tier]:
        """Down to single flows. Each flags `alert_rate` of the held-out flows; no label is read."""
        if not self.reads_graph:
            return []
        rng = np.random.default_rng(derive_seed(seed, "tiers"))
        train_order, held_out_order = (rng.permutation(len(f.features)) for f in (train, held_out))
        train_order = np.roll(train_order, -fitted[train_order].argmax())  # so one flow is fitted
        tiers, size, setting = [], largest.flows, largest.detector["settings"][0]
        while size > 1:
            size = max(size // STEP, 1)
            dealt = _to_deal(size)
            some = train_order[:dealt]
            detector = self.detector(graphs_of(train, some, size), fitted[some], setting, seed)
            graphs = graphs_of(held_out, held_out_order[:dealt], size)
            scores = self.scores(detector, graphs)
            tiers.append(Tier.of(size, graphs, detector, threshold_at(scores, alert_rate), scores))
        return tiers

    def threshold(self, tier: Tier, flows: Flows, scores: np.ndarray) -> float:
        """The tier's own, unless the file is far larger than its graphs.

        Less noise draws scores together, so the cut moves to flag the share of the file that is
        flagged when it is dealt into graphs of the tier's size.
        """
        if len(scores) <= FAR_LARGER * tier.flows or not self.reads_graph:
            return tier.threshold
        dealt = min(_to_deal(tier.flows), len(scores) // tier.flows * tier.flows)
        some = np.random.default_rng(0).choice(len(scores), dealt, replace=False)
        flagged = self.scores(tier.detector, graphs_of(flows, some, tier.flows)) > tier.threshold
        if flagged.all() or not flagged.any():
            return tier.threshold
        return threshold_at(scores[some], flagged.mean())


def _to_deal(size: int) -> int:
    return size * -(-_DEALT_FLOWS // size)


def with_setting(state: State, index: int) -> State:
    return state | {"settings": state["settings"][[index]]}


def graphs_of(flows: Flows, rows: np.ndarray, size: int) -> Flows:
    """The flows at `rows`, each `size` of them a graph that shares no host with the next."""
    first_host = np.arange(len(rows)) // size * len(flows.hosts)
    ends = flows.pairs[:, flows.flow_pair[rows]] + first_host
    source, destination = np.unique(ends, return_inverse=True)[1].reshape(2, -1)
    return Flows.of(flows.features[rows], source, destination)


def threshold_at(scores: np.ndarray, alert_rate: float) -> float:
    """The cut that flags the share nearest `alert_rate`: equal scores cannot be parted."""
    everything = np.ones(len(scores), bool)
    ranking = Ranking.of(scores, everything, ~everything)
    cut = int(np.abs(ranking.tp[:-1] - alert_rate * len(scores)).argmin())
    return float(ranking.scores[max(cut - 1, 0)] + ranking.scores[cut]) / 2


def flows_a_source(flows: Flows) -> float:
    """The geometric mean, which a flood from a few sources hardly moves."""
    sent = np.bincount(flows.pairs[0], np.bincount(flows.flow_pair))
    return float(np.exp(np.log(sent[sent > 0]).mean()))


def tier_for(tiers: Sequence[Tier], flows: Flows) -> Tier:
    """`tiers` descend. Too large a graph does little harm, and too small or thin a one much."""
    size, each = SLACK * len(flows.flow_pair), SLACK * flows_a_source(flows)
    return next((t for t in tiers if size >= t.flows and each >= t.flows_a_source), tiers[-1])
