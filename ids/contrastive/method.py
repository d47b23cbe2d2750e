"""Anomal-E as a method: pretrain the encoder without labels, then fit an outlier detector."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ids import dataset, kernels
from ids.contrastive.config import RULES, ContrastiveConfig
from ids.contrastive.controls import KnownSources, pair_ceiling
from ids.contrastive.cost import edge_by_edge_bytes, trial_bytes
from ids.contrastive.draws import PAPER_NOISE, Noise
from ids.contrastive.fitting import fit_scorer, ordinary
from ids.contrastive.pretrain import Pretrained, check_encoder, pretrain
from ids.contrastive.published import WITHOUT_RATE
from ids.contrastive.scorer import ContrastiveScorer
from ids.contrastive.views import streams_of
from ids.dataset import Dataset, Training
from ids.errors import InputError
from ids.evaluation.drift import KnownTraffic
from ids.evaluation.thresholds import threshold_at
from ids.evaluation.usual import Usual
from ids.flows.encoded import Flows
from ids.flows.space import FeatureSpace
from ids.flows.table import FlowTable
from ids.method import Context, Method, Updatable
from ids.results import Result
from ids.scorer import Scorer, Trained
from ids.seeding import derive_seed
from ids.shared_cache import LocalCache
from ids.storage import Stored

FEWEST_TO_FIT = 100  # flows
_STACK_BYTES, _MOST_STACKED = 2**28, 8


class AnomalE(Method):
    settings = ContrastiveConfig

    def prepare(
        self, tables: Sequence[FlowTable], config: ContrastiveConfig, repeat: int
    ) -> Dataset:
        return dataset.prepare(tables[0], config, config.features, repeat)

    def fit(
        self, training: Training, config: ContrastiveConfig, seed: int, context: Context
    ) -> Scorer:
        return self.fit_together(training, config, [seed], context)[0]()

    def fit_together(
        self, training: Training, config: ContrastiveConfig, seeds: Sequence[int], context: Context
    ) -> list[Callable[[], Scorer]]:
        if config.control in RULES:
            return [partial(KnownSources.fit, training)] * len(seeds)
        normal = training.labels.benign | (config.fit_on == "all")
        encoders = self._pretrained(training.flows, config, seeds, context)
        return [
            partial(
                fit_scorer, encoder, training.flows, normal, config, seed, not config.as_published
            )
            for seed, encoder in zip(seeds, encoders, strict=True)
        ]

    def restore(self, stored: Stored, config: ContrastiveConfig) -> Scorer:
        return ContrastiveScorer.restore(stored, config)

    def evaluate(
        self,
        scorer: Scorer,
        data: Dataset,
        config: ContrastiveConfig,
        seed: int,
        unaware: Sequence[Scorer] = (),
    ) -> Result:
        if config.control == "pair-ceiling":
            return pair_ceiling(data.held_out, seed)
        return super().evaluate(scorer, data, config, seed, unaware)

    def check(self, data: Dataset, config: ContrastiveConfig) -> None:
        check_encoder(data.space.width, config)

    def trial_bytes(self, data: Dataset, config: ContrastiveConfig) -> int:
        shape = data.training.flows.shape
        on_hosts = trial_bytes(*shape, config.width, config.depth)
        if config.takes_fast_path or not config.has_encoder:
            return on_hosts
        return on_hosts + edge_by_edge_bytes(*shape[:2], config.width, config.depth)

    def uses_gpu(self, config: ContrastiveConfig) -> bool:
        return config.trains

    def shared_work(self, config: ContrastiveConfig) -> Sequence[Hashable]:
        drawn = (view for view in config.views if view[1] != "identity" and config.trains)
        return [(role, name, 0 if name in WITHOUT_RATE else rate) for role, name, rate in drawn]

    def seeds_at_once(self, data: Dataset, config: ContrastiveConfig, device: str) -> int:
        """Several on a GPU, which one seed of a small graph leaves nearly idle."""
        if kernels.serve(torch.device(device)) or not config.has_fixed_shapes:
            return 1
        return min(max(_STACK_BYTES // self.trial_bytes(data, config), 1), _MOST_STACKED)

    def refit(self, old: Any, table: FlowTable, alert_rate: float, seed: int) -> Trained:
        """Trains on 70% of the flows, and sets the threshold on the others.

        A detector scores the flows that it was fitted on too low, so they cannot set its threshold.
        """
        if len(table) < FEWEST_TO_FIT:
            raise InputError(
                f"fitting needs {FEWEST_TO_FIT} flows, and {table.name} has {len(table)}"
            )
        table.require_hosts()
        features = "standard" if old.config.features == "paper" else old.config.features
        config = replace(old.config, fit_on="all", features=features)
        trains = np.random.default_rng(derive_seed(seed, "fit")).random(len(table)) < 0.7
        space = FeatureSpace.of(table, np.flatnonzero(trains), features, config.quantities)
        flows = Flows.encode(table, space)
        train = flows.apart([np.flatnonzero(trains)])
        (encoder,) = self._pretrained(train, config, [seed], Context("cpu", LocalCache(0)))
        normal = ordinary(train, seed)
        scorer = fit_scorer(encoder, train, normal, config, seed, small_graphs=True)
        same_setting = scorer.detector["settings"] == old.scorer.detector["settings"][0]
        scorer = scorer.variant(int(same_setting.argmax()))
        threshold = threshold_at(scorer.scores(flows).by_flow()[~trains], alert_rate)
        scorer = scorer.at_threshold(threshold)
        periods = [(flows, np.flatnonzero(part)) for part in (trains, ~trains)]
        in_order = flows, table.in_order(np.arange(len(table)))
        benign = np.ones(len(table), bool)  # for all that is known
        known = (KnownTraffic.of(periods, in_order, benign, scorer.scores, threshold),)
        return Trained(config, space, scorer, threshold, Usual.of(train.features, normal), known)

    def for_update(self, config: ContrastiveConfig) -> Updatable:
        raise InputError("a contrastive model has no replay buffer: use `fit`, not `update`")

    def _pretrained(
        self, flows: Flows, config: ContrastiveConfig, seeds: Sequence[int], context: Context
    ) -> Sequence[Pretrained | None]:
        if not config.has_encoder:
            return [None] * len(seeds)
        noise = PAPER_NOISE if config.features == "paper" else Noise()
        streams = streams_of(flows, noise, torch.device(context.device))
        return pretrain(streams, config, seeds, context.cache)
