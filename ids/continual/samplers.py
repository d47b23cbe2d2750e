"""Selection: which of a finished task's flows the buffer keeps. Each label is asked apart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ids.continual.clustering import centres_of, nearest, sample_to_cluster
from ids.errors import InputError
from ids.registry import Registry

COVERAGE_REFERENCE = 1000  # flows of the other label, so that the cost is linear in flows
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
type Sampler = Callable[[Candidates, int, np.random.Generator], np.ndarray]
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
    """Of each cluster, the flow whose removal is estimated to raise the validation loss most.

    The most influential of all are near copies of a few flows that the network gets wrong, and
    replaying only those moves the boundary into the other label.
    """
    rows = sample_to_cluster(len(flows), count, rng)
    points, wrong = flows.embeddings[rows], (flows.logits[rows] > 0) != flows.attack
    cluster = nearest(points, centres_of(points, count, rng))
    return rows[_one_a_cluster(cluster, np.lexsort((-flows.influence()[rows], wrong)), count)]


@SAMPLERS.register("k-means")
def k_means(flows: Candidates, count: int, rng: np.random.Generator) -> np.ndarray:
    """The flow nearest each of `count` cluster centres, the largest cluster first."""
    rows = sample_to_cluster(len(flows), count, rng)
    points = flows.embeddings[rows]
    centres = centres_of(points, count, rng)
    cluster = nearest(points, centres)
    nearest_first = np.argsort(np.linalg.norm(points - centres[cluster], axis=1), kind="stable")
    return rows[_one_a_cluster(cluster, nearest_first, count)]


def _one_a_cluster(cluster: np.ndarray, best_first: np.ndarray, count: int) -> np.ndarray:
    """The best row of each, the largest cluster first. The next best fill in for empty ones."""
    _, first, sizes = np.unique(cluster[best_first], return_index=True, return_counts=True)
    stands_for = np.zeros(len(cluster), np.int64)
    stands_for[first] = sizes
    return best_first[np.argsort(-stands_for, kind="stable")[:count]]


def _distance_to_mean(embeddings: np.ndarray) -> np.ndarray:
    mean = embeddings.mean(axis=0, dtype=np.float64).astype(embeddings.dtype)
    return np.linalg.norm(embeddings - mean, axis=1)
