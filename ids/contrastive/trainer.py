"""Anomal-E from prepared flows to results: train the encoder, fit the detector, choose, report."""

from collections.abc import Iterable
from functools import lru_cache, partial

import numpy as np
import torch

from ids.contrastive import evaluation
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.data import Dataset
from ids.contrastive.detection import balancing_scale, detector_rows, fit_detector, score_rows
from ids.contrastive.draws import PAPER_NOISE, Noise
from ids.contrastive.graph import View
from ids.contrastive.model import ContrastiveModel
from ids.contrastive.pretrain import pretrain
from ids.contrastive.views import ViewStreams
from ids.metrics import weighted_quantile
from ids.results import OnResult, Result, run_seeds, thinned

_RULES = {"known-sources": evaluation.known_sources, "pair-ceiling": evaluation.pair_ceiling}


def train(
    data: Dataset,
    config: ContrastiveConfig,
    seeds: Iterable[int],
    device: str = "cpu",
    on_result: OnResult | None = None,
    keep_model: bool = False,
) -> list[Result]:
    """A result for each seed. `data` must have been prepared with the same data settings."""
    if rule := _RULES.get(config.control):
        metrics, details = rule(data)
        return run_seeds(lambda seed: Result(seed, metrics, details=details), seeds, on_result)
    train_seed = partial(_train_seed, data, config, torch.device(device), keep_model)
    return run_seeds(train_seed, seeds, on_result)


# A warm worker is handed the same dataset again and again.
@lru_cache(maxsize=1)
def _streams(data: Dataset, device: torch.device) -> ViewStreams:
    noise = PAPER_NOISE if data.encoder.encoding == "paper" else Noise()
    return ViewStreams(data.train.graph(device), noise)


@lru_cache(maxsize=1)
def _held_out_view(data: Dataset, device: torch.device) -> View:
    return data.held_out.graph(device).view


def _train_seed(
    data: Dataset, config: ContrastiveConfig, device: torch.device, keep_model: bool, seed: int
) -> Result:
    def train_view() -> View:
        return _streams(data, device).graph.view

    encoder, curves, scale = None, {}, 1.0
    if config.has_encoder:
        encoder, losses = pretrain(_streams(data, device), config, seed)
        curves = {"loss": thinned(losses)} if losses else {}
        if config.sees == "both":
            scale = balancing_scale(data.train, train_view(), encoder)

    fitted = detector_rows(data.train, train_view, encoder, config.sees, scale)
    counts = fitted.counts(~data.train_attack if config.fit_on == "benign" else None)
    state = fit_detector(fitted, counts, config, seed)
    thresholds = None
    if config.protocol == "paper":  # contamination only moves the threshold: it needs no new fit
        shares = 1 - np.array(evaluation.CONTAMINATIONS)
        own_scores = score_rows(state, fitted, config)
        thresholds = np.array([weighted_quantile(s, counts, shares) for s in own_scores])

    held_out_view = partial(_held_out_view, data, device)
    held_out = detector_rows(data.held_out, held_out_view, encoder, config.sees, scale)
    scores = score_rows(state, held_out, config)
    setting, threshold = evaluation.calibrate(scores, held_out, data, thresholds)
    metrics, details = evaluation.assess(scores[setting], threshold, held_out, data)
    details["detector_setting"] = state["settings"][setting].item()
    if not keep_model:
        return Result(seed, metrics, curves, details)

    flagged = scores[setting][held_out.of_flow] > threshold
    details["f1_interval"] = evaluation.f1_interval(flagged, data)
    chosen = state | {"settings": state["settings"][[setting]]}
    model = ContrastiveModel(config, data.encoder, encoder, scale, chosen, threshold)
    return Result(seed, metrics, curves, details, model.stored())
