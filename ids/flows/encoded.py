"""Encoded flows and who sent them to whom: what every method is fitted on, and scores."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from ids.flows.blocks import in_blocks
from ids.flows.space import FeatureSpace
from ids.flows.table import FlowTable


@dataclass(frozen=True, eq=False)
class Flows:
    """In NumPy arrays, so that a machine's workers share one copy."""

    features: np.ndarray  # [flows, features], float32
    hosts: np.ndarray  # [hosts], each one's number in the flow table
    pairs: np.ndarray  # [2, pairs] into `hosts`, distinct, in the flows' own direction
    flow_pair: np.ndarray  # [flows], int32 into `pairs`
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, features: np.ndarray, source: np.ndarray, destination: np.ndarray) -> "Flows":
        flow_pair, keys = pd.factorize(source.astype(np.int64) << 32 | destination)
        ends, hosts = pd.factorize(np.concatenate([keys >> 32, keys & 0xFFFFFFFF]))
        return cls(features, hosts, ends.reshape(2, -1), flow_pair.astype(np.int32))

    @classmethod
    def encode(
        cls, table: FlowTable, space: FeatureSpace, rows: np.ndarray | None = None
    ) -> "Flows":
        """The flows at `rows`, or all. Without addresses they all get one placeholder host."""
        features = (
            in_blocks(space.transform, table) if rows is None else space.transform(table, rows)
        )
        if table.hosts is None:
            return cls.of(features, *np.zeros((2, len(features)), np.int32))
        index = slice(None) if rows is None else rows
        return cls.of(features, table.hosts.source[index], table.hosts.destination[index])

    @classmethod
    def joined(cls, parts: Sequence["Flows"]) -> "Flows":
        """Parts of one flow table, as one graph."""
        ends = np.hstack([part.hosts[part.pairs[:, part.flow_pair]] for part in parts])
        return cls.of(np.concatenate([part.features for part in parts]), *ends)

    @classmethod
    def side_by_side(cls, parts: Sequence["Flows"]) -> "Flows":
        """Graphs that share no host."""
        firsts = np.cumsum([0, *(len(part.hosts) for part in parts[:-1])])
        ends = [part.pairs[:, part.flow_pair] + n for part, n in zip(parts, firsts, strict=True)]
        return cls.of(np.concatenate([part.features for part in parts]), *np.hstack(ends))

    def __len__(self) -> int:
        return len(self.flow_pair)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """How many flows, features, hosts and pairs it has."""
        return len(self), self.features.shape[1], len(self.hosts), self.pairs.shape[1]

    @property
    def source(self) -> np.ndarray:
        """[flows], into `hosts`"""
        return self.pairs[0].astype(np.int32)[self.flow_pair]

    @property
    def destination(self) -> np.ndarray:
        """[flows], into `hosts`"""
        return self.pairs[1].astype(np.int32)[self.flow_pair]

    @cached_property
    def digest(self) -> str:
        """Names this graph in the keys of a shared cache."""
        digest = xxhash.xxh3_128()
        for array in (self.features, self.pairs, self.flow_pair):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def apart(self, groups: Sequence[np.ndarray]) -> "Flows":
        """The flows at each group's rows, in order, as graphs that share no host."""
        rows = np.concatenate(groups)
        group = np.repeat(np.arange(len(groups)), [len(each) for each in groups])
        ends = self.pairs[:, self.flow_pair[rows]] + group * len(self.hosts)
        numbers, hosts = pd.factorize(ends.ravel())
        flows = Flows.of(self.features[rows], *numbers.reshape(2, -1))
        originals = self.hosts[hosts[flows.hosts] % len(self.hosts)]
        return Flows(flows.features, originals, flows.pairs, flows.flow_pair)

    def derived[Derived](self, key: Hashable, make: Callable[[], Derived]) -> Derived:
        """What `make` returns, kept as long as these flows are: a worker scores them many times."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]
