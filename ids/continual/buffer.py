"""The replay buffer: its capacity, and the context kept with a flow. Selection is in samplers."""

from dataclasses import dataclass, fields
from functools import cache

import numpy as np

from ids.continual.condensed import Clusters
from ids.continual.config import ReplayConfig
from ids.continual.fast import FastFNGNN
from ids.continual.graph import Device, FlowGraph
from ids.continual.influence import influence_on_validation
from ids.continual.nodes import Nodes
from ids.continual.samplers import Candidates, select
from ids.continual.shares import by_label, fair_shares
from ids.dataset import Dataset
from ids.seeding import derive_seed


@dataclass(frozen=True)
class Memory:
    """All that remains of one task. Within a label, the sampler's favourites come first."""

    features: np.ndarray  # [flows, features]
    attack: np.ndarray  # [flows], bool
    logits: np.ndarray  # [flows], at the end of the task
    source: np.ndarray  # [flows]; a flow with context has hosts of its own, so it joins no other
    destination: np.ndarray  # [flows]
    context: np.ndarray  # [flows, k, features]: nothing, the summary, or k sampled neighbours
    stands_for: np.ndarray  # [flows, k]: how many neighbours each replaces; 0 in an empty place

    def __len__(self) -> int:
        return len(self.attack)

    def arrays(self) -> dict[str, np.ndarray]:
        return {declared.name: getattr(self, declared.name) for declared in fields(self)}

    def nodes(self) -> Nodes:
        """The flows, and after them their context, joined to them as their neighbours were."""
        owner, place = np.nonzero(self.stands_for)
        return Nodes(
            np.concatenate([self.features, self.context[owner, place]]),
            np.append(self.source, self.source[owner]),
            np.append(self.destination, self.destination[owner]),
            np.append(np.ones(len(self), np.float32), self.stands_for[owner, place]),
        )

    def shrunk(self, count: int, rng: np.random.Generator) -> "Memory":
        rows = np.concatenate(
            [rows[:share] for rows, share in by_label(~self.attack, self.attack, count)]
        )
        return Memory(**{name: array[rows] for name, array in self.arrays().items()})


Buffer = tuple[Memory | Clusters, ...]  # one for each past task, though it may hold no flow


def flows_held(buffer: Buffer, config: ReplayConfig) -> int:
    """What counts toward the capacity: a summary is no flow, a sampled neighbour is."""
    neighbours = sum(np.count_nonzero(own.stands_for) for own in buffer if isinstance(own, Memory))
    return sum(map(len, buffer)) + int(neighbours) * (config.kept_context == "neighbours")


def bytes_held(buffer: Buffer) -> int:
    return sum(array.nbytes for memory in buffer for array in memory.arrays().values())


def remember(
    buffer: Buffer,
    task: Dataset,
    network: FastFNGNN,
    config: ReplayConfig,
    seed: int,
    device: Device,
) -> Buffer:
    """The buffer once `task` has ended: older tasks make room for its share."""
    if not config.capacity:
        return ()
    nodes, labels = Nodes.of(task.training.flows), task.training.labels
    rng = np.random.default_rng(derive_seed("buffer", seed, len(buffer)))
    cost = 1 + config.neighbours * (config.kept_context == "neighbours")
    *old_shares, share = fair_shares(
        config.capacity // cost, [*map(len, buffer), int(labels.known.sum())]
    )
    older = [memory.shrunk(count, rng) for memory, count in zip(buffer, old_shares, strict=True)]
    graph = FlowGraph(nodes, config.edges, device)
    if config.condensed:
        return (*older, Clusters.of(graph, labels, config.edges != "none").shrunk(share, rng))

    logits, embeddings = network.logits(graph), network.embeddings(graph)
    influence = cache(lambda: influence_on_validation(network, task, embeddings, config, device))
    chosen = [np.empty(0, np.int64)]
    for attack, (rows, count) in enumerate(by_label(labels.benign, labels.attack, share)):
        if count:
            candidates = Candidates(
                embeddings[rows],
                embeddings[labels.benign if attack else labels.attack],
                logits[rows],
                bool(attack),
                lambda rows=rows: influence()[rows],  # type: ignore[misc]
            )
            chosen.append(rows[select(config.sampler, candidates, count, rng)])
    rows = np.concatenate(chosen)

    ends = (nodes.source[rows], nodes.destination[rows])
    if config.kept_context != "none":
        ends = (np.arange(len(rows), dtype=np.int32),) * 2
    context = _context(nodes, graph, rows, config, rng)
    kept = Memory(nodes.features[rows], labels.attack[rows], logits[rows], *ends, *context)
    return (*older, kept)


def _context(
    nodes: Nodes, graph: FlowGraph, rows: np.ndarray, config: ReplayConfig, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`Memory.context` and `Memory.stands_for` of the chosen rows."""
    if config.kept_context == "summary":
        _, mean = graph.inputs[rows].chunk(2, dim=1)
        return mean[:, None].cpu().numpy().copy(), graph.degree[graph.group[rows]].cpu().numpy()
    places = config.neighbours if config.kept_context == "neighbours" else 0
    context = np.zeros((len(rows), places, nodes.features.shape[1]), np.float32)
    stands_for = np.zeros((len(rows), places), np.float32)
    for index, row in enumerate(rows if places else ()):
        neighbours = nodes.neighbours(row, config.edges)
        if taken := min(places, len(neighbours)):
            context[index, :taken] = nodes.features[rng.choice(neighbours, taken, replace=False)]
            stands_for[index, :taken] = len(neighbours) / taken
    return context, stands_for
