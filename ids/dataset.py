"""A flow table, split and encoded. Fitting is given its `training`, and never the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from ids.errors import InputError
from ids.evaluation.drift import KnownTraffic
from ids.evaluation.held_out import HeldOut
from ids.evaluation.left_out import ClassGroups
from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows
from ids.flows.space import FeatureSpace
from ids.flows.split import Split, split_flows, split_kind
from ids.flows.table import FlowTable, Labels
from ids.seeding import derive_seed
from ids.settings import Settings
from ids.updating.kept import CHECK_FLOWS, TRAINING_FLOWS
from ids.updating.samples import Sample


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
    in_order: np.ndarray  # the rows of the training flows, as they came
    class_groups: ClassGroups | None = None  # of `left_out`

    @classmethod
    def of(cls, table: FlowTable, split: Split, space: FeatureSpace, config: Settings) -> "Dataset":
        labels = table.require_labels().take(split.train)
        training = Training(Flows.encode(table, space, split.train), labels, space)
        rng = np.random.default_rng(derive_seed("left out", config.split_seed))
        groups = ClassGroups.of(training.flows.features, labels, config.left_out, rng)
        held_out = HeldOut.of(table, split, space, config, groups)
        return cls(table.name, training, held_out, table.in_order(split.train), groups)

    @property
    def space(self) -> FeatureSpace:
        return self.training.space

    def trainings_left_out(self) -> Iterator[Training]:
        """The training flows, without each group of attack classes in turn."""
        whole, groups = self.training, self.class_groups
        for mask in groups.masks(whole.flows.features, whole.labels) if groups else ():
            kept = np.flatnonzero(~mask)
            yield Training(whole.flows.apart([kept]), whole.labels.take(kept), whole.space)

    def check_flows(self) -> Sample:
        """Validation flows, by which a saved model can tell what an update costs it here."""
        own = self.held_out
        return Sample.of(self.name, own.flows, own.labels, own.validation, CHECK_FLOWS)

    def training_sample(self) -> Sample:
        own = self.training
        return Sample.of(self.name, own.flows, own.labels, own.labels.known, TRAINING_FLOWS)

    def known_traffic(self, score: Callable[[Flows], Scores], threshold: float) -> KnownTraffic:
        flows, held_out = self.training.flows, self.held_out
        periods = [(flows, np.arange(len(flows)))]
        parts = held_out.validation, held_out.test, held_out.validation | held_out.test
        periods += [(held_out.flows, np.flatnonzero(part)) for part in parts]
        in_order, benign = (flows, self.in_order), self.training.labels.benign
        return KnownTraffic.of(periods, in_order, benign, score, threshold)


def prepare(
    table: FlowTable, config: Settings, encoding: str = "standard", repeat: int = 0
) -> Dataset:
    """For a method that learns from one dataset. It reads only `config.data_settings()`."""
    table.require_hosts()
    labels = table.require_labels()
    _require_both_labels(labels, np.arange(len(table)), f"{table.name} has")
    split = split_flows(table, config, repeat=repeat)
    kind = split_kind(table, config)
    for part, mask in (("validation", split.validation), ("test", split.test)):
        subject = f"split={kind} leaves {table.name}'s {part} set"
        _require_both_labels(labels, split.held_out[mask], subject)
    if not labels.benign[split.train].any():
        raise InputError(f"split={kind} leaves {table.name} no benign flow to train on")
    space = FeatureSpace.of(table, split.train, encoding, config.quantities)
    return Dataset.of(table, split, space, config)


def _require_both_labels(labels: Labels, rows: np.ndarray, subject: str) -> None:
    attacks, benign = labels.attack[rows].sum(), labels.benign[rows].sum()
    if not (attacks and benign):
        raise InputError(
            f"{subject} one class only ({attacks + benign:,} {'attack' if attacks else 'benign'} "
            "flows): comparing detectors needs both benign and attack flows"
        )
