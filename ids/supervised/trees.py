"""`trees`: a forest of scikit-learn's on each flow's own features. It is the rival to beat."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xxhash

from ids.continual.shares import fair_shares
from ids.dataset import Dataset, Training
from ids.flows.encoded import Flows
from ids.method import Context
from ids.scorer import Scorer
from ids.seeding import derive_seed
from ids.shared_cache import SharedCache, made_once
from ids.storage import Stored
from ids.supervised.config import TreesConfig
from ids.supervised.forest import Forest
from ids.supervised.method import Supervised
from ids.supervised.targets import Targets, likeliest_attack

# A free threshold can sink to a single tree's vote, which holds only on the validation flows.
MAJORITIES = (0.25, 0.5)
MOST_FLOWS = 200_000  # which bounds a fit's time, and the size of a saved model


@dataclass(frozen=True)
class TreesScorer(Scorer):
    forest: Forest
    names: tuple[str, ...]  # of the attack classes, if it tells them apart

    @classmethod
    def fit(
        cls, training: Training, config: TreesConfig, seed: int, cache: SharedCache
    ) -> "TreesScorer":
        """Trials that differ only in their outlier detector share one forest."""
        targets = Targets.of(training.labels, config, seed)

        def grown(key: object) -> tuple[dict[str, np.ndarray], int]:
            arrays = vars(_grow(training.flows.features, targets, config, seed))
            return arrays, sum(array.nbytes for array in arrays.values())

        taught = xxhash.xxh3_128_hexdigest(targets.codes.tobytes())
        key = ("forest", training.digest, taught, seed, *config.of_forest)
        return cls(Forest(**next(made_once(cache, [key], grown))), targets.names)

    @property
    def needs_hosts(self) -> bool:
        return False

    def score(self, flows: Flows) -> np.ndarray:
        """The share of the trees that take it for an attack."""
        return self.forest.shares(flows.features)[:, 1:].sum(axis=1)

    def allowed_thresholds(self) -> np.ndarray:
        return np.array([MAJORITIES])

    def attack_classes(self, flows: Flows) -> pd.Categorical | None:
        if not self.names:
            return None
        return likeliest_attack(self.forest.shares(flows.features), self.names)

    def stored(self) -> Stored:
        return Stored({"classes": list(self.names)}, vars(self.forest))

    @classmethod
    def restore(cls, stored: Stored) -> "TreesScorer":
        return cls(Forest(**stored.arrays), tuple(stored.meta["classes"]))


class Trees(Supervised):
    settings = TreesConfig

    def fit(self, training: Training, config: TreesConfig, seed: int, context: Context) -> Scorer:
        return TreesScorer.fit(training, config, seed, context.cache)

    def restore(self, stored: Stored, config: TreesConfig) -> Scorer:
        return TreesScorer.restore(stored)

    def uses_gpu(self, config: TreesConfig) -> bool:
        return False

    def trial_bytes(self, data: Dataset, config: TreesConfig) -> int:
        return super().trial_bytes(data, config) + forest_bytes(data, config)


def forest_bytes(data: Dataset, config: TreesConfig) -> int:
    """While it grows, if a tree has a node for every tenth flow."""
    return config.trees * min(len(data.training.flows), MOST_FLOWS) // 10 * 160


def _grow(features: np.ndarray, targets: Targets, config: TreesConfig, seed: int) -> Forest:
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier  # slow to import

    rng = np.random.default_rng(derive_seed(seed, "trees"))
    rows, weights = _at_most(MOST_FLOWS, targets, rng)
    kind = ExtraTreesClassifier if config.forest == "extra-trees" else RandomForestClassifier
    forest = kind(config.trees, min_samples_leaf=config.leaf, random_state=rng.integers(2**32))
    by_column = np.asfortranarray(features[rows])  # as a split reads them
    return Forest.of(forest.fit(by_column, targets.codes[rows], weights))


def _at_most(
    limit: int, targets: Targets, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """Labelled rows, with the commonest classes thinned, and weights that make up for it."""
    counts = targets.counts
    kept = np.array(fair_shares(limit, counts.tolist()))
    by_class = (np.flatnonzero(targets.codes == code) for code in range(len(counts)))
    each = [rng.permutation(rows)[:count] for rows, count in zip(by_class, kept, strict=True)]
    rows = np.sort(np.concatenate(each))
    return rows, (counts / kept)[targets.codes[rows]] if len(rows) < counts.sum() else None
