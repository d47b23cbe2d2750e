"""A forest that scikit-learn grew, as plain arrays, so that a saved model holds no pickle."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numba import njit

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Forest:
    """The inner nodes of all trees are numbered from 0 up, and the leaves from −1 down."""

    roots: np.ndarray  # [trees]
    feature: np.ndarray  # [inner nodes]
    cut: np.ndarray  # [inner nodes], float32: a higher value goes to the second child
    children: np.ndarray  # [inner nodes, 2]
    leaves: np.ndarray  # [distinct leaves, classes], the share of each class

    def __post_init__(self) -> None:
        # The kernel checks no bounds, and would follow a circle for ever.
        nodes = np.concatenate([self.roots, self.children.ravel()])
        onward = (self.children < 0) | (self.children > np.arange(len(self.cut))[:, None])
        inside = -len(self.leaves) <= nodes.min() and nodes.max() < len(self.cut)
        if not (inside and onward.all() and len(self.feature) == len(self.cut)):
            raise ValueError("the trees' nodes do not fit together")

    @classmethod
    def of(cls, fitted: Any) -> "Forest":
        """From a fitted `ExtraTreesClassifier` or `RandomForestClassifier`."""
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        starts = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
        inner = np.concatenate([tree.children_left >= 0 for tree in trees])
        shares = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
        # Most leaves are pure, so they need only a row for each class.
        pure = shares.max(axis=1) == 1
        row = np.where(pure, shares.argmax(axis=1), shares.shape[1] + np.cumsum(~pure) - 1)
        number = np.cumsum(inner, dtype=np.int32) - 1
        number[~inner] = ~row
        children = np.concatenate(
            [
                np.column_stack([tree.children_left, tree.children_right]) + start
                for tree, start in zip(trees, starts, strict=True)
            ]
        )
        exact = np.concatenate([tree.threshold for tree in trees])[inner]
        cut = exact.astype(np.float32)  # rounded down, so that every float32 goes the same way
        cut = np.where(cut > exact, np.nextafter(cut, np.float32(-np.inf)), cut)
        return cls(
            number[starts],
            np.concatenate([tree.feature for tree in trees])[inner].astype(np.uint32),
            cut,
            number[children[inner]],
            np.vstack([np.eye(shares.shape[1]), shares[~pure]]),
        )

    def shares(self, features: np.ndarray) -> np.ndarray:
        """[flows, classes]: what `predict_proba` returns."""
        if self.feature.max(initial=0) >= features.shape[1]:
            raise ValueError("the trees read more features than the flows have")
        out = np.zeros((len(features), self.leaves.shape[1]))

        def fill(start: int) -> None:
            block = slice(start, start + _BLOCK_ROWS)
            nodes = self.roots, self.feature, self.cut, self.children
            _add_votes(features[block], *nodes, self.leaves, out[block])

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(fill, range(0, len(features), _BLOCK_ROWS)))
        return np.divide(out, len(self.roots), out=out)


@njit(cache=True, nogil=True)
def _add_votes(
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    cut: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
    out: np.ndarray,
) -> None:
    node, moving = np.empty(len(rows), np.int32), np.empty(len(rows), np.uint32)
    for root in roots:
        node[:], count = root, len(rows) if root >= 0 else 0
        moving[:] = np.arange(len(rows))
        while count:  # level by level and without a branch, so that the rows' look-ups overlap
            left = np.uint32(0)
            for place in range(count):
                i = moving[place]
                at = np.uint32(node[i])
                node[i] = child = children[at, np.uint32(rows[i, feature[at]] > cut[at])]
                moving[left] = i
                left += np.uint32(child >= 0)
            count = int(left)
        for i in range(len(rows)):
            for column in range(leaves.shape[1]):
                out[i, column] += leaves[np.uint32(~node[i]), column]
