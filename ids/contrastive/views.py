"""A fresh view for every epoch. Views do not depend on weights, so trials share them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain as concatenated
from itertools import cycle, groupby, islice, repeat
from typing import Any, NamedTuple

import numpy as np
import torch

from ids import kernels
from ids.contrastive.augmentations import chain
from ids.contrastive.draws import Draws, Noise
from ids.contrastive.edits import Edit, Keep, checked
from ids.contrastive.graph import HostGraph, View
from ids.contrastive.published import PUBLISHED, WITHOUT_RATE
from ids.devices import on_device
from ids.errors import InputError
from ids.flows.encoded import Flows
from ids.seeding import derive_seed
from ids.shared_cache import SharedCache, made_once

_REDRAWS = 10_000
_USUAL_RATE = 30
_RUN_VIEWS, _RUN_BYTES = 64, 2**24
# A grid's row uses its negatives, its positive and the row before's. Some of those add edges.
_STREAMS_THAT_GROW, _OTHER_STREAMS = 5, 6

_Packed = list[list[np.ndarray]]  # for each tensor of a view, stacks of it


class _Run(NamedTuple):
    """Consecutive epochs of one stream."""

    graph: str
    role: str
    augmentation: str
    rate: int
    seed: int
    device: str  # each kind draws its own random numbers
    start: int = 0
    stop: int = 1


def draw_views(
    graph: HostGraph, augmentation: str, rate: float, draws: Sequence[Draws]
) -> list[View]:
    """A view for each of `draws`, with at least one edge: an empty one is drawn again."""
    views = [_attempt(graph, augmentation, rate, each) for each in draws]
    for _ in range(_REDRAWS):
        # Looking makes a GPU wait, so all are looked at together.
        shares = torch.stack([view.degrees[0].sum() for view in views]).tolist()
        if all(shares):
            return views
        for place in np.flatnonzero(np.logical_not(shares)).tolist():
            views[place] = _attempt(graph, augmentation, rate, draws[place])
    raise _no_edge_left(augmentation, rate)


def _attempt(graph: HostGraph, augmentation: str, rate: float, draws: Draws) -> View:
    graph, edit = _last_edit(graph, augmentation, rate, draws)
    return edit.view(graph, draws)


def _last_edit(
    graph: HostGraph, augmentation: str, rate: float, draws: Draws
) -> tuple[HostGraph, Edit]:
    """The graph after all the steps of a chain but the last, and what that one does to it."""
    edit: Edit = Keep()
    for step in chain(augmentation):
        if not (graph := edit.graph(graph, draws)).edges:
            return graph, Keep()
        edit = step(graph, rate, draws)
        if augmentation not in PUBLISHED:
            edit = checked(edit, graph)
    return graph, edit


def _no_edge_left(augmentation: str, rate: float) -> InputError:
    return InputError(f"{augmentation} at N = {rate:.0%} left no edge in {_REDRAWS:,} draws")


class ViewStreams:
    """The views of one graph. Each is seeded by its own key, so sharing changes no result."""

    def __init__(self, graph: HostGraph, noise: Noise, name: str) -> None:
        """`name` tells this graph and its noise from any other in a shared cache."""
        self.graph, self._name = graph, name
        self._noise = noise
        self._device = graph.features.device
        self._view_bytes: dict[tuple[str, int], int] = {}

    def stream(
        self, role: str, augmentation: str, rate: int, seed: int, epochs: int, cache: SharedCache
    ) -> Iterator[View]:
        """The first epochs come from the cache, if it has room for more than half of them."""
        if augmentation == "identity" or not epochs:
            yield from repeat(self.graph.view, epochs)
            return
        rate = 0 if augmentation in WITHOUT_RATE else rate
        whole = _Run(self._name, role, augmentation, rate, seed, self._device.type)
        size = self._size_of_a_view(whole)
        length = min(max(_RUN_BYTES // size, 1), _RUN_VIEWS)
        may_fit = cache.bytes_per_seed > size * epochs
        room = cache.bytes_per_seed // self._size_of_a_row(whole) if may_fit else 0
        shared = epochs if room >= epochs else room // length * length * (2 * room > epochs)

        def runs(start: int, stop: int, length: int) -> list[_Run]:
            starts = range(start, stop, length)
            return [whole._replace(start=at, stop=min(at + length, stop)) for at in starts]

        shared_runs = runs(0, shared, length)
        keys: list[tuple[Any, ...]] = [tuple(run) for run in shared_runs]
        made = made_once(cache, keys, lambda key: self._packed(_Run(*key)))
        for run, packed in zip(shared_runs, made, strict=True):
            yield from islice(self._unpacked(packed), run.stop - run.start)
        # A processor is quickest with a view that is still in its cache.
        for run in runs(shared, epochs, 1 if kernels.serve(self._device) else length):
            yield from self._drawn(run)

    def edges(self, role: str, augmentation: str, rate: int, seed: int, epoch: int) -> HostGraph:
        """One epoch's view edge by edge, for a model that cannot take the fast path."""
        draws = self._draws(seed, role, augmentation, epoch)
        for _ in range(_REDRAWS):
            graph, edit = _last_edit(self.graph, augmentation, rate / 100, draws)
            if (graph := edit.graph(graph, draws)).edges:
                return graph
        raise _no_edge_left(augmentation, rate / 100)

    def _draws(self, seed: int, role: str, augmentation: str, epoch: int) -> Draws:
        return Draws(derive_seed(seed, role, augmentation, epoch), self._device, self._noise)

    def _drawn(self, run: _Run) -> list[View]:
        epochs = range(run.start, run.stop)
        draws = [self._draws(run.seed, run.role, run.augmentation, epoch) for epoch in epochs]
        return draw_views(self.graph, run.augmentation, run.rate / 100, draws)

    def _size_of_a_view(self, first: _Run) -> int:
        """Without what the views have in common."""
        key = first.augmentation, first.rate
        if key not in self._view_bytes:
            one, other = (view.tensors for view in self._drawn(first._replace(stop=2)))
            sizes = (a.nbytes for a, b in zip(one, other, strict=True) if a is not b)
            self._view_bytes[key] = sum(sizes) or sum(tensor.nbytes for tensor in one)
        return self._view_bytes[key]

    def _size_of_a_row(self, first: _Run) -> int:
        """An epoch of all the streams that are in use beside this one."""
        grown = first._replace(augmentation="add-real-nodes", rate=first.rate or _USUAL_RATE)
        means, _, weights, degrees = self.graph.view.tensors
        largest = max(map(self._size_of_a_view, (first, grown)))
        other = means.nbytes + weights.nbytes + degrees.nbytes
        return _STREAMS_THAT_GROW * largest + _OTHER_STREAMS * other

    def _packed(self, run: _Run) -> tuple[_Packed, int]:
        """A few large arrays, as handing over an array costs more than a small view's bytes."""
        packed: _Packed = []
        views = (view.tensors for view in self._drawn(run))
        for own, *drawn in zip(self.graph.view.tensors, *views, strict=True):
            if all(tensor is drawn[0] for tensor in drawn):
                drawn = [] if drawn[0] is own else drawn[:1]
            alike = groupby(drawn, lambda tensor: tensor.shape)
            packed.append([torch.stack(list(tensors)).cpu().numpy() for _, tensors in alike])
        return packed, sum(stack.nbytes for stacks in packed for stack in stacks)

    def _unpacked(self, packed: _Packed) -> Iterator[View]:
        """Without end, as what the views have in common repeats."""
        tensors = (
            cycle([*concatenated(*(on_device(stack, self._device) for stack in stacks))] or [own])
            for own, stacks in zip(self.graph.view.tensors, packed, strict=True)
        )
        return map(View, *tensors)


@lru_cache(maxsize=1)  # a warm worker is handed the same flows again and again
def streams_of(flows: Flows, noise: Noise, device: torch.device) -> ViewStreams:
    return ViewStreams(HostGraph.of_flows(flows, device), noise, f"{flows.digest} {noise}")
