"""What a supervised method is taught: a class for each labelled flow."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ids.errors import InputError
from ids.flows.table import Labels
from ids.seeding import derive_seed
from ids.supervised.config import SupervisedConfig

UNKNOWN = -1


@dataclass(frozen=True)
class Targets:
    codes: np.ndarray  # [flows]: 0 is benign, 1 and up are attacks, or `UNKNOWN`
    names: tuple[str, ...]  # of the attack classes; none if they are not told apart

    @classmethod
    def of(cls, labels: Labels, config: SupervisedConfig, seed: int) -> "Targets":
        if not len(attacks := np.flatnonzero(labels.attack)):
            raise InputError(
                f"{config.method} learns from attacks, and the training flows have none"
            )
        if config.labels != "all":  # in one order, so that more labels include the fewer
            rng = np.random.default_rng(derive_seed(seed, "labels"))
            attacks = rng.permutation(attacks)[: int(config.labels)]
        codes = np.where(labels.benign, 0, UNKNOWN)
        if config.target == "attack":
            codes[attacks] = 1
            return cls(codes, ())
        numbers, names = pd.factorize(labels.classes[attacks], sort=True)
        codes[attacks] = 1 + numbers
        return cls(codes, tuple(map(str, names)))

    @property
    def classes(self) -> int:
        """With benign."""
        return 1 + max(len(self.names), 1)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes != UNKNOWN], minlength=self.classes)

    @property
    def class_weights(self) -> np.ndarray:
        """[classes]: a flow's share of the loss, such that every class weighs the same."""
        return 1 / np.maximum(self.counts, 1) / self.classes


def likeliest_attack(by_class: np.ndarray, names: tuple[str, ...]) -> pd.Categorical:
    """From [flows, classes], where higher is likelier."""
    return pd.Categorical.from_codes(by_class[:, 1:].argmax(axis=1), pd.Index(names))
