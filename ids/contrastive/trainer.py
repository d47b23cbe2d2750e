"""Anomal-E from prepared flows to results: train the encoder, fit the detector, choose, report."""

import time
from collections.abc import Callable, Iterable
from functools import lru_cache, partial

import numpy as np
import torch

from ids.contrastive import evaluation, kernels
from ids.contrastive.calibration import Scorer, Tier, graphs_of, threshold_at, with_setting
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.data import Dataset, encode_flows
from ids.contrastive.detection import balancing_scale, detector_rows, fit_detector, score_rows
from ids.contrastive.detectors.forest import TREES
from ids.contrastive.draws import PAPER_NOISE, Noise
from ids.contrastive.graph import Flows, View
from ids.contrastive.model import ContrastiveModel
from ids.contrastive.pretrain import Pretrained, pretrain
from ids.contrastive.views import ViewStreams
from ids.errors import InputError
from ids.flows.encode import FeatureEncoder
from ids.flows.table import FlowTable
from ids.metrics import weighted_quantile
from ids.results import OnResult, Result, run_seeds, thinned
from ids.seeding import derive_seed
from ids.shelf import LocalShelf, Shelf, own_shelf

FEWEST_TO_FIT = 100  # flows
SET_ASIDE = 0.2  # of unlabelled flows, as possible attacks
_RULES = {"known-sources": evaluation.known_sources, "pair-ceiling": evaluation.pair_ceiling}


def train(
    data: Dataset,
    config: ContrastiveConfig,
    seeds: Iterable[int],
    device: str = "cpu",
    on_result: OnResult | None = None,
    keep_model: bool = False,
    shelf: Shelf | None = None,
) -> list[Result]:
    """A result for each seed. `data` must have been prepared with the same data settings."""
    if rule := _RULES.get(config.control):
        metrics, details = rule(data)
        return run_seeds(lambda seed: Result(seed, metrics, details=details), seeds, on_result)
    where, waiting, results = torch.device(device), list(seeds), []
    together = 1 if kernels.serve(where) else data.seeds_at_once(config)
    for first in range(0, len(waiting), together):
        group, started = waiting[first : first + together], time.perf_counter()
        encoders = {}
        if config.has_encoder:
            trained = pretrain(_streams(data, where), config, group, shelf or own_shelf(data))
            encoders = dict(zip(group, trained, strict=True))
        detect = partial(_detect, data, config, where, keep_model, encoders)
        results += run_seeds(detect, group, on_result, (time.perf_counter() - started) / len(group))
    return results


# A warm worker is handed the same dataset again and again.
@lru_cache(maxsize=1)
def _streams(data: Dataset, device: torch.device) -> ViewStreams:
    noise = PAPER_NOISE if data.encoder.encoding == "paper" else Noise()
    return ViewStreams(data.train.graph(device), noise)


@lru_cache(maxsize=1)
def _held_out_view(data: Dataset, device: torch.device) -> View:
    return data.held_out.graph(device).view


def _detect(
    data: Dataset,
    config: ContrastiveConfig,
    device: torch.device,
    keep_model: bool,
    encoders: dict[int, Pretrained],
    seed: int,
) -> Result:
    def train_view() -> View:
        return _streams(data, device).graph.view

    scorer, losses = _scorer(encoders.get(seed), data.train, train_view, config)
    encoder, scale = scorer.encoder, scorer.scale
    curves = {"loss": thinned(losses)} if losses else {}

    fitted = detector_rows(data.train, train_view, encoder, config.sees, scale)
    is_fitted = ~data.train_attack | (config.fit_on == "all")
    counts = fitted.counts(is_fitted)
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

    by_flow = scores[setting][held_out.of_flow]
    details["f1_interval"] = evaluation.f1_interval(by_flow > threshold, data)
    own = Tier.of(len(by_flow), data.held_out, with_setting(state, setting), threshold, by_flow)
    smaller = scorer.smaller_tiers(own, own.alert_rate, data.train, is_fitted, data.held_out, seed)
    model = ContrastiveModel(data.encoder, scorer, (own, *smaller))
    return Result(seed, metrics, curves, details, model.stored())


def fit_unlabelled(
    table: FlowTable, config: ContrastiveConfig, setting: object, alert_rate: float, seed: int
) -> ContrastiveModel:
    """Trains on 70% of the flows, and sets the threshold on the others.

    A detector scores the flows that it was fitted on too low, so they cannot set its threshold.
    """
    if len(table) < FEWEST_TO_FIT:
        raise InputError(f"fitting needs {FEWEST_TO_FIT} flows, and {table.name} has {len(table)}")
    trains = np.random.default_rng(derive_seed(seed, "fit")).random(len(table)) < 0.7
    features = FeatureEncoder.fit(table, np.flatnonzero(trains), config.features)
    flows = encode_flows(table, features)
    train, held_out = (graphs_of(flows, np.flatnonzero(m), len(table)) for m in (trains, ~trains))
    scorer = Scorer(config, None, 1.0)
    if config.has_encoder:
        streams = ViewStreams(train.graph(torch.device("cpu")), Noise())
        (trained,) = pretrain(streams, config, [seed], LocalShelf(capacity=0))
        scorer, _ = _scorer(trained, train, lambda: streams.graph.view, config)
    ordinary = _ordinary(train, seed)
    detector = scorer.detector(train, ordinary, setting, seed)
    scores = scorer.scores(detector, flows)[~trains]
    own = Tier.of(len(table), flows, detector, threshold_at(scores, alert_rate), scores)
    smaller = scorer.smaller_tiers(own, alert_rate, train, ordinary, held_out, seed)
    return ContrastiveModel(features, scorer, (own, *smaller))


def _ordinary(train: Flows, seed: int) -> np.ndarray:
    """Stands in for the benign labels: all but the flows that a forest finds strangest.

    Attacks repeat themselves, so a detector fitted on them too would find them normal.
    """
    screen = Scorer(ContrastiveConfig(sees="flow", pooling="source"), None, 1.0)
    scores = screen.scores(screen.detector(train, None, max(TREES), seed), train)
    return scores <= np.quantile(scores, 1 - SET_ASIDE)


def _scorer(
    trained: Pretrained | None, train: Flows, view: Callable[[], View], config: ContrastiveConfig
) -> tuple[Scorer, list[float]]:
    if trained is None:
        return Scorer(config, None, 1.0), []
    losses = trained.finite_losses()
    scale = balancing_scale(train, view(), trained.encoder) if config.sees == "both" else 1.0
    return Scorer(config, trained.encoder, scale), losses
