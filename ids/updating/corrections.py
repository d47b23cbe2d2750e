"""Labels that overrule a model's verdict on a flow, and on flows like it between the same hosts.

A few flows cannot train a model without moving it everywhere. A correction reaches only as far as
is known to be safe, and leaves all other scores as they are.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from ids.flows.table import FlowTable
from ids.updating.samples import Sample

# Euclidean distances between encoded flows, whose features have a deviation of 1.
WIDEST_REACH, SAME_FLOW = 0.5, 1e-3
_SAME_SECONDS = 1e-3
_MARGIN = 1e-3  # of the threshold, or of 1: a corrected score survives rounding in a file
_ANY_HOSTS = -1


@dataclass(frozen=True)
class Corrections:
    """The latest come last, and overrule the others."""

    features: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    attack: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    pair: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # see `_pairs`
    time: np.ndarray = field(default_factory=lambda: np.empty(0))  # NaN if it had none
    reach: np.ndarray = field(default_factory=lambda: np.empty(0))  # 0: that very flow alone

    def __len__(self) -> int:
        return len(self.attack)

    def including(self, table: FlowTable, features: np.ndarray, reach: float) -> "Corrections":
        """These, and one for each flow of `table`, which are all labelled."""
        attack, reaches = table.require_labels().attack, np.full(len(table), reach)
        new = Corrections(features, attack, _pairs(table), _times(table), reaches)
        if not len(self):
            return new
        both = ((getattr(self, own.name), getattr(new, own.name)) for own in fields(self))
        return Corrections(*map(np.concatenate, both))

    def upheld_by(self, table: FlowTable, features: np.ndarray) -> "Corrections":
        """Without those whose own flow has only the other label in `table`, which is newer."""
        labels, pairs, times = table.require_labels(), _pairs(table), _times(table)
        upheld, known = np.ones(len(self), bool), labels.known
        for index, (own, attack, pair, time, _) in enumerate(self._each()):
            rows = np.flatnonzero(known & _same_hosts(pairs, pair) & _same_start(times, time))
            said = labels.attack[rows[_distances(features[rows], own) <= SAME_FLOW]]
            upheld[index] = not len(said) or attack in said
        return Corrections(*(array[upheld] for array in vars(self).values()))

    def clear_of(self, samples: Sequence[Sample]) -> "Corrections":
        """Each reaches at most halfway to a flow or a correction that has the other label.

        If that is within the widest reach, a little drift would bring such flows closer still, so
        the correction holds for its own flow alone.
        """
        if not len(self):
            return self
        features = np.concatenate([self.features, *(own.flows.features for own in samples)])
        attack = np.concatenate([self.attack, *(own.labels.attack for own in samples)])
        others = {label: features[attack != label] for label in (False, True)}
        nearest = [
            _distances(others[label], own).min(initial=np.inf)
            for own, label in zip(self.features, self.attack.tolist(), strict=True)
        ]
        room = np.where(np.greater(nearest, WIDEST_REACH), np.divide(nearest, 2), 0)
        return replace(self, reach=np.minimum(self.reach, room))

    def applied(
        self, scores: np.ndarray, threshold: float, features: np.ndarray, table: FlowTable | None
    ) -> np.ndarray:
        """The `scores` of these flows, each moved across the threshold if a correction says so.

        Without their `table`, they are taken for other flows than the corrected, of the same hosts.
        """
        if not len(self):
            return scores
        scores, margin = scores.copy(), _MARGIN * max(1, abs(threshold))
        pairs = np.full(len(scores), _ANY_HOSTS) if table is None else _pairs(table)
        times = np.full(len(scores), np.nan) if table is None else _times(table)
        flagged = scores > threshold
        wanted = flagged.copy()
        for own, attack, pair, time, reach in self._each():
            among = _same_hosts(pairs, pair)
            if not reach:  # only its time tells it from flows that look the same
                among &= _same_start(times, time) & (table is not None)
            rows = np.flatnonzero(among & (wanted != attack))
            wanted[rows[_distances(features[rows], own) <= max(reach, SAME_FLOW)]] = attack
        scores[wanted & ~flagged] = threshold + margin
        scores[flagged & ~wanted] = threshold - margin
        return scores

    def _each(self) -> Iterator[tuple[Any, ...]]:
        return zip(*vars(self).values(), strict=True)


def _same_hosts(pairs: np.ndarray, pair: int) -> np.ndarray:
    return (pairs == pair) | (pairs == _ANY_HOSTS) | (pair == _ANY_HOSTS)


def _same_start(times: np.ndarray, time: float) -> np.ndarray:
    return ~(np.abs(times - time) > _SAME_SECONDS)  # which an unknown time passes


def _distances(features: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.linalg.norm(features - point, axis=1)


def _times(table: FlowTable) -> np.ndarray:
    return np.full(len(table), np.nan) if table.time is None else table.time


def _pairs(table: FlowTable) -> np.ndarray:
    """[flows]: a 32-bit checksum of both addresses, since a model holds no address."""
    if (hosts := table.hosts) is None:
        return np.full(len(table), _ANY_HOSTS)
    own = np.array([zlib.crc32(str(name).encode()) for name in hosts.names], np.uint64)
    both = own[hosts.source] << np.uint64(32) | own[hosts.destination]
    return (both * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)).astype(np.int64)
