"""A fresh view for every epoch. Views do not depend on weights, so trials share them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

import psutil

from ids.contrastive.augmentations import WITHOUT_RATE, chain
from ids.contrastive.draws import Draws, Noise
from ids.contrastive.edits import DropHosts, Edges
from ids.contrastive.graph import HostGraph, View
from ids.errors import InputError
from ids.seeding import derive_seed

# A quarter of one core's share of the machine's memory, as there is a worker on each core.
CACHE_BYTES = min(4 * 2**30, psutil.virtual_memory().total // (os.cpu_count() or 1) // 4)
GPU_CACHE_BYTES = 2**28
_REDRAWS = 10_000
# A stream too large for this is not kept: it would be gone before any trial asked for it again.
_STREAMS_THAT_MUST_FIT = 16

_Key = tuple[str, str, int, int]  # role, augmentation, rate, seed


def draw_view(graph: HostGraph, augmentation: str, rate: float, draws: Draws) -> View:
    """One view with at least one edge: an empty one is drawn again."""
    *first_steps, last_step = chain(augmentation)
    for _ in range(_REDRAWS):
        edited = graph
        for step in first_steps:
            if edited.edges:
                edited = step(edited, rate, draws).graph(edited, draws)
        if edited.edges:
            edit = last_step(edited, rate, draws)
            view = edit.view(edited, draws)
            # Looking makes a GPU wait, so only an edit that may leave nothing is looked at.
            if not isinstance(edit, DropHosts | Edges) or view.weights.any():
                return view
    raise InputError(f"{augmentation} at N = {rate:.0%} left no edge in {_REDRAWS:,} draws")


@dataclass
class _Stream:
    views: list[View] = field(default_factory=list)
    size: int = 0


class ViewStreams:
    """The views of one graph. Each is seeded by its own key, so the cache changes no result."""

    def __init__(self, graph: HostGraph, noise: Noise, cache_bytes: int = CACHE_BYTES) -> None:
        self.graph = graph
        self._noise = noise
        self._cache_bytes = cache_bytes if graph.features.is_cpu else GPU_CACHE_BYTES
        self._streams: dict[_Key, _Stream] = {}  # least recently used first

    def stream(
        self, role: str, augmentation: str, rate: int, seed: int, epochs: int
    ) -> Iterator[View]:
        key = (role, augmentation, 0 if augmentation in WITHOUT_RATE else rate, seed)
        stream = self._streams[key] = self._streams.pop(key, _Stream())
        yield from stream.views[:epochs]
        shared = {id(tensor) for tensor in vars(self.graph.view).values()}
        for epoch in range(len(stream.views), epochs):
            view_seed = derive_seed(seed, role, augmentation, epoch)
            draws = Draws(view_seed, self.graph.features.device, self._noise)
            view = draw_view(self.graph, augmentation, rate / 100, draws)
            size = sum(tensor.nbytes for tensor in vars(view).values() if id(tensor) not in shared)
            shared.add(id(view.pairs))  # safe while the stream holds it, and unused otherwise
            fits = size * epochs * _STREAMS_THAT_MUST_FIT <= self._cache_bytes
            if fits and epoch == len(stream.views):
                stream.views.append(view)
                stream.size += size
            yield view
        self._evict()

    def _evict(self) -> None:
        """Trials come row by row, so an old positive stream is the least likely to return."""
        excess = sum(stream.size for stream in self._streams.values()) - self._cache_bytes
        positives = [key for key in self._streams if key[0] == "positive"]
        # Negatives recur in a cycle, where dropping the oldest would miss every time.
        negatives = [key for key in reversed(self._streams) if key[0] != "positive"]
        current = positives[-1][1:3] if positives else None
        for key in [key for key in positives if key[1:3] != current] + negatives + positives:
            if excess > 0 and key in self._streams:
                excess -= self._streams.pop(key).size
