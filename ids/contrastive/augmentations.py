"""The ten augmentations of Bilot et al. (CSNet 2023), in the order of their heatmap.

Each takes a graph, N as a fraction and the view's random draws, and says what to change.
"""

from collections.abc import Callable

import torch

from ids.contrastive.draws import Draws
from ids.contrastive.edits import Add, DropEdges, DropHosts, Edit, Keep, Mask, Shuffle
from ids.contrastive.graph import HostGraph
from ids.registry import Registry

Augmentation = Callable[[HostGraph, float, Draws], Edit]
AUGMENTATIONS: Registry[Augmentation] = Registry("augmentation")


def chain(name: str) -> list[Augmentation]:
    """The steps of `name`: `drop-nodes+mask-edges` drops nodes, then masks what is left."""
    return [AUGMENTATIONS[step] for step in name.split("+")]


@AUGMENTATIONS.register("identity")
def identity(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    return Keep()


@AUGMENTATIONS.register("perm-all-edges")
def perm_all_edges(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    return Shuffle()


@AUGMENTATIONS.register("perm-edges")
def perm_edges(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    return Shuffle(draws.subset(graph.edges, round(rate * graph.edges)))


@AUGMENTATIONS.register("mask-all-edges")
def mask_all_edges(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    return Mask()


@AUGMENTATIONS.register("mask-edges")
def mask_edges(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    return Mask(draws.subset(graph.edges, round(rate * graph.edges)))


@AUGMENTATIONS.register("drop-nodes")
def drop_nodes(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    dropped = min(round(rate * graph.hosts), max(graph.hosts - 2, 0))  # an edge needs two
    return DropHosts(draws.subset(graph.hosts, dropped))


@AUGMENTATIONS.register("drop-edges")
def drop_edges(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    return DropEdges(draws.subset(graph.edges, min(round(rate * graph.edges), graph.edges - 1)))


@AUGMENTATIONS.register("add-real-nodes")
def add_real_nodes(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    added, mean_degree = round(rate * graph.hosts), round(graph.edges / graph.hosts)
    new = torch.arange(graph.hosts, graph.hosts + added, dtype=torch.int32, device=draws.device)
    new = new.repeat(mean_degree)
    senders, receivers = (draws.integers(graph.hosts, len(new)) for _ in range(2))
    copied = draws.integers(graph.edges, 2 * len(new))
    return Add(torch.cat([senders, new]), torch.cat([new, receivers]), copied, new_hosts=added)


@AUGMENTATIONS.register("add-real-edges")
def add_real_edges(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    added = round(rate * graph.edges)
    source, destination = (draws.integers(graph.hosts, added) for _ in range(2))
    return Add(source, destination, copied=draws.integers(graph.edges, added))


@AUGMENTATIONS.register("add-rand-edges")
def add_rand_edges(graph: HostGraph, rate: float, draws: Draws) -> Edit:
    added = round(rate * graph.edges)
    source, destination = (draws.integers(graph.hosts, added) for _ in range(2))
    return Add(source, destination, copied=None)
