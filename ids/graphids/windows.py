"""The windows in which GraphIDS scores flows.

Its authors cut shuffled flows into windows, so a score would hang on chance and on unrelated
traffic. Here a window holds distinct embeddings of one connected component, each with its count of
flows. If a component has no more of them than fit, that is exactly one window of all its flows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ids.flows.encoded import Flows

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Windows:
    of_pair: np.ndarray  # [pairs]: the row that stands for each
    pair: np.ndarray  # [rows]: a pair that has its embedding
    counts: np.ndarray  # [rows], of flows
    window: np.ndarray  # [rows]

    @classmethod
    def of(cls, flows: Flows, means: np.ndarray, size: int) -> "Windows":
        """`means` is [hosts, features], in float64. Hosts with equal ones are embedded alike."""
        hosts, pairs = len(flows.hosts), flows.pairs.shape[1]
        links = coo_array((np.ones(pairs, bool), tuple(flows.pairs)), (hosts, hosts))
        component = connected_components(links, directed=False)[1][flows.pairs[0]]
        keys = (*_keys(means, flows.pairs), component)
        order = np.lexsort(keys)
        new = np.append(True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0))
        of_pair = np.empty(pairs, np.int64)
        of_pair[order] = np.cumsum(new) - 1
        pair = order[new]
        component = component[pair]
        # Dealt out in turn, so that each window is a fair sample of its component.
        needed = -(-np.bincount(component) // size)
        place = np.arange(len(pair)) - np.searchsorted(component, component)
        window = (np.cumsum(needed) - needed)[component] + place % needed[component]
        return cls(of_pair, pair, np.bincount(of_pair[flows.flow_pair]), window)

    def batches(self) -> Iterator[np.ndarray]:
        """[windows, places]: the rows of windows that are equally long."""
        by_window = np.argsort(self.window, kind="stable")
        lengths = np.bincount(self.window)[self.window[by_window]]
        for length, rows in pd.Series(by_window).groupby(lengths):
            alike = rows.to_numpy().reshape(-1, length)
            yield from np.array_split(alike, min(-(-alike.size // _ROWS_AT_ONCE), len(alike)))


def _keys(means: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, ...]:
    """To sort pairs by, the last first. Rounding keeps the order of flows out of them."""
    mix = np.sqrt(np.arange(2, 2 * means.shape[1] + 2)).reshape(2, -1)
    alike = np.take_along_axis(mix @ means.T, pairs, 1).sum(0).astype(np.float32)
    # Of a million different pairs, thousands share that one number.
    digest = pd.util.hash_pandas_object(pd.DataFrame(means.astype(np.float32)), index=False)
    return *digest.to_numpy()[pairs], alike
