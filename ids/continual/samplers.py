"""Selection: which of a finished task's flows the buffer keeps. Each label is asked apart."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ids.errors import InputError
from ids.registry import Registry

COVERAGE_REFERENCE = 1000  # flows of the other label, so that the cost is linear in flows
FLOWS_PER_CENTRE = 10
LEAST_CLUSTERED = 2000
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Candidates:
    """The training flows of one label, as the network sees them at the end of their task."""

    embeddings: np.ndarray  # [flows, width]
    other_label: np.ndarray  # [others, width]; empty if the task has one label
    logits: np.ndarray  # [flows]; above zero means attack
    attack: bool
    influence: Callable[[], np.ndarray]  # [flows]: the rise in validation loss without each

    def __len__(self) -> int:
        return len(self.embeddings)


# Returns that many distinct rows, best first: a buffer that must shrink keeps the first ones.
Sampler: TypeAlias = Callable[[Candidates, int, np.random.Generator], np.ndarray]
SAMPLERS: Registry[Sampler] = Registry("sampler")


def select(sampler: str, flows: Candidates, count: int, rng: np.random.Generator) -> np.ndarray:
    """Runs a sampler, and holds a user's own to the capacity."""
    rows = np.asarray(SAMPLERS[sampler](flows, count, rng))
    if not (
        rows.shape == (count,)
        and rows.dtype.kind in "iu"
        and len(np.unique(rows[(rows >= 0) & (rows < len(flows))])) == count
    ):
        raise InputError(
            f"sampler {sampler!r} must return {count} distinct row numbers below {len(flows)}"
        )
    return rows


@SAMPLERS.register("mean-of-feature")
def mean_of_feature(flows: Candidates, count: int, rng: np.random.Generator) -> np.ndarray:
    """The paper's: the flows nearest their label's mean embedding."""
    return np.argsort(_distance_to_mean(flows.embeddings), kind="stable")[:count]


@SAMPLERS.register("random")
def random(flows: Candidates, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(flows), count, replace=False)


@SAMPLERS.register("coverage")
def coverage(flows: Candidates, count: int, rng: np.random.Generator) -> np.ndarray:
    """Those with the fewest flows of the other label within a radius; ties fall by chance.

    The radius is the label's median distance to its mean, so it follows the embeddings' scale.
    """
    radius = np.median(_distance_to_mean(flows.embeddings))
    others = flows.other_label[rng.permutation(len(flows.other_label))[:COVERAGE_REFERENCE]]
    other_squares = np.square(others).sum(axis=1)
    crowding = []
    for start in range(0, len(flows), _BLOCK_ROWS):
        block = flows.embeddings[start : start + _BLOCK_ROWS]
        room = radius**2 - np.square(block).sum(axis=1, keepdims=True)
        crowding.append(np.count_nonzero(other_squares - 2 * block @ others.T < room, axis=1))
    return np.lexsort((rng.random(len(flows)), np.concatenate(crowding)))[:count]


@SAMPLERS.register("influence")
def influence(flows: Candidates, count: int, rng: np.random.Generator) -> np.ndarray:
    """Those whose removal is estimated to raise the validation loss most."""
    return np.argsort(-flows.influence(), kind="stable")[:count]


@SAMPLERS.register("k-means")
def k_means(flows: Candidates, count: int, rng: np.random.Generator) -> np.ndarray:
    """The flow nearest each of `count` cluster centres, the largest cluster first."""
    from sklearn.cluster import KMeans  # takes seconds to import
    from sklearn.exceptions import ConvergenceWarning

    rows = rng.permutation(len(flows))[: max(LEAST_CLUSTERED, FLOWS_PER_CENTRE * count)]
    points = flows.embeddings[rows]
    with warnings.catch_warnings():
        # Identical flows can leave clusters empty. Their places go to random flows, below.
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = KMeans(count, n_init=1, random_state=rng.integers(2**32)).fit(points)
    cluster = fitted.labels_
    nearest_first = np.argsort(np.linalg.norm(points - fitted.cluster_centers_[cluster], axis=1))
    _, first, sizes = np.unique(cluster[nearest_first], return_index=True, return_counts=True)
    stands_for = np.zeros(len(rows), np.int64)
    stands_for[nearest_first[first]] = sizes
    return rows[np.argsort(-stands_for, kind="stable")[:count]]


def _distance_to_mean(embeddings: np.ndarray) -> np.ndarray:
    mean = embeddings.mean(axis=0, dtype=np.float64).astype(embeddings.dtype)
    return np.linalg.norm(embeddings - mean, axis=1)
