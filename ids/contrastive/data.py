"""A flow table, split and encoded for the contrastive trainer."""

from dataclasses import dataclass

import numpy as np

from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.cost import trial_bytes
from ids.contrastive.graph import Flows
from ids.errors import InputError
from ids.flows.encode import FeatureEncoder
from ids.flows.split import split_flows
from ids.flows.table import FlowTable, Labels

_STACK_BYTES, _MOST_STACKED = 2**28, 8


@dataclass(frozen=True, eq=False)
class Dataset:
    encoder: FeatureEncoder
    train: Flows
    train_attack: np.ndarray  # [training flows]: only to leave attacks out of a detector's fit
    held_out: Flows
    labels: Labels  # of the held-out flows
    validation: np.ndarray  # masks over the held-out flows
    test: np.ndarray

    def check(self, config: ContrastiveConfig) -> None:
        """Every valid configuration can run on a dataset that could be prepared."""

    def trial_bytes(self, config: ContrastiveConfig) -> int:
        flows, features = self.train.features.shape
        hosts, pairs = len(self.train.hosts), self.train.pairs.shape[1]
        return trial_bytes(flows, features, hosts, pairs, config.width * config.depth)

    def seeds_at_once(self, config: ContrastiveConfig) -> int:
        """On a GPU, which one seed of a small graph leaves nearly idle."""
        fit = _STACK_BYTES // self.trial_bytes(config) if config.has_fixed_shapes else 1
        return min(max(fit, 1), _MOST_STACKED)


def prepare(table: FlowTable, config: ContrastiveConfig) -> Dataset:
    """Reads only `config.data_settings()`."""
    table.require_hosts()
    labels = table.require_labels()
    _require_both_labels(labels.attack, f"{table.name} has")
    split = split_flows(table, config)
    attack = labels.attack[split.held_out]
    for part, mask in (("validation", split.validation), ("test", split.test)):
        _require_both_labels(attack[mask], f"split={config.split} leaves {table.name}'s {part} set")
    if labels.attack[split.train].all():
        raise InputError(f"split={config.split} leaves {table.name} no benign flow to train on")
    encoder = FeatureEncoder.fit(table, split.train, config.features)
    return Dataset(
        encoder,
        encode_flows(table, encoder, split.train),
        labels.attack[split.train],
        encode_flows(table, encoder, split.held_out),
        Labels(attack, labels.classes[split.held_out]),
        split.validation,
        split.test,
    )


def encode_flows(
    table: FlowTable, encoder: FeatureEncoder, rows: np.ndarray | None = None
) -> Flows:
    hosts, index = table.require_hosts(), slice(None) if rows is None else rows
    return Flows.of(encoder.transform(table, rows), hosts.source[index], hosts.destination[index])


def _require_both_labels(attack: np.ndarray, subject: str) -> None:
    if attack.all() or not attack.any():
        only = "attack" if attack.any() else "benign"
        raise InputError(
            f"{subject} one class only ({len(attack):,} {only} flows): "
            "comparing detectors needs both benign and attack flows"
        )
