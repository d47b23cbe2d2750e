"""A flow table, split and encoded. Fitting is given its `training`, and never the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from ids.errors import InputError
from ids.evaluation.held_out import HeldOut
from ids.flows.encoded import Flows
from ids.flows.space import FeatureSpace
from ids.flows.split import Split, split_flows
from ids.flows.table import FlowTable, Labels
from ids.settings import Settings


@dataclass(frozen=True, eq=False)
class Training:
    flows: Flows
    labels: Labels
    space: FeatureSpace  # which encoded them

    @cached_property
    def digest(self) -> str:
        """Names these flows and their labels in the keys of a shared cache."""
        labels = np.stack([self.labels.attack, self.labels.known])
        return self.flows.digest + xxhash.xxh3_64_hexdigest(labels.tobytes())


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    training: Training
    held_out: HeldOut

    @classmethod
    def of(cls, table: FlowTable, split: Split, space: FeatureSpace) -> "Dataset":
        labels = table.require_labels().take(split.train)
        training = Training(Flows.encode(table, space, split.train), labels, space)
        return cls(table.name, training, HeldOut.of(table, split, space))


def prepare(table: FlowTable, config: Settings, encoding: str = "standard") -> Dataset:
    """For a method that learns from one dataset. It reads only `config.data_settings()`."""
    table.require_hosts()
    labels = table.require_labels()
    _require_both_labels(labels, np.arange(len(table)), f"{table.name} has")
    split = split_flows(table, config)
    for part, mask in (("validation", split.validation), ("test", split.test)):
        subject = f"split={config.split} leaves {table.name}'s {part} set"
        _require_both_labels(labels, split.held_out[mask], subject)
    if not labels.benign[split.train].any():
        raise InputError(f"split={config.split} leaves {table.name} no benign flow to train on")
    return Dataset.of(table, split, FeatureSpace.of(table, split.train, encoding))


def _require_both_labels(labels: Labels, rows: np.ndarray, subject: str) -> None:
    attacks, benign = labels.attack[rows].sum(), labels.benign[rows].sum()
    if not (attacks and benign):
        raise InputError(
            f"{subject} one class only ({attacks + benign:,} {'attack' if attacks else 'benign'} "
            "flows): comparing detectors needs both benign and attack flows"
        )
