"""Isolation Forest (Liu et al., 2008). The smaller forests are prefixes of the largest."""

import numpy as np
from numba import njit

from ids.contrastive.detectors.base import DETECTORS, Points, State

TREES = (20, 50, 100, 150)
FLOWS_PER_TREE = 256
_DEPTH = 8
_INNER_NODES = 2**_DEPTH - 1
_BLOCK_ROWS = 64


@DETECTORS.register("isolation-forest")
class IsolationForest:
    """Trees are stored as full heaps: node i has children 2i + 1 and 2i + 2.

    A branch that ends early goes on leftwards, so scoring takes a fixed number of steps.
    """

    @staticmethod
    def fit(points: Points, rng: np.random.Generator) -> State:
        drawn = points.draw(FLOWS_PER_TREE, rng, times=max(TREES))
        distinct, samples = np.unique(drawn, return_inverse=True)
        flows = drawn.shape[1]
        lengths = average_path_length(np.arange(flows + 1))
        depth = int(np.ceil(np.log2(max(flows, 2))))
        feature, cut, length = _grow(points.take(distinct), samples, depth, lengths, rng)
        return {
            "settings": np.array(TREES),
            "feature": feature,
            "cut": cut,
            "length": length / max(lengths[-1], 1),
        }

    @staticmethod
    def score(state: State, rows: np.ndarray) -> np.ndarray:
        trees = state["settings"]
        lengths = _path_lengths(rows, state["feature"], state["cut"], state["length"], trees)
        return np.exp2(-lengths / trees[:, None])


def average_path_length(flows: np.ndarray) -> np.ndarray:
    """c(n): the depth at which a tree would isolate one of n flows."""
    n = np.maximum(flows, 3)
    return np.where(flows > 2, 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n, flows == 2)


@njit(cache=True)
def _grow(
    rows: np.ndarray, samples: np.ndarray, depth: int, lengths: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    feature = np.zeros((len(samples), _INNER_NODES), np.uint32)
    cut = np.full((len(samples), _INNER_NODES), np.inf, np.float32)
    length = np.zeros((len(samples), _INNER_NODES + 1))
    columns = np.arange(rows.shape[1])
    for tree in range(len(samples)):
        pending = [(0, 0, np.sort(samples[tree]))]
        while pending:
            node, level, members = pending.pop()
            # Sorted members with equal ends are one row repeated: nothing can part them.
            untried = len(columns) if level < depth and members[0] != members[-1] else 0
            while untried:
                pick = int(rng.random() * untried)
                untried -= 1
                columns[pick], columns[untried] = columns[untried], columns[pick]
                values = rows[:, columns[untried]][members]
                low, high = values.min(), values.max()
                if low < high:
                    at = np.float32(low + rng.random() * (high - low))
                    feature[tree, node], cut[tree, node] = (
                        columns[untried],
                        at if at < high else low,
                    )
                    left = values <= cut[tree, node]
                    pending.append((2 * node + 1, level + 1, members[left]))
                    pending.append((2 * node + 2, level + 1, members[~left]))
                    break
            else:
                leaf = ((node + 1) << (_DEPTH - level)) - 1 - _INNER_NODES
                length[tree, leaf] = level + lengths[len(members)]
    return feature, cut, length


@njit(cache=True, nogil=True)
def _path_lengths(
    rows: np.ndarray, feature: np.ndarray, cut: np.ndarray, length: np.ndarray, trees: np.ndarray
) -> np.ndarray:
    """[len(trees), len(rows)]: each row's total path length in the first so many trees."""
    out = np.empty((len(trees), len(rows)))
    node = np.empty(_BLOCK_ROWS, np.uint32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        total = np.zeros(len(block))
        for tree in range(trees.max()):
            features, cuts = feature[tree], cut[tree]
            node[:] = 0
            for _ in range(_DEPTH):  # level by level, so that the rows' look-ups overlap
                for i in range(len(block)):
                    node[i] = 2 * node[i] + 1 + (block[i, features[node[i]]] > cuts[node[i]])
            for i in range(len(block)):
                total[i] += length[tree, node[i] - _INNER_NODES]
            for setting in range(len(trees)):
                if trees[setting] == tree + 1:
                    out[setting, start : start + len(block)] = total
    return out
