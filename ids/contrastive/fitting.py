"""Fitting the outlier detector on a pretrained encoder, with benign labels or without any."""

from dataclasses import replace
from math import ceil

import numpy as np

from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.detection import balancing_scale, detector_rows, score_rows
from ids.contrastive.detectors import DETECTORS, Points
from ids.contrastive.pretrain import Pretrained
from ids.contrastive.scorer import ContrastiveScorer
from ids.evaluation.metrics import weighted_quantile
from ids.flows.encoded import Flows
from ids.seeding import derive_seed

CONTAMINATIONS = (0.001, 0.01, 0.04, 0.05, 0.1, 0.2)
SET_ASIDE = 0.2  # of unlabelled flows, as possible attacks
_SMALL_GRAPH_SIZES = (1, 10, 100, 1000)
_SMALL_GRAPH_FLOWS = 8000


def fit_scorer(
    trained: Pretrained | None,
    flows: Flows,
    normal: np.ndarray,
    config: ContrastiveConfig,
    seed: int,
    small_graphs: bool = False,
) -> ContrastiveScorer:
    """The detector learns the flows in the mask `normal`, as they are in the graph of all."""
    encoder, losses = (trained.encoder, trained.finite_losses()) if trained else (None, [])
    scale = balancing_scale(flows, encoder) if encoder and config.sees == "both" else 1.0
    rows = detector_rows(flows, encoder, config.sees, scale)
    counts = rows.counts(normal)
    points = Points(counts, rows.take)
    if encoder and small_graphs:
        small, origin, sample = flows.derived("small graphs", lambda: _small_graphs(flows))
        more = detector_rows(small, encoder, config.sees, scale)
        sampled = Points(rows.counts(normal & sample), rows.take)
        points = sampled.beside(Points(more.counts(normal[origin]), more.take))
    rng = np.random.default_rng(derive_seed(seed, "detector"))
    detector = DETECTORS[config.detector].fit(points, rng)
    scorer = ContrastiveScorer(config, encoder, scale, detector, losses)
    if config.protocol != "paper":
        return scorer
    shares = 1 - np.array(CONTAMINATIONS)  # contamination moves the threshold: it needs no new fit
    own = score_rows(scorer.detector, rows, config)
    cuts = np.array([weighted_quantile(scores, counts, shares) for scores in own])
    return replace(scorer, contamination_cuts=cuts)


def _small_graphs(flows: Flows) -> tuple[Flows, np.ndarray, np.ndarray]:
    """Runs of the flows as graphs of their own, each flow's row, and a mask of as many flows.

    A host's mean over a few flows is noisy, so a detector that knew only the whole graph would find
    every host of a small file strange. Half of what it learns is therefore graphs of every size.
    """
    rng = np.random.default_rng(derive_seed("small graphs"))
    each = min(len(flows), _SMALL_GRAPH_FLOWS) // len(_SMALL_GRAPH_SIZES) + 1
    runs = []
    for size in (min(size, len(flows)) for size in _SMALL_GRAPH_SIZES):
        starts = rng.integers(len(flows) - size + 1, size=ceil(each / size))
        runs += [np.arange(start, start + size) for start in starts]
    sample = rng.random(len(flows)) < _SMALL_GRAPH_FLOWS / len(flows)
    return flows.apart(runs), np.concatenate(runs), sample


def ordinary(flows: Flows, seed: int) -> np.ndarray:
    """Stands in for the benign labels: all but the flows that a forest finds strangest.

    Attacks repeat themselves, so a detector fitted on them too would find them normal.
    """
    screen = ContrastiveConfig(sees="flow", pooling="source")
    forest = fit_scorer(None, flows, np.ones(len(flows), bool), screen, seed)
    scores = forest.variant(-1).scores(flows).by_flow()
    return scores <= np.quantile(scores, 1 - SET_ASIDE)
