"""Fitting the outlier detector on a pretrained encoder, with benign labels or without any."""

from dataclasses import replace

import numpy as np

from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.detection import balancing_scale, detector_rows, fit_detector, score_rows
from ids.contrastive.pretrain import Pretrained
from ids.contrastive.scorer import ContrastiveScorer
from ids.evaluation.metrics import weighted_quantile
from ids.flows.encoded import Flows

CONTAMINATIONS = (0.001, 0.01, 0.04, 0.05, 0.1, 0.2)
SET_ASIDE = 0.2  # of unlabelled flows, as possible attacks


def fit_scorer(
    trained: Pretrained | None,
    flows: Flows,
    normal: np.ndarray,
    config: ContrastiveConfig,
    seed: int,
) -> ContrastiveScorer:
    """The detector learns the flows in the mask `normal`, as they are in the graph of all."""
    encoder, losses = (trained.encoder, trained.finite_losses()) if trained else (None, [])
    scale = balancing_scale(flows, encoder) if encoder and config.sees == "both" else 1.0
    rows = detector_rows(flows, encoder, config.sees, scale)
    counts = rows.counts(normal)
    scorer = ContrastiveScorer(
        config, encoder, scale, fit_detector(rows, counts, config, seed), losses
    )
    if config.protocol != "paper":
        return scorer
    shares = 1 - np.array(CONTAMINATIONS)  # contamination moves the threshold: it needs no new fit
    own = score_rows(scorer.detector, rows, config)
    cuts = np.array([weighted_quantile(scores, counts, shares) for scores in own])
    return replace(scorer, contamination_cuts=cuts)


def ordinary(flows: Flows, seed: int) -> np.ndarray:
    """Stands in for the benign labels: all but the flows that a forest finds strangest.

    Attacks repeat themselves, so a detector fitted on them too would find them normal.
    """
    screen = ContrastiveConfig(sees="flow", pooling="source")
    forest = fit_scorer(None, flows, np.ones(len(flows), bool), screen, seed)
    scores = forest.variant(-1).scores(flows).by_flow()
    return scores <= np.quantile(scores, 1 - SET_ASIDE)
