"""Fitting the outlier detector on a pretrained encoder, with benign labels or without any."""

from dataclasses import replace
from math import ceil

import numpy as np

from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.detection import balancing_scale, detector_rows, score_rows
from ids.contrastive.detectors import DETECTORS, Points
from ids.contrastive.pretrain import Pretrained
from ids.contrastive.scorer import ContrastiveScorer
from ids.contrastive.small_graphs import FLOWS, ScoreByEvidence, SmallGraphs, evidence
from ids.evaluation.metrics import weighted_quantile
from ids.flows.encoded import Flows
from ids.seeding import derive_seed

CONTAMINATIONS = (0.001, 0.01, 0.04, 0.05, 0.1, 0.2)
SET_ASIDE = 0.2  # of unlabelled flows, as possible attacks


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
    small_graphs = small_graphs and encoder is not None
    if small_graphs:
        small = SmallGraphs.of(flows, "fit")
        more = detector_rows(small.flows, encoder, config.sees, scale)
        # Thinned, so that the whole graph and the small ones weigh about the same.
        thinned = np.flatnonzero(normal)[:: ceil(len(flows) / FLOWS)]
        points = Points(rows.counts(thinned), rows.take)
        points = points.beside(Points(more.counts(normal[small.origin]), more.take))
    rng = np.random.default_rng(derive_seed(seed, "detector"))
    detector = DETECTORS[config.detector].fit(points, rng)
    scorer = ContrastiveScorer(config, encoder, scale, detector, losses=losses)
    if small_graphs:
        scorer = replace(scorer, benign_scores=_benign_scores(scorer, flows, normal))
    if config.protocol != "paper":
        return scorer
    shares = 1 - np.array(CONTAMINATIONS)  # contamination moves the threshold: it needs no new fit
    own = scorer.score_rows(rows)
    cuts = np.array([weighted_quantile(scores, counts, shares) for scores in own])
    return replace(scorer, contamination_cuts=cuts)


def _benign_scores(
    scorer: ContrastiveScorer, flows: Flows, normal: np.ndarray
) -> ScoreByEvidence | None:
    """Measured on other small graphs than the detector has learnt."""
    small = SmallGraphs.of(flows, "allowance")
    if not (benign := normal[small.origin]).any():
        return None
    rows = detector_rows(small.flows, scorer.encoder, scorer.config.sees, scorer.scale)
    scores = score_rows(scorer.detector, rows, scorer.config.detector)[:, rows.of_flow[benign]]
    return ScoreByEvidence.high_for_benign(
        scores, evidence(small.flows)[small.flows.flow_pair[benign]]
    )


def ordinary(flows: Flows, seed: int) -> np.ndarray:
    """Stands in for the benign labels: all but the flows that a forest finds strangest.

    Attacks repeat themselves, so a detector fitted on them too would find them normal.
    """
    screen = ContrastiveConfig(sees="flow", pooling="source")
    forest = fit_scorer(None, flows, np.ones(len(flows), bool), screen, seed)
    scores = forest.variant(-1).scores(flows).by_flow()
    return scores <= np.quantile(scores, 1 - SET_ASIDE)
